"""The scores of one query on one recording."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from amr_cli.support.arrays import Floats, Ints


@dataclass(frozen=True)
class Potentials:
    """Per-frame scores, each (L,) in float64."""

    onset: Floats
    offset: Floats
    background: Floats
    touching: bool = True
    """Whether [s, m), [m, e) is a segmentation."""
    max_span: int | None = None
    content: Floats | None = None
    """Its mean over a span is added to psi."""
    duration: Floats | None = None
    """(max_span,): duration[e - s - 1] is added to psi."""

    def __len__(self) -> int:
        return len(self.onset)

    @property
    def separable(self) -> bool:
        """Whether psi is a term of the start plus a term of the end, for every span."""
        return self.max_span is None and self.content is None and self.duration is None

    @property
    def longest(self) -> int:
        return min(self.max_span or len(self), len(self))

    def reversed(self) -> "Potentials":
        """The same model in reverse time, whose forward pass is this one's backward pass."""
        return replace(
            self,
            onset=self.offset[::-1],
            offset=self.onset[::-1],
            background=self.background[::-1],
            content=None if self.content is None else self.content[::-1],
        )

    def rows(self, rows: slice) -> "Potentials":
        """Of some frames alone, as copies."""
        content = None if self.content is None else self.content[rows]
        onset, offset = self.onset[rows].copy(), self.offset[rows].copy()
        return replace(
            self, onset=onset, offset=offset, background=self.background[rows], content=content
        )

    def psi(self, starts: Ints, ends: Ints) -> Floats:
        """The scores of spans, broadcast; minus infinity for empty and overlong ones."""
        lengths = ends - starts
        allowed = np.clip(lengths, 1, self.longest)
        scores = self.onset[starts] + self.offset[ends - 1]
        if self.content is not None:
            scores = scores + (self._content_sums[ends] - self._content_sums[starts]) / allowed
        if self.duration is not None:
            scores = scores + self.duration[allowed - 1]
        return np.where(lengths == allowed, scores, -np.inf)

    @cached_property
    def _content_sums(self) -> Floats:
        assert self.content is not None
        return np.concatenate([[0.0], np.cumsum(self.content)])
