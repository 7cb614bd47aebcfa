"""Seconds, frames and clock times. All conversion between them happens here."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from typing import NamedTuple

import numpy as np

from amr_cli.support.arrays import Floats, Ints
from amr_cli.support.errors import AmrError

Span = tuple[float, float]

LATEST_SECONDS = 1e9


class Breaks(NamedTuple):
    """Where a file is not an unbroken record of its time."""

    dropouts: tuple[Span, ...] = ()
    """Nothing was recorded in these, and silence stands in."""
    jumps: tuple[tuple[float, float], ...] = ()
    """Each is a position, and how many seconds the file's clock skips there."""

    @classmethod
    def from_lists(cls, *lists: Iterable[Iterable[float]]) -> "Breaks":
        return cls(*(tuple((first, second) for first, second in pairs) for pairs in lists))


@dataclass(frozen=True)
class Timeline:
    """Frames at `frame_rate` a second, from frame `first` of a file to `end` seconds."""

    frame_rate: float
    end: float
    first: int = 0

    @classmethod
    def between(cls, frame_rate: float, start: float, end: float) -> "Timeline":
        return cls(frame_rate, end, first=math.floor(start * frame_rate + 1e-6))

    @property
    def start(self) -> float:
        return self.first / self.frame_rate

    @property
    def length(self) -> int:
        """The number of frames; the last may be partial."""
        return math.ceil(self.end * self.frame_rate - 1e-6) - self.first

    @property
    def centres(self) -> Floats:
        """The middle of each frame, in seconds."""
        return (self.first + np.arange(self.length) + 0.5) / self.frame_rate

    def crop(self, first: int, length: int) -> "Timeline":
        """`length` frames from this timeline's frame `first` on, or as many as there are."""
        first += self.first
        return Timeline(self.frame_rate, min((first + length) / self.frame_rate, self.end), first)

    def to_seconds(self, frames: Ints | Floats) -> list[Span]:
        """(N, 2) half-open frame spans as seconds from the start of the file."""
        seconds = np.minimum((frames + self.first) / self.frame_rate, self.end)
        return [(start, end) for start, end in seconds.round(3).tolist()]

    def to_frames(self, spans: Iterable[Span]) -> Ints:
        """Spans as a segmentation, (N, 2): in order, a frame or longer, and not overlapping."""
        frames: list[list[int]] = []
        for start, end in sorted(spans):
            if start >= self.end or end <= self.start:
                continue
            first = min(max(round(start * self.frame_rate) - self.first, 0), self.length - 1)
            last = min(max(round(end * self.frame_rate) - self.first, first + 1), self.length)
            if frames and first < frames[-1][1]:
                frames[-1][1] = max(frames[-1][1], last)
            else:
                frames.append([first, last])
        return np.array(frames, dtype=np.int64).reshape(-1, 2)


def merge(spans: Iterable[Span], gap: float = 0.0) -> list[Span]:
    """The union of spans, bridging pauses of up to `gap` seconds."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start - merged[-1][1] <= gap:
            merged[-1] = (merged[-1][0], max(merged[-1][1], end))
        else:
            merged.append((start, end))
    return merged


def parse_time(text: str) -> float:
    """Seconds from `90`, `1:30` or `0:01:30.5`."""
    if not re.fullmatch(r"\d+(:[0-5]?\d){0,2}(\.\d*)?|\.\d+", text.strip()):
        raise AmrError(f"{text!r} is not a time; give seconds, as in 90.5, or h:mm:ss")
    seconds = sum(float(part) * 60.0**n for n, part in enumerate(reversed(text.split(":"))))
    return min(seconds, LATEST_SECONDS)


def clock(seconds: float, decimals: int = 1) -> str:
    """`m:ss.s`, or `h:mm:ss.s` from an hour on."""
    minutes, rest = divmod(round(seconds, decimals), 60)
    hours, minutes = divmod(int(minutes), 60)
    tail = f"{rest:0{decimals + 3 if decimals else 2}.{decimals}f}"
    return f"{hours}:{minutes:02}:{tail}" if hours else f"{minutes}:{tail}"


def instant(time: datetime, zone: tzinfo | None = None) -> float:
    """Seconds on a scale with no daylight saving. A time that has no zone is taken in `zone`."""
    return (time if time.tzinfo else time.replace(tzinfo=zone or UTC)).timestamp()


def local_time(seconds: float, zone: tzinfo | None) -> datetime:
    """The inverse of `instant`."""
    time = datetime.fromtimestamp(seconds, zone or UTC)
    return time if zone else time.replace(tzinfo=None)


def shifted(time: datetime, seconds: float) -> datetime:
    return local_time(round(instant(time) + seconds, 3), time.tzinfo)
