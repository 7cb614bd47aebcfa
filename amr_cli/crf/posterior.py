"""Exact marginals of the distribution over segmentations."""

from functools import cached_property

import numpy as np

from amr_cli.crf.forward import Prefixes, forward
from amr_cli.crf.potentials import Potentials
from amr_cli.crf.spans import SpanScores
from amr_cli.support.arrays import Floats, Ints


class Posterior:
    def __init__(self, potentials: Potentials) -> None:
        self.potentials = potentials
        self._left = forward(potentials, np.logaddexp)
        self._right = Prefixes(*(row[::-1] for row in forward(potentials.reversed(), np.logaddexp)))
        self.log_z = float(self._left.total[-1])
        self.log_marginals = SpanScores(
            potentials, self._left.ready, self._right.ready - self.log_z
        )

    def marginal(self, starts: Ints, ends: Ints) -> Floats:
        """P(s, e): the chance that exactly this span is in the segmentation."""
        return np.exp(self.log_marginals.at(starts, ends))

    @cached_property
    def foreground(self) -> Floats:
        """(L,): the chance that a frame is inside a span."""
        outside = self._left.after_background[1:] + self._right.total[1:] - self.log_z
        return np.clip(-np.expm1(outside), 0, 1)

    @cached_property
    def starting(self) -> Floats:
        """(L,): the chance that a frame is the first of a span."""
        return np.exp(self._left.ready[:-1] + self._right.after_span[:-1] - self.log_z)

    @cached_property
    def ending(self) -> Floats:
        """(L,): the chance that a frame is the last of a span."""
        return np.exp(self._left.after_span[1:] + self._right.ready[1:] - self.log_z)

    def entropy(self) -> float:
        """In nats: log Z less the expected score."""
        potentials = self.potentials
        expected = (1 - self.foreground) @ potentials.background
        if potentials.separable:
            expected += self.starting @ potentials.onset + self.ending @ potentials.offset
        else:
            for starts, ends in self.log_marginals.by_length():
                expected += self.marginal(starts, ends) @ potentials.psi(starts, ends)
        return self.log_z - float(expected)
