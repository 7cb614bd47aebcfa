"""An encoded recording: named streams of values, each on its own time grid."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from amr_cli.encoders.transcript import Transcript
from amr_cli.support.arrays import Floats
from amr_cli.support.errors import AmrError, BadAudio
from amr_cli.support.timeline import Breaks, Timeline, clock

FRAMES = "frames"
"""(L, audio_width) in float16: the audio encoder's features."""
LEVELS = "levels"
"""(L,): each frame's RMS in dBFS, which the encoder does not hear."""
SPECTRUM, STEPS_A_FRAME = "spectrum", 4
"""(L, STEPS_A_FRAME * bands), in decibels. Only audio that is slowed has it."""
EMBEDDINGS = "embeddings"
"""(L, alignment_width): the frames as unit vectors, which a query's vectors are multiplied by."""
STATES = "states"
"""(L, width): what the network's memory starts from."""


@dataclass(frozen=True, eq=False)
class Stream:
    values: Floats
    """One row for each frame."""
    frame_rate: float
    first: int = 0
    """The number of its first frame, counted from the start of the file."""

    @property
    def centres(self) -> Floats:
        """The middle of each frame, in seconds."""
        return (self.first + np.arange(len(self.values)) + 0.5) / self.frame_rate

    def rows(self, start: float, end: float) -> slice:
        """The rows that overlap a span in seconds."""
        span = Timeline.between(self.frame_rate, start, end)
        return slice(max(span.first - self.first, 0), span.first + span.length - self.first)

    def part(self, start: float, end: float) -> "Stream":
        rows = self.rows(start, end)
        return Stream(self.values[rows], self.frame_rate, self.first + rows.start)


@dataclass(frozen=True, eq=False)
class Recording:
    """Its streams do not depend on the query, so one encoding serves many."""

    name: str
    streams: Mapping[str, Stream] = field(repr=False)
    timeline: Timeline
    """The part to search, in the model's frames. The streams may reach further, as its context."""
    warnings: tuple[str, ...] = ()
    """What was wrong with the file, and how it was read all the same."""
    breaks: Breaks = field(default_factory=Breaks)
    words: Transcript | None = field(default=None, repr=False)
    """The one stream that has no time grid. It is there only if it was asked for."""

    def __getitem__(self, stream: str) -> Floats:
        """A stream's values over `timeline`."""
        return self.streams[stream].part(self.timeline.start, self.timeline.end).values

    @property
    def frames(self) -> Floats:
        return self[FRAMES]

    def spoken(self) -> Transcript:
        if self.words is None:
            raise AmrError(
                f"{self.name}: was encoded without its words; encode it with speech=True"
            )
        return self.words

    def with_streams(self, streams: Mapping[str, Stream]) -> "Recording":
        return replace(self, streams={**self.streams, **streams})

    def within(self, start: float, end: float | None) -> "Recording":
        """A part in seconds, which keeps the rest as its context."""
        whole = self.timeline
        if start >= whole.end:
            raise BadAudio(f"{self.name}: has no audio from {clock(start)} on")
        end = min(end or whole.end, whole.end)
        return replace(self, timeline=Timeline.between(whole.frame_rate, start, end))

    def part(self, start: float, end: float | None) -> "Recording":
        """A part in seconds, with no context."""
        timeline = self.within(start, end).timeline
        streams = {name: s.part(timeline.start, timeline.end) for name, s in self.streams.items()}
        return replace(self, streams=streams, timeline=timeline)
