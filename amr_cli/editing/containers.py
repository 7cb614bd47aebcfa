"""What each kind of output file holds, and how it is encoded."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import av

from amr_cli.support.errors import AmrError

Packets = Iterator[tuple[float, list["av.Packet[Any]"]]]
"""A stream's packets, with the seconds of output that have been reached."""
PCM = "pcm"
"""Stands for whichever PCM codec holds the source's samples."""


class Container(NamedTuple):
    """Of a list of codecs, the input's own is kept if it is there. Otherwise the first is used."""

    muxer: str
    sound_codec: str
    picture_codecs: tuple[str, ...] = ()
    subtitle_codecs: tuple[str, ...] = ()
    many_tracks: bool = False
    takes_pcm: bool = False
    """Whether sound that was lossless is kept so, in place of `sound_codec`."""


_MP4 = Container("mp4", "aac", ("h264", "hevc", "vp9", "av1"), ("mov_text", "dvd_subtitle"), True)
_MATROSKA = Container(
    "matroska",
    "aac",
    ("h264", "hevc", "prores", "vp9", "av1"),
    ("subrip", "ass", "webvtt", "dvd_subtitle", "dvb_subtitle", "hdmv_pgs_subtitle"),
    many_tracks=True,
    takes_pcm=True,
)
CONTAINERS = {
    ".wav": Container("wav", PCM),
    ".w64": Container("w64", PCM),
    ".caf": Container("caf", PCM),
    **dict.fromkeys([".aiff", ".aif"], Container("aiff", PCM)),
    ".flac": Container("flac", "flac"),
    ".mp3": Container("mp3", "libmp3lame"),
    ".aac": Container("adts", "aac"),
    **dict.fromkeys([".m4a", ".m4b"], _MP4._replace(picture_codecs=())),
    **dict.fromkeys([".opus", ".ogg", ".oga"], Container("ogg", "libopus")),
    ".mka": _MATROSKA._replace(picture_codecs=()),
    **dict.fromkeys([".mp4", ".m4v"], _MP4),
    ".mov": Container("mov", "aac", ("h264", "hevc", "prores"), ("mov_text",), True, True),
    ".mkv": _MATROSKA,
    ".webm": Container("webm", "libopus", ("vp9", "av1"), ("webvtt",), many_tracks=True),
    ".ts": Container("mpegts", "aac", ("h264", "hevc"), ("dvb_subtitle",), many_tracks=True),
}


def container_for(path: Path) -> Container:
    if path.suffix.lower() not in CONTAINERS:
        raise AmrError(
            f"{path}: amr cannot write that kind of file; use {', '.join(CONTAINERS)}, "
            "or a timeline's .edl, .xml, .fcpxml or .otio"
        )
    return CONTAINERS[path.suffix.lower()]


def codec_of(stream: av.stream.Stream) -> str:
    """The format's name, whichever library decodes it."""
    return stream.codec_context.codec.canonical_name if stream.codec_context else ""
