"""How the posterior's spans overlap given ones, summed over every span.

In a separable model P(s, e) = exp(u[s] + v[e]), so running sums of u and v give the mass of any
rectangle of starts and ends. Other models have a longest span, and their sums are taken in full.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from amr_cli.crf.posterior import Posterior
from amr_cli.support.arrays import Floats, Ints, iou, running_argmax

HIT_IOU = 0.5
# A Fibonacci lattice: quantiles of the start, paired with quantiles of the end.
_STEPS = np.arange(34)
LOG_START_QUANTILES = np.log((_STEPS + 0.5) / 34)
LOG_END_QUANTILES = LOG_START_QUANTILES[21 * _STEPS % 34]
LOG_HALF = np.log(0.5)


class Overlaps:
    def __init__(self, posterior: Posterior) -> None:
        self._posterior = posterior
        self._separable = posterior.potentials.separable
        self._u, self._v = posterior.log_marginals.edges()

    def hit_chance(self, spans: Ints) -> Floats:
        """The exact chance of a span whose IoU with each is above 0.5: (N, 2) -> (N,)."""
        if not self._separable:
            return self._summed(spans, lambda ious: ious > HIT_IOU)
        # For each start that can hit, the ends that do are an interval.
        firsts = np.maximum(2 * spans[:, 0] - spans[:, 1], 0)
        counts = spans.sum(1) // 2 + 1 - firsts
        owners = np.repeat(np.arange(len(spans)), counts)
        starts = np.arange(len(owners)) + (firsts + counts - counts.cumsum())[owners]
        a, b = spans[owners].T
        inner, outer = np.maximum(starts, a), np.minimum(starts, a)
        too_late = np.minimum(outer + 2 * (b - inner), len(self._u) + 1)
        earliest = np.minimum(inner + (b - outer) // 2 + 1, too_late)
        u, ends_from = self._u[starts], self._ends_from
        chances = np.exp(u + ends_from[earliest]) - np.exp(u + ends_from[too_late])
        return np.minimum(np.bincount(owners, chances, len(spans)), 1.0)

    def expected_iou(self, spans: Ints) -> Floats:
        """The sum of P(c) * IoU(span, c) over all c: (N, 2) -> (N,), in O(1) a span.

        Intersections are summed exactly. How far c reaches past the span, which sets the union,
        is averaged over quantiles; that is right to about 0.01.
        """
        if not self._separable:
            return self._summed(spans, lambda ious: ious)
        a, b = spans.T
        early, late = self._starts_to[a], self._ends_from[b]
        starts_twice, ends_twice, foreground = self._second_sums
        # The expected intersection with spans that stick out on both sides, on one, or on neither.
        both = (b - a) * np.exp(early + late)
        left = np.exp(early + ends_twice[a + 1]) - np.exp(early + ends_twice[b + 1]) - both
        right = np.exp(starts_twice[b] + late) - np.exp(starts_twice[a] + late) - both
        neither = foreground[b] - foreground[a] - both - left - right

        starts = self._start_at(early[:, None] + LOG_START_QUANTILES)
        ends = self._end_at(late[:, None] + LOG_END_QUANTILES)
        ratios = both[:, None] / (ends - starts)
        ratios += left[:, None] / (b[:, None] - starts) + right[:, None] / (ends - a[:, None])
        expected: Floats = np.maximum(ratios.mean(1) + neither / (b - a), 0)
        return expected

    def proposals(self, count: int) -> Ints:
        """Spans, (N, 2), from the `count` likeliest starts and as many ends, peaks first.

        Vague edges spread a certain sound over many small marginals, so the best marginals
        would miss it.
        """
        if not self._separable:
            return self._posterior.log_marginals.top(16 * count).spans
        firsts = _peaks_first(self._posterior.starting, count)
        lasts = _peaks_first(self._posterior.ending, count)
        likeliest_ends = len(self._v) - running_argmax(self._v[::-1])[::-1][firsts]
        likeliest_starts = running_argmax(self._u)[lasts]
        starts = np.concatenate([firsts, firsts, likeliest_starts, self._median_start(lasts)])
        ends = np.concatenate([likeliest_ends, self._median_end(firsts), lasts + 1, lasts + 1])
        middles = (starts + ends - 1) // 2
        starts = np.concatenate([starts, self._median_start(middles)])
        ends = np.concatenate([ends, self._median_end(middles)])
        stride = len(self._u) + 1
        return np.column_stack(np.divmod(np.unique(starts * stride + ends), stride))

    def log_reach(self, start: int, end: int) -> tuple[float, float]:
        """How much likelier a span is to start by `start` than at it, and likewise to end."""
        return self._starts_to[start] - self._u[start], self._ends_from[end] - self._v[end - 1]

    @cached_property
    def _starts_to(self) -> Floats:
        """(L,): the log-sum of u over starts up to and at each frame."""
        return np.logaddexp.accumulate(self._u)

    @cached_property
    def _ends_from(self) -> Floats:
        """(L + 2,): the log-sum of v over ends from each on."""
        return _log_sums_from(np.concatenate([[-np.inf], self._v, [-np.inf]]))

    @cached_property
    def _second_sums(self) -> tuple[Floats, Floats, Floats]:
        starts_twice = np.logaddexp.accumulate(np.concatenate([[-np.inf], self._starts_to]))
        inside = np.exp(self._starts_to + self._ends_from[1:-1])
        return starts_twice, _log_sums_from(self._ends_from), np.concatenate([[0], inside.cumsum()])

    def _start_at(self, log_sums: Floats) -> Ints:
        return self._starts_to.searchsorted(log_sums)

    def _end_at(self, log_sums: Floats) -> Ints:
        return (-self._ends_from).searchsorted(-log_sums, "right") - 1

    def _median_start(self, frames: Ints) -> Ints:
        """Of the span that holds each frame, if one does."""
        return self._start_at(self._starts_to[frames] + LOG_HALF)

    def _median_end(self, frames: Ints) -> Ints:
        return self._end_at(self._ends_from[frames + 1] + LOG_HALF)

    def _summed(self, spans: Ints, worth: Callable[[Floats], Floats | np.ndarray]) -> Floats:
        longest, length = self._posterior.potentials.longest, len(self._u)
        sums = np.zeros(len(spans))
        for index, (a, b) in enumerate(spans.tolist()):
            starts = np.arange(max(a - longest + 1, 0), b)[:, None]
            starts, ends = np.broadcast_arrays(starts, starts + np.arange(1, longest + 1))
            others = np.column_stack([starts[ends <= length], ends[ends <= length]])
            sums[index] = worth(iou(spans[[index]], others)[0]) @ self._posterior.marginal(
                *others.T
            )
        return sums


def _log_sums_from(logs: Floats) -> Floats:
    return np.logaddexp.accumulate(logs[::-1])[::-1]


def _peaks_first(chances: Floats, count: int) -> Ints:
    """The frames of the `count` highest local maxima, made up with the likeliest others."""
    padded = np.concatenate([[-1], chances, [-1]])
    slopes = (chances <= padded[:-2]) | (chances < padded[2:])
    return np.lexsort((-chances, slopes))[:count]
