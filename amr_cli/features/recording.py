"""An encoded recording."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from amr_cli.support.arrays import Bools, Floats
from amr_cli.support.errors import BadAudio
from amr_cli.support.timeline import Timeline, clock

FAINT_DBFS, STEADY_DB, STEADY_SECONDS = -45, 1.0, 10


class Embedded(NamedTuple):
    """All that can be known of a recording without a query."""

    embeddings: Floats
    """(L, alignment_width): what a query's vectors are multiplied by."""
    states: Floats
    """(L, width): what the memory starts from."""


@dataclass(frozen=True, eq=False)
class Recording:
    """Frames with their time grid. They do not depend on the query, so one serves many."""

    name: str
    frames: Floats = field(repr=False)
    """(timeline.length, width), in float16."""
    timeline: Timeline
    warnings: tuple[str, ...] = ()
    """What was wrong with the file, and how it was read all the same."""
    levels: Floats | None = field(default=None, repr=False)
    """(timeline.length,): each frame's RMS in dBFS, which the encoder does not hear."""
    tags: "Recording | None" = field(default=None, repr=False)
    """A tagger's features, on a time grid of their own."""
    surroundings: "Recording | None" = field(default=None, repr=False)
    """If this is a part of a file: the same, with some of what comes before and after."""
    counted: bool = field(default=False, repr=False)
    """From an older cache, in which time was a count of samples and not the file's clock."""
    embedded: Embedded | None = field(default=None, repr=False)
    """What an index keeps in place of the frames."""

    @cached_property
    def featureless(self) -> Bools:
        """(L,): where it is faint, and as steady as only hum, hiss and silence are."""
        length = self.timeline.length
        if self.levels is None or length < 2 or self.levels.min() >= FAINT_DBFS:
            return np.zeros(length, dtype=bool)
        # The last frame is padded, so its level means little.
        levels = np.append(self.levels[:-1], self.levels[-2]).astype(np.float32)
        size = min(round(STEADY_SECONDS * self.timeline.frame_rate), length)
        stretches = sliding_window_view(levels, size)
        loudest = stretches.max(1)
        steady = (loudest < FAINT_DBFS) & (loudest - stretches.min(1) < STEADY_DB)
        return np.convolve(steady, np.ones(size)) > 0

    def within(self, start: float, end: float | None) -> "Recording":
        """A part, which keeps the rest as its surroundings."""
        part = self.part(start, end)
        return self if part.timeline == self.timeline else replace(part, surroundings=self)

    def part(self, start: float, end: float | None) -> "Recording":
        whole = self.timeline
        if start >= whole.end:
            raise BadAudio(f"{self.name}: has no audio from {clock(start)} on")
        timeline = Timeline.between(whole.frame_rate, start, min(end or whole.end, whole.end))
        rows = slice(timeline.first - whole.first, timeline.first - whole.first + timeline.length)
        levels = None if self.levels is None else self.levels[rows]
        embedded = self.embedded and Embedded(*(values[rows] for values in self.embedded))
        return replace(
            self, frames=self.frames[rows], timeline=timeline, levels=levels, embedded=embedded
        )
