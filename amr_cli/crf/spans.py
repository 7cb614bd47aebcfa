"""The best of all L(L+1)/2 spans, found without listing them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from amr_cli.crf.potentials import Potentials
from amr_cli.support.arrays import Floats, Ints

FIRST_POOL = 256


class Ranked(NamedTuple):
    spans: Ints
    """(N, 2), half-open, best first."""
    scores: Floats
    """(N,)"""

    @classmethod
    def sorting(cls, spans: Ints, scores: Floats) -> "Ranked":
        """Ties go to the earlier span, so that the order is the same on every run."""
        order = np.lexsort((spans[:, 1], spans[:, 0], -scores))
        return cls(spans[order], scores[order])

    def first(self, count: int | None) -> "Ranked":
        return Ranked(self.spans[:count], self.scores[:count])


@dataclass(frozen=True)
class SpanScores:
    """score(s, e) = before[s] + psi(s, e) + after[e], where both ends are (L + 1,)."""

    potentials: Potentials
    before: Floats
    after: Floats

    def at(self, starts: Ints, ends: Ints) -> Floats:
        return self.before[starts] + self.potentials.psi(starts, ends) + self.after[ends]

    def edges(self) -> tuple[Floats, Floats]:
        """u and v, each (L,). In a separable model, score(s, e) = u[s] + v[e - 1]."""
        return self.before[:-1] + self.potentials.onset, self.potentials.offset + self.after[1:]

    def by_length(self) -> Iterator[tuple[Ints, Ints]]:
        """The starts and ends of all allowed spans, a length at a time."""
        for length in range(1, self.potentials.longest + 1):
            starts = np.arange(len(self.potentials) - length + 1)
            yield starts, starts + length

    def top(self, count: int) -> Ranked:
        """The exact `count` best spans."""
        if self.potentials.separable:
            return self._top_separable(count)
        best = Ranked(np.empty((0, 2), dtype=np.int64), np.empty(0))
        for starts, ends in self.by_length():
            scores = self.at(starts, ends)
            better = scores > (best.scores[-1] if len(best.scores) == count else -np.inf)
            if better.any():
                spans = np.concatenate([best.spans, np.column_stack([starts, ends])[better]])
                best = Ranked.sorting(spans, np.append(best.scores, scores[better])).first(count)
        return best

    def _top_separable(self, count: int) -> Ranked:
        """With score = u[s] + v[t], where t is the last frame, best-first by halving.

        A candidate is a pair of intervals, of starts and of last frames. Its best score is known
        exactly, and no two candidates share a span. So the `count` best spans lie in the `count`
        best candidates, at every level from the whole timeline down to single frames.
        """
        levels = _pyramid(*self.edges())
        firsts: Ints = np.zeros(1, dtype=np.int64)
        lasts = firsts
        for opening, closing, within in reversed(levels):
            firsts = (2 * firsts[:, None] + np.array([0, 0, 1, 1])).ravel()
            lasts = (2 * lasts[:, None] + np.array([0, 1, 0, 1])).ravel()
            scores = np.where(firsts == lasts, within[firsts], opening[firsts] + closing[lasts])
            possible = np.flatnonzero((firsts <= lasts) & (scores > -np.inf))
            best = possible[np.argsort(-scores[possible], kind="stable")[:count]]
            firsts, lasts, scores = firsts[best], lasts[best], scores[best]
        return Ranked.sorting(np.column_stack([firsts, lasts + 1]), scores)


def _pyramid(opening: Floats, closing: Floats) -> list[Floats]:
    """For blocks of 1, 2, 4... frames, (3, blocks): the best u, v and whole span in each."""
    level = np.stack([opening, closing, opening + closing])
    levels: list[Floats] = []
    while not levels or level.shape[1] > 1:
        if level.shape[1] % 2:
            level = np.hstack([level, np.full((3, 1), -np.inf)])
        levels.append(level)
        left, right = level[:, ::2], level[:, 1::2]
        level = np.maximum(left, right)
        level[2] = np.maximum(level[2], left[0] + right[1])
    return levels


def suppress(ranked: Ranked, threshold: float, count: int | None = None) -> Ranked:
    """Greedy NMS: drop each span whose IoU with a better, kept one is above `threshold`."""
    starts, ends = ranked.spans.T
    # IoU > t where (1 + t) * overlap > t * (one length + the other).
    allowances = threshold / (1 + threshold) * (ends - starts) + 1e-9
    alive, best = np.ones(len(starts), dtype=bool), 0
    kept: list[int] = []
    while len(alive) and alive[best] and len(kept) != count:
        kept.append(best)
        overlaps = np.minimum(ends, ends[best]) - np.maximum(starts, starts[best])
        alive &= overlaps <= allowances + allowances[best]
        alive[best] = False
        best = int(alive.argmax())
    return Ranked(ranked.spans[kept], ranked.scores[kept])


def suppress_and_discount(spans: Ints, scores: Floats, threshold: float, count: int) -> Ranked:
    """Greedy NMS in which a kept span also takes from its neighbours the score that it explains.

    Otherwise half of a certain sound would outrank a second, less certain one.
    """
    starts, ends = spans.T.astype(np.float64)
    kept: dict[int, float] = {}
    while len(kept) < count and scores[best := int(scores.argmax())] > -np.inf:
        kept[best] = max(scores[best], 0.0)
        shared = np.maximum(np.minimum(ends, ends[best]) - np.maximum(starts, starts[best]), 0)
        ious = shared / (np.maximum(ends, ends[best]) - np.minimum(starts, starts[best]))
        scores = scores - kept[best] * ious
        scores[ious > threshold] = scores[best] = -np.inf
    return Ranked(spans[list(kept)], np.array(list(kept.values())))


def top_distinct(
    scores: SpanScores, count: int, threshold: float, pool: int | None = None
) -> Ranked:
    """`count` spans after NMS over the top `pool`. With no `pool`, it grows until they survive."""
    size = pool or max(FIRST_POOL, 16 * count)
    while True:
        candidates = scores.top(size)
        kept = suppress(candidates, threshold, count)
        if pool or len(kept.scores) == count or len(candidates.scores) < size:
            return kept
        size *= 4
