"""Everything that a model says about one query on one recording."""

from dataclasses import dataclass
from functools import cached_property

from amr_cli.crf.overlap import Overlaps
from amr_cli.crf.posterior import Posterior
from amr_cli.crf.potentials import Potentials
from amr_cli.crf.spans import Ranked
from amr_cli.support.arrays import Floats, sigmoid
from amr_cli.support.errors import AmrError


@dataclass(frozen=True)
class Evidence:
    alignment: Floats
    """(L,): the log-odds that each frame, taken alone, matches."""
    potentials: Potentials | None = None
    slots: Ranked | None = None
    """The DETR branch's spans, in fractional frames, if it was run."""

    @cached_property
    def posterior(self) -> Posterior:
        if self.potentials is None:
            raise AmrError("this model has no CRF; use --decoder detr or --decoder threshold")
        return Posterior(self.potentials)

    @cached_property
    def overlaps(self) -> Overlaps:
        return Overlaps(self.posterior)

    @property
    def presence(self) -> Floats:
        """(L,): the chance that each frame is inside a moment."""
        return sigmoid(self.alignment) if self.potentials is None else self.posterior.foreground

    def within(self, first: int, length: int) -> "Evidence":
        """Of some frames alone. A sound that runs on past either end is cut there, not lost."""
        rows = slice(first, first + length)
        if self.potentials is None:
            return Evidence(self.alignment[rows])
        part = self.potentials.rows(rows)
        if part.separable:
            earlier, later = self.overlaps.log_reach(first, first + length)
            part.onset[0] += earlier
            part.offset[-1] += later
        return Evidence(self.alignment[rows], part)
