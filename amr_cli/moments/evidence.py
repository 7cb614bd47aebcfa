"""Everything that a model says about one query on one recording."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from amr_cli.crf.overlap import Overlaps
from amr_cli.crf.posterior import Posterior
from amr_cli.crf.potentials import Potentials
from amr_cli.crf.spans import Ranked
from amr_cli.support.arrays import Floats, sigmoid
from amr_cli.support.errors import AmrError

# What it costs to open or close a span, against one nat a frame for each nat of similarity.
EDGE_COST = 2.0


@dataclass(frozen=True)
class Evidence:
    alignment: Floats
    """(L,): the log-odds that each frame, taken alone, matches."""
    potentials: Potentials | None = None
    slots: Ranked | None = None
    """The DETR branch's spans, in fractional frames, if it was run."""

    @classmethod
    def from_similarity(cls, log_odds: Floats) -> "Evidence":
        """A CRF with no training: frames vote with their log-odds, and edges cost a constant."""
        edge = np.full(len(log_odds), -EDGE_COST)
        return cls(log_odds, Potentials(edge, edge, -log_odds.astype(np.float64), touching=False))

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
