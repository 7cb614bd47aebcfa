"""FCPXML 1.8, which Final Cut Pro and DaVinci Resolve import."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from amr_cli.audio.media import Media
from amr_cli.output.timelines.edit import SIZE_WITHOUT_PICTURE, Edit, file_name, file_url

SILENT = "-96dB"


def write(edit: Edit) -> str:
    first, root = edit.first, Element("fcpxml", version="1.8")

    def time(frames: int) -> str:
        """A fraction of seconds, which must be a whole number of frames."""
        rate = first.rate.per_second
        return f"{frames * rate.denominator}/{rate.numerator}s"

    def timecode_format(media: Media) -> str:
        return "DF" if media.rate.drop_frame else "NDF"

    resources = SubElement(root, "resources")
    for number, media in enumerate(edit.sources):
        width, height = map(str, media.size or SIZE_WITHOUT_PICTURE)
        form = f"format{number}"
        size = {"frameDuration": time(1), "width": width, "height": height}
        if (aspect := media.pixel_aspect) != 1:
            size |= {"paspH": str(aspect.numerator), "paspV": str(aspect.denominator)}
        SubElement(resources, "format", {"id": form, **size})
        SubElement(
            resources,
            "asset",
            {"hasVideo": "1", "format": form} if media.size else {},
            id=f"asset{number}",
            name=file_name(media),
            src=file_url(media),
            start=time(media.first_frame),
            duration=time(media.frames),
            hasAudio="1",
            audioSources=str(len(media.tracks)),
            audioChannels=str(sum(track.channels for track in media.tracks)),
            audioRate=str(media.tracks[media.main_track - 1].sample_rate),
        )
    event = SubElement(SubElement(root, "library"), "event", name=edit.name)
    sequence = SubElement(
        SubElement(event, "project", name=edit.name),
        "sequence",
        format="format0",
        duration=time(edit.length),
        tcStart=time(first.first_frame),
        tcFormat=timecode_format(first),
    )
    spine = SubElement(sequence, "spine")
    for at, clip in edit.placed():
        number = edit.sources.index(clip.media)
        item = SubElement(
            spine,
            "asset-clip",
            ref=f"asset{number}",
            format=f"format{number}",
            name=file_name(clip.media),
            offset=time(first.first_frame + at),
            start=time(clip.media.first_frame + clip.start),
            duration=time(clip.length),
            tcFormat=timecode_format(clip.media),
        )
        if clip.muted:
            SubElement(item, "adjust-volume", amount=SILENT)
    # A marker belongs to a clip, and is timed by that clip's own timecode.
    for name, note, start, length in edit.markers:
        times = {"start": time(first.first_frame + start), "duration": time(length)}
        SubElement(spine[0], "marker", times, value=name, note=note)
    indent(root)
    return (
        f'<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE fcpxml>\n{tostring(root, "unicode")}\n'
    )
