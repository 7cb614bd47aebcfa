"""CMX 3600 edit decision lists: of cuts, or of markers as DaVinci Resolve writes them."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from amr_cli.output.timelines.edit import Edit, Marker, file_name
from amr_cli.search.results import one_line

FULL_WIDTH_BAR = "\N{FULLWIDTH VERTICAL LINE}"
"""A plain bar would start a marker's next field."""


def write(edit: Edit) -> str:
    rate, zero = edit.first.rate, edit.first.first_frame

    def event(number: int, reel: str, tracks: str, source: int, record: int, length: int) -> str:
        frames = source, source + length, zero + record, zero + record + length
        return f"{number:03}  {reel:<8} {tracks:<5} C        {' '.join(map(rate.timecode, frames))}"

    lines = [f"TITLE: {edit.name}", f"FCM: {'' if rate.drop_frame else 'NON-'}DROP FRAME", ""]
    for number, marker in enumerate(_one_a_frame(edit.markers), 1):
        note, name = (text.replace("|", FULL_WIDTH_BAR) for text in (marker.note, marker.name))
        lines += [event(number, "001", "V", zero + marker.start, marker.start, 1)]
        lines += [f"{note} |C:ResolveColorBlue |M:{name} |D:{marker.length}", ""]
    heard_or_seen = [(at, c) for at, c in edit.placed() if c.media.size or not c.muted]
    for number, (at, clip) in enumerate([] if edit.markers else heard_or_seen, 1):
        media = clip.media
        tracks = "V" if clip.muted else "AA/V" if media.size else "AA"
        lines += [event(number, "AX", tracks, media.first_frame + clip.start, at, clip.length)]
        lines += [f"* FROM CLIP NAME: {file_name(media)}"]
        lines += [f"* FROM CLIP: {one_line(str(media.path.resolve()))}", ""]
    return "\n".join(lines)


def _one_a_frame(markers: Iterable[Marker]) -> Iterator[Marker]:
    """Resolve keeps one marker on a frame, and drops the others."""
    for start, together in groupby(markers, key=lambda marker: marker.start):
        names, notes, _, lengths = zip(*together, strict=True)
        yield Marker(" + ".join(names), "; ".join(notes), start, max(lengths))
