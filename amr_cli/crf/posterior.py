"""Exact marginals of the distribution over segmentations."""

from functools import cached_property

import numpy as np

from amr_cli.crf.forward import Prefixes, forward
from amr_cli.crf.potentials import Potentials
from amr_cli.crf.spans import Ranked, SpanScores
from amr_cli.support.arrays import Floats, Ints, iou

NEARBY_EDGES = 48
NEGLIGIBLE = 1e-3
RIVALS = 48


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

    def neighbours(self, span: Ints) -> Ranked:
        """The likely spans that start and end within a span's length of it, with their P."""
        start, end = span.tolist()
        reach = end - start
        starts = _likeliest(self.starting, start - reach, end)
        ends = _likeliest(self.ending, start, end + reach) + 1
        chances = self.marginal(starts[:, None], ends)
        rows, columns = np.nonzero(chances > NEGLIGIBLE * chances.max())
        spans = np.column_stack([starts[rows], ends[columns]])
        return Ranked.sorting(spans, chances[rows, columns])

    def hit_chance(self, span: Ints) -> float:
        """The chance that the segmentation has a span with IoU above 0.5 with this one."""
        near = self.neighbours(span)
        return min(float((iou(span[None], near.spans)[0] > 0.5) @ near.scores), 1.0)

    def best_expected_iou(self, span: Ints) -> tuple[Ints, float]:
        """Among a span and its close rivals, the one with the highest sum of P(c) * IoU(., c)."""
        near = self.neighbours(span)
        close = near.spans[iou(span[None], near.spans)[0] > 0.5][:RIVALS]
        rivals = np.concatenate([span[None], close])
        expected = iou(rivals, near.spans) @ near.scores
        return rivals[expected.argmax()], float(expected.max())


def _likeliest(chances: Floats, low: int, high: int) -> Ints:
    low = max(low, 0)
    return low + np.argsort(-chances[low:high], kind="stable")[:NEARBY_EDGES]
