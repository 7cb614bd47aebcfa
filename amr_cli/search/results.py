"""A finished search, with all that its outputs need."""

import logging
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from functools import cached_property
from itertools import pairwise
from pathlib import Path, PurePath
from typing import NamedTuple

import numpy as np

from amr_cli.audio.pipes import Source
from amr_cli.search.moment import Moment
from amr_cli.support.arrays import Floats
from amr_cli.support.errors import BadAudio
from amr_cli.support.timecode import FrameRate
from amr_cli.support.timeline import Breaks, Span, Timeline, instant, local_time

log = logging.getLogger(__name__)

CURVE_STEPS = 1500
MIDNIGHT = time()
# Controls, line and paragraph separators, and bytes of a file name that are not UTF-8.
UNPRINTABLE = frozenset({"Cc", "Cs", "Zl", "Zp"})


class Indexed(NamedTuple):
    sample_rate: int
    seconds: float
    warnings: list[str]
    audio: Callable[[], Path]
    """Finds a file that still holds it, or raises BadAudio."""


class Level(NamedTuple):
    rms_dbfs: float
    peak_dbfs: float


@dataclass(frozen=True)
class SearchedFile:
    name: str
    path: Source
    timeline: Timeline
    began: datetime | None = None
    indexed: Indexed | None = None
    """What an index stores about it, which needs no audio."""
    breaks: Breaks = field(default_factory=Breaks)
    parts: Sequence[Span] | None = None
    """If only some times are wanted: the stretches of `timeline` that are searched."""
    day_begins: time = MIDNIGHT
    """If only nights are wanted, it is when they end, so that each counts under its evening."""

    @property
    def length(self) -> float:
        return self.timeline.end

    @property
    def recorded(self) -> list[Span]:
        """What was searched, less its dropouts."""
        edges = [0, *(edge for dropout in self.breaks.dropouts for edge in dropout), self.length]
        unbroken = list(zip(edges[::2], edges[1::2], strict=True))
        searched = [(self.timeline.start, self.length)] if self.parts is None else self.parts
        shared = ((max(a, c), min(b, d)) for a, b in searched for c, d in unbroken)
        return [(start, end) for start, end in shared if start < end]

    def time_at(self, seconds: float) -> datetime | None:
        return self.began and local_time(self._instant_at(seconds), self.began.tzinfo)

    def day_of(self, local: datetime) -> date:
        return local.date() - timedelta(days=local.time() < self.day_begins)

    def stretches(self, start: float, end: float) -> list[tuple[float, float, float]]:
        """A span, cut where the clock jumps: each piece's start, its end and its first instant."""
        cuts = [at for at, _ in self.breaks.jumps if start < at < end]
        pieces = pairwise([start, *cuts, end]) if self.began else ()
        return [(first, last, self._instant_at(first)) for first, last in pieces]

    def _instant_at(self, seconds: float) -> float:
        assert self.began is not None
        skipped = sum(size for at, size in self.breaks.jumps if at <= seconds)
        return round(instant(self.began) + seconds + skipped, 3)

    def audio(self) -> Source:
        """Where its audio can be read again."""
        return self.indexed.audio() if self.indexed else self.path


@dataclass(frozen=True)
class Results:
    queries: list[str]
    files: dict[str, SearchedFile] = field(default_factory=dict)
    moments: list[Moment] = field(default_factory=list)
    """Query by query, best first."""
    curves: dict[tuple[str, str], Floats] = field(default_factory=dict)
    """By file and query: the chance of the sound at even steps along the file's timeline."""
    unsure: dict[str, list[Moment]] = field(default_factory=dict)
    """By query: the next best spans, which are under `min_confidence`."""
    left_out: dict[str, int] = field(default_factory=dict)
    """By query: how many moments there were beyond `top_k`."""
    refused: list[str] = field(default_factory=list)
    """Queries that the model cannot answer. They are in `queries` only with no threshold."""
    min_confidence: float = 0.0
    exhaustive: bool = True
    """False if only the likeliest stretches were scored, so that there may be more moments."""
    clocked: bool = False
    """Whether to show each moment's wall-clock time."""
    levels: dict[Moment, Level] = field(default_factory=dict)
    with_levels: bool = False
    with_text: bool = False
    """Whether a query has spoken words, so that the moments' `text` is shown."""
    filters: str = ""
    """The times that were wanted, in words."""
    timeless: list[str] = field(default_factory=list)
    """Files that a filter left out, since they have no time."""
    unread: int = 0
    """Files that could not be read."""
    unfinished: int = 0
    """Files that were left out because an index has not finished them."""
    channel: int | None = None
    track: int | None = None
    slow: int = 1
    clock_format: str | None = None
    fps: FrameRate | None = None
    """The frame rate of a timeline, for a recording that has no picture."""
    _without_audio: set[str] = field(default_factory=set)

    @property
    def failures(self) -> int:
        return self.unread + len(self._without_audio)

    def of(self, query: str, file: str | None = None) -> list[Moment]:
        return [m for m in self.moments if m.query == query and file in (None, m.file)]

    def curve(self, file: str, query: str) -> Floats:
        """Spoken words have none of their own, so theirs is drawn from their moments."""
        if (file, query) in self.curves:
            return self.curves[file, query]
        timeline, curve = self.files[file].timeline, np.zeros(CURVE_STEPS)
        edges = np.linspace(timeline.start, timeline.end, CURVE_STEPS + 1)
        for moment in reversed(self.of(query, file)):
            curve[(edges[1:] > moment.start) & (edges[:-1] < moment.end)] = moment.confidence
        return curve

    def shown_time(self, moment: Moment) -> str:
        return moment.time.isoformat(" ", "seconds") if moment.time else "no time"

    def files_with_hits(self, query: str | None = None) -> list[SearchedFile]:
        """In the order of their best hits."""
        moments = self.moments if query is None else self.of(query)
        return [self.files[name] for name in dict.fromkeys(moment.file for moment in moments)]

    def with_audio(self, files: Iterable[SearchedFile]) -> Iterator[tuple[SearchedFile, Source]]:
        """Those whose audio can be read again. Each of the others is logged once, as a failure."""
        for file in files:
            try:
                if file.name not in self._without_audio:
                    yield file, file.audio()
            except BadAudio as error:
                log.error("%s", error)
                self._without_audio.add(file.name)

    def short_name(self, file: str) -> PurePath:
        """Its last name, with as many folders as tell it from the other searched files."""
        path = PurePath(file)
        rivals = [other.parts for other in self._by_last_name[path.name] if other != path]
        depth = 1
        while any(parts[-depth:] == path.parts[-depth:] for parts in rivals):
            depth += 1
        return PurePath(*path.parts[-depth:])

    @cached_property
    def _by_last_name(self) -> dict[str, list[PurePath]]:
        paths = defaultdict(list)
        for path in map(PurePath, self.files):
            paths[path.name].append(path)
        return paths


def one_line(text: str) -> str:
    """With line breaks and control characters replaced by spaces."""
    return "".join(" " if unicodedata.category(c) in UNPRINTABLE else c for c in text)
