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
    muxer: str
    sound_codec: str
    picture_codec: str | None = None
    many_tracks: bool = False
    takes_pcm: bool = False
    """Whether sound that was lossless is kept so, in place of `sound_codec`."""


CONTAINERS = {
    ".wav": Container("wav", PCM),
    ".w64": Container("w64", PCM),
    ".caf": Container("caf", PCM),
    **dict.fromkeys([".aiff", ".aif"], Container("aiff", PCM)),
    ".flac": Container("flac", "flac"),
    ".mp3": Container("mp3", "libmp3lame"),
    ".aac": Container("adts", "aac"),
    **dict.fromkeys([".m4a", ".m4b"], Container("mp4", "aac", many_tracks=True)),
    **dict.fromkeys([".opus", ".ogg", ".oga"], Container("ogg", "libopus")),
    ".mka": Container("matroska", "aac", None, many_tracks=True, takes_pcm=True),
    **dict.fromkeys([".mp4", ".m4v"], Container("mp4", "aac", "libx264", many_tracks=True)),
    ".mov": Container("mov", "aac", "libx264", many_tracks=True, takes_pcm=True),
    ".mkv": Container("matroska", "aac", "libx264", many_tracks=True, takes_pcm=True),
    ".webm": Container("webm", "libopus", "libvpx-vp9", many_tracks=True),
    ".ts": Container("mpegts", "aac", "libx264", many_tracks=True),
}


def container_for(path: Path) -> Container:
    if path.suffix.lower() not in CONTAINERS:
        raise AmrError(
            f"{path}: amr cannot write that kind of file; use {', '.join(CONTAINERS)}, "
            "or a timeline's .edl, .xml, .fcpxml or .otio"
        )
    return CONTAINERS[path.suffix.lower()]
