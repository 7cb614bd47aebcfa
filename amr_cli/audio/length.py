"""How long a recording is before it has been decoded, and how long it may be."""

from contextlib import suppress
from pathlib import Path

import av

from amr_cli.audio.decoding import CLOCKLESS_FORMATS, LONGEST_PACKET
from amr_cli.audio.opening import open_file
from amr_cli.audio.pipes import Source
from amr_cli.support.errors import BadAudio

MAX_HOURS = 72


def expected_seconds(source: Source, start: float, end: float | None) -> float | None:
    """From `start` to `end`, going by the header. Only decoding gives the true length."""
    stated = None if end is None else end - start
    if not (isinstance(source, Path) and source.is_file()):
        return stated
    with open_file(source, warn=lambda _: None) as container:
        if not (container and container.duration and container.streams.audio):
            return stated
        seconds = min(container.duration / av.time_base, end or float("inf")) - start
        if seconds <= MAX_HOURS * 3600 or container.format.name in CLOCKLESS_FORMATS:
            return seconds
        # A clock that jumps makes a short recording claim days, so its packets are added up.
        seconds = -start
        with suppress(av.FFmpegError):
            for packet in container.demux(container.streams.audio[0]):
                seconds += min((packet.duration or 0) * float(packet.time_base), LONGEST_PACKET)
                if seconds > MAX_HOURS * 3600:
                    break
        return seconds


def longest_seconds(source: Source) -> float:
    """How long it can be. Only plain samples and FLAC say so for sure."""
    if isinstance(source, Path) and source.is_file():
        with suppress(OSError), open_file(source, warn=lambda _: None) as container:
            if container and container.duration and container.format.name in {"wav", "flac"}:
                return float(container.duration / av.time_base) + 1
    return MAX_HOURS * 3600


def require_within_limit(name: str, seconds: float) -> None:
    if seconds > MAX_HOURS * 3600:
        raise BadAudio(
            f"{name}: longer than the limit of {MAX_HOURS} hours; "
            "search a part with --start and --end, or split the file"
        )
