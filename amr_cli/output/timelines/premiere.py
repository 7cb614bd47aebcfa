"""Final Cut Pro 7's XML, which Premiere imports."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from amr_cli.audio.media import Media
from amr_cli.output.timelines.edit import SIZE_WITHOUT_PICTURE, Clip, Edit, file_name, file_url
from amr_cli.support.timecode import FrameRate


def write(edit: Edit) -> str:
    root, first = Element("xmeml", version="4"), edit.first
    sequence = _add(root, "sequence", name=edit.name, duration=edit.length)
    _add_rate(sequence, first.rate)
    _add_timecode(sequence, first)
    media, described = SubElement(sequence, "media"), set[Media]()

    def add_track(parent: Element, name: str, channel: int | None) -> None:
        track = SubElement(parent, "track")
        for number, (at, clip) in enumerate(edit.placed()):
            if channel is None or channel <= _channels(clip.media):
                item = _add_item(track, clip, at, enabled=not (clip.muted and channel))
                item.set("id", f"{name}-{number}")
                file = SubElement(item, "file", id=f"file-{edit.sources.index(clip.media)}")
                if clip.media not in described:  # Later uses refer to it by its id.
                    described.add(clip.media)
                    _describe(file, clip.media)
                if channel:
                    _add(item, "sourcetrack", mediatype="audio", trackindex=channel)
                for other in _track_names(clip.media):
                    _add(item, "link", linkclipref=f"{other}-{number}")

    video = SubElement(media, "video")
    _add_picture(SubElement(video, "format"), first)
    if first.size:
        add_track(video, "video", None)
    audio = SubElement(media, "audio")
    for channel in range(1, max(map(_channels, edit.sources)) + 1):
        add_track(audio, f"audio{channel}", channel)
    for marker in edit.markers:
        times = {"in": marker.start, "out": marker.start + marker.length}
        _add(sequence, "marker", name=marker.name, comment=marker.note, **times)
    indent(root)
    return (
        f'<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE xmeml>\n{tostring(root, "unicode")}\n'
    )


def _channels(media: Media) -> int:
    return sum(track.channels for track in media.tracks)


def _track_names(media: Media) -> Iterator[str]:
    yield from ["video"] * bool(media.size)
    yield from (f"audio{channel + 1}" for channel in range(_channels(media)))


def _add(parent: Element, tag: str, /, **children: object) -> Element:
    return _fill(SubElement(parent, tag), **children)


def _fill(element: Element, /, **children: object) -> Element:
    for name, value in children.items():
        SubElement(element, name).text = (
            str(value).upper() if isinstance(value, bool) else str(value)
        )
    return element


def _add_item(track: Element, clip: Clip, at: int, enabled: bool) -> Element:
    media = clip.media
    times = {"start": at, "end": at + clip.length, "in": clip.start, "out": clip.end}
    item = _add(
        track, "clipitem", name=file_name(media), enabled=enabled, duration=media.frames, **times
    )
    _add_rate(item, media.rate)
    return item


def _describe(file: Element, media: Media) -> None:
    _fill(file, name=file_name(media), pathurl=file_url(media), duration=media.frames)
    _add_rate(file, media.rate)
    _add_timecode(file, media)
    streams = SubElement(file, "media")
    if media.size:
        _add_picture(SubElement(streams, "video"), media)
    for track in media.tracks:
        audio = _add(streams, "audio", channelcount=track.channels)
        _add(audio, "samplecharacteristics", samplerate=track.sample_rate)


def _add_picture(parent: Element, media: Media) -> None:
    width, height = media.size or SIZE_WITHOUT_PICTURE
    _add_rate(_add(parent, "samplecharacteristics", width=width, height=height), media.rate)


def _add_rate(parent: Element, rate: FrameRate) -> None:
    _add(parent, "rate", timebase=rate.base, ntsc=rate.per_second.denominator == 1001)


def _add_timecode(parent: Element, media: Media) -> None:
    rate, frame = media.rate, media.first_frame
    form = "DF" if rate.drop_frame else "NDF"
    _add_rate(
        _add(parent, "timecode", string=rate.timecode(frame), frame=frame, displayformat=form), rate
    )
