"""An encoded recording."""

from dataclasses import dataclass, field, replace

from amr_cli.support.arrays import Floats
from amr_cli.support.errors import BadAudio
from amr_cli.support.timeline import Timeline, clock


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

    def part(self, start: float, end: float | None) -> "Recording":
        whole = self.timeline
        if start >= whole.end:
            raise BadAudio(f"{self.name}: has no audio from {clock(start)} on")
        timeline = Timeline.between(whole.frame_rate, start, min(end or whole.end, whole.end))
        rows = slice(timeline.first - whole.first, timeline.first - whole.first + timeline.length)
        levels = None if self.levels is None else self.levels[rows]
        return replace(self, frames=self.frames[rows], timeline=timeline, levels=levels)
