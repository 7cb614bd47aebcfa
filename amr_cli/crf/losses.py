"""The paper's two objectives: likelihood, and IoU risk."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from amr_cli.crf.batched import BatchPotentials, forward
from amr_cli.support.arrays import Ints

NEGLIGIBLE_LOG = -60.0  # Below this, exp gives denormal numbers, on which processors crawl.


class BatchPosterior:
    """References are one (N, 2) array an item: in order and not overlapping, perhaps empty."""

    def __init__(self, potentials: BatchPotentials) -> None:
        self.potentials = potentials.sealed()
        self._ready, self._after_span, total = self._pass(self.potentials)
        self.log_z = total[:, -1]

    def log_marginals(self) -> Tensor:
        """(B, L, L), where [b, s, t] is log P(s, t + 1)."""
        potentials = self.potentials
        frames = torch.arange(potentials.mask.shape[1], device=potentials.mask.device)
        opening = self._ready[:, :-1] + potentials.onset
        closing = potentials.offset + self._rest[:, 1:]
        interior = potentials.interior(frames[None, :, None], frames[None, None] + 1)
        return opening[:, :, None] + closing[:, None] + interior

    def nll(self, references: Sequence[Ints]) -> Tensor:
        """(B,): the negative log-likelihood of the references, for each unpadded frame."""
        potentials = self.potentials
        legal = [_legal(spans, potentials.touching, potentials.longest) for spans in references]
        padded = np.tile([0, 1], (len(legal), max(1, *map(len, legal)), 1))
        real = np.zeros(padded.shape[:2], dtype=bool)
        outside = np.ones(potentials.mask.shape, dtype=bool)
        for item, spans in enumerate(legal):
            for number, (start, end) in enumerate(spans):
                padded[item, number], real[item, number] = (start, end), True
                outside[item, start:end] = False
        edges, is_real, is_outside = (
            torch.as_tensor(array, device=self.log_z.device) for array in (padded, real, outside)
        )
        psi = potentials.psi(edges[..., :1], edges[..., 1:])[..., 0]
        score = psi.where(is_real, 0).sum(1) + potentials.background.where(is_outside, 0).sum(1)
        return (self.log_z - score) / potentials.mask.sum(1)

    def risk(self, references: Sequence[Ints]) -> Tensor:
        """(B,): 1 - sum(P * best IoU) / sum(P), and 0 without references. O(L^2)."""
        log_expected_count = (self._after_span + self._rest).logsumexp(1)
        log_shares = self.log_marginals() - log_expected_count[:, None, None]
        shares = log_shares.clamp(min=NEGLIGIBLE_LOG).exp()
        risk = 1 - (shares * _best_iou(references, shares)).sum((1, 2))
        return risk * risk.new_tensor([len(spans) > 0 for spans in references])

    @cached_property
    def _rest(self) -> Tensor:
        """(B, L + 1): the weight of all that may follow a span which ends at t, less log Z."""
        return self._pass(self.potentials.reversed())[0].flip(1) - self.log_z[:, None]

    @staticmethod
    def _pass(potentials: BatchPotentials) -> tuple[Tensor, Tensor, Tensor]:
        after_background, after_span = forward(potentials)
        total = torch.logaddexp(after_background, after_span)
        return (total if potentials.touching else after_background), after_span, total


def _legal(spans: Ints, touching: bool, longest: int) -> list[tuple[int, int]]:
    """The nearest segmentation that the model allows; any other has no likelihood at all."""
    joined: list[tuple[int, int]] = []
    for start, end in spans.tolist():
        if joined and not touching and joined[-1][1] == start:
            start = joined.pop()[0]
        joined.append((start, end))
    stride = longest if touching else longest + 1
    return [(s, min(s + longest, end)) for start, end in joined for s in range(start, end, stride)]


def _best_iou(references: Sequence[Ints], like: Tensor) -> Tensor:
    """(B, L, L), where [b, s, t] is the best IoU of [s, t + 1) with a reference."""
    best = torch.zeros_like(like)
    edges = torch.arange(like.shape[1] + 1, dtype=like.dtype, device=like.device)
    for table, spans in zip(best, references, strict=True):
        for start, end in spans.tolist():
            # Only spans that start before its end, and end after its start, meet a reference.
            starts, ends, block = edges[:end, None], edges[start + 1 :], table[:end, start:]
            overlap = ends.clamp(max=end) - starts.clamp(min=start)
            hull = ends.clamp(min=end) - starts.clamp(max=start)
            torch.maximum(block, overlap / hull, out=block)
    return best
