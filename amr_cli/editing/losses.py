"""Naming what an output lacks, by comparing the finished file with its input."""

import logging
from collections import Counter
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition

from amr_cli.audio.media import first_frame, opened, picture_of
from amr_cli.audio.wav_header import other_chunks
from amr_cli.editing.picture_format import LIGHT_LEVEL, MASTERING, depth
from amr_cli.editing.tags import OF_THE_ENCODING, OF_THE_TIMING, TECHNICAL, tags_of
from amr_cli.support.errors import counted

log = logging.getLogger(__name__)

SIDE_DATA = {
    MASTERING: "the HDR metadata",
    LIGHT_LEVEL: "the HDR metadata",
    "DYNAMIC_HDR_PLUS": "the HDR10+ metadata",
    "DOVI_METADATA": "Dolby Vision",
    "A53_CC": "the closed captions",
}
COUNTED = "sound track", "subtitle track", "attachment", "cover", "further picture", "data track"


def name_losses(source: Path, output: Path, with_picture: bool) -> None:
    lost = _contents(source, with_picture) - _contents(output, with_picture)
    if names := [counted(count, name) if name in COUNTED else name for name, count in lost.items()]:
        log.warning("%s: the output has no place for %s", source, ", ".join(names))


def _contents(path: Path, with_picture: bool) -> Counter[str]:
    with opened(path) as file:
        picture = picture_of(file)
        names = [_kind(stream) for stream in file.streams if stream is not picture]
        names += ["the chapters"] * bool(file.chapters())
        chunks = {name for name, _ in other_chunks(path)} - {b"LIST", b"id3 ", b"ID3 "}
        names += [f"the {name.decode().strip()} chunk" for name in sorted(chunks)]
        names += {f"the tag {name.lower()}": None for name in tags_of(file) if _is_content(name)}
        if picture and with_picture:
            holders = file.metadata, *(stream.metadata for stream in file.streams)
            names += ["the timecode"] * any("timecode" in map(str.lower, own) for own in holders)
            names += _qualities(file)
    return Counter(filter(None, names))


def _is_content(tag: str) -> bool:
    return not any(kind.fullmatch(tag) for kind in (TECHNICAL, OF_THE_ENCODING, OF_THE_TIMING))


def _kind(stream: av.stream.Stream) -> str:
    if stream.type == "video":
        return "cover" if Disposition.attached_pic in stream.disposition else "further picture"
    if stream.type == "data":  # MP4 keeps its timecode and its chapters in such tracks.
        is_named_elsewhere = "timecode" in stream.metadata or stream.container.chapters()
        return "" if is_named_elsewhere else "data track"
    return {"audio": "sound track", "subtitle": "subtitle track"}.get(stream.type, "attachment")


def _qualities(file: InputContainer) -> list[str]:
    if (frame := first_frame(file)) is None:
        return []
    parts = frame.format.components
    has = {
        "colour of more than 8 bits": depth(frame) > 8,
        "colour finer than 4:2:0": len(parts) > 2 and parts[1].height == frame.height,
        "transparency": any(part.is_alpha for part in parts),
        "interlacing": frame.interlaced_frame,
    }
    carried = (name for kind, name in SIDE_DATA.items() if frame.side_data.get(kind))
    return [*(name for name in has if has[name]), *dict.fromkeys(carried)]
