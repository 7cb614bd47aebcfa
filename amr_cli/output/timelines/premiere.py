"""Final Cut Pro 7's XML, which Premiere imports."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import accumulate
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from amr_cli.audio.media import Media
from amr_cli.output.timelines.edit import SIZE_WITHOUT_PICTURE, Clip, Edit, file_name, file_url
from amr_cli.support.timecode import FrameRate

PIXEL_ASPECTS = {
    **dict.fromkeys([(720, 480), (720, 486), (704, 480)], "NTSC-601"),
    **dict.fromkeys([(720, 576), (704, 576)], "PAL-601"),
    (960, 720): "HD-(960x720)",
    (1440, 1080): "HD-(1440x1080)",
}
"""The sizes for which the format names a pixel that is not square."""


def write(edit: Edit) -> str:
    edit = _at_a_whole_rate(edit)
    root, first = Element("xmeml", version="4"), edit.first
    sequence = _add(root, "sequence", name=edit.name, duration=edit.length)
    sequence.set("explodedTracks", "true")
    _add_rate(sequence, first.rate)
    _add_timecode(sequence, first)
    media, described = SubElement(sequence, "media"), set[Media]()

    def add_track(parent: Element, name: str, channel: int | None) -> None:
        side = _stereo_sides(max(edit.sources, key=_channels)).get(channel or 0)
        track = SubElement(parent, "track", _exploded(side) if channel else {})
        for number, (at, clip) in enumerate(edit.placed()):
            if channel is None or channel <= _channels(clip.media):
                item = _add_item(track, clip, at, enabled=not (clip.muted and channel))
                item.set("id", f"{name}-{number}")
                file = SubElement(item, "file", id=f"file-{edit.sources.index(clip.media)}")
                if clip.media not in described:  # Later uses refer to it by its id.
                    described.add(clip.media)
                    _describe(file, clip.media)
                if channel:
                    item.set("premiereChannelType", "mono" if side is None else "stereo")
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


def _at_a_whole_rate(edit: Edit) -> Edit:
    """The format has only whole rates and NTSC's, so 12.5 frames a second are counted as 25."""
    own = edit.first.rate.per_second
    if own.denominator in (1, 1001):
        return edit
    rate = FrameRate(Fraction(own.numerator if own.numerator <= 60 else math.ceil(own)))

    def frames(count: int) -> int:
        return math.floor(count * rate.per_second / own)

    def converted(clip: Clip) -> Clip:
        media = replace(clip.media, rate=rate, first_frame=frames(clip.media.first_frame))
        return Clip(media, frames(clip.start), frames(clip.end), clip.muted)

    markers = [m._replace(start=frames(m.start), length=frames(m.length)) for m in edit.markers]
    return Edit(list(map(converted, edit.clips)), markers)


def path_url(url: str) -> str:
    """As Premiere writes a file's URL: with a host, and with a drive's colon escaped."""
    return re.sub(
        r"^file:///(?:(\w):)?", lambda m: f"file://localhost/{m[1] + '%3a' if m[1] else ''}", url
    )


def _stereo_sides(media: Media) -> dict[int, int]:
    """By channel of the file, counted from 1: 0 if it is the left of a pair, and 1 if the right."""
    firsts = accumulate((track.channels for track in media.tracks), initial=1)
    pairs = (
        first for first, track in zip(firsts, media.tracks, strict=False) if track.channels == 2
    )
    return {first + side: side for first in pairs for side in (0, 1)}


def _exploded(side: int | None) -> dict[str, str]:
    """A stereo track is written as two, which these attributes put together again."""
    return {
        "currentExplodedTrackIndex": str(side or 0),
        "totalExplodedTrackCount": "1" if side is None else "2",
        "premiereTrackType": "Mono" if side is None else "Stereo",
    }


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
    _fill(file, name=file_name(media), pathurl=path_url(file_url(media)), duration=media.frames)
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
    aspect, name = media.pixel_aspect, "square"
    if aspect != 1:
        name = PIXEL_ASPECTS.get((width, height), "square")
        width = round(width * aspect) if name == "square" else width
    is_wide = name.endswith("601") and width * aspect / height > 1.5
    shape = {"width": width, "height": height, "anamorphic": is_wide, "pixelaspectratio": name}
    _add_rate(_add(parent, "samplecharacteristics", **shape), media.rate)


def _add_rate(parent: Element, rate: FrameRate) -> None:
    _add(parent, "rate", timebase=rate.base, ntsc=rate.per_second.denominator == 1001)


def _add_timecode(parent: Element, media: Media) -> None:
    rate, frame = media.rate, media.first_frame
    form = "DF" if rate.drop_frame else "NDF"
    _add_rate(
        _add(parent, "timecode", string=rate.timecode(frame), frame=frame, displayformat=form), rate
    )
