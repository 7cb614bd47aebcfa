"""The forward pass in torch, for padded batches."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional

# Finite, because the gradient of logaddexp at two infinities is NaN.
IMPOSSIBLE = -1e9


@dataclass(frozen=True)
class BatchPotentials:
    """`Potentials` for a batch: per-frame scores are (B, L), and `mask` is False on padding."""

    onset: Tensor
    offset: Tensor
    background: Tensor
    mask: Tensor
    touching: bool = True
    max_span: int | None = None
    content: Tensor | None = None
    duration: Tensor | None = None

    @property
    def separable(self) -> bool:
        return self.max_span is None and self.content is None and self.duration is None

    @property
    def longest(self) -> int:
        return min(self.max_span or self.mask.shape[1], self.mask.shape[1])

    def sealed(self) -> "BatchPotentials":
        """With padding that can only be background, at no cost, so that it changes no sum."""
        return replace(
            self,
            onset=self.onset.where(self.mask, IMPOSSIBLE),
            offset=self.offset.where(self.mask, IMPOSSIBLE),
            background=self.background.where(self.mask, 0),
            content=None if self.content is None else self.content.where(self.mask, 0),
        )

    def reversed(self) -> "BatchPotentials":
        return replace(
            self,
            onset=self.offset.flip(1),
            offset=self.onset.flip(1),
            background=self.background.flip(1),
            mask=self.mask.flip(1),
            content=None if self.content is None else self.content.flip(1),
        )

    def interior(self, starts: Tensor, ends: Tensor) -> Tensor:
        """What psi adds to the scores of a span's two ends. Indices broadcast to (B, M, N)."""
        lengths = ends - starts
        allowed = lengths.clamp(1, self.longest)
        scores = torch.where(lengths == allowed, 0.0, IMPOSSIBLE).to(self.onset.dtype)
        if self.content is not None:
            sums = functional.pad(self.content.cumsum(1), (1, 0))
            scores = scores + (_at(sums, ends) - _at(sums, starts)) / allowed
        if self.duration is not None:
            scores = scores + self.duration[allowed - 1]
        return scores

    def psi(self, starts: Tensor, ends: Tensor) -> Tensor:
        return _at(self.onset, starts) + _at(self.offset, ends - 1) + self.interior(starts, ends)


def _at(values: Tensor, frames: Tensor) -> Tensor:
    """(B, L) read at (B or 1, M, N) -> (B, M, N)"""
    flat = frames.flatten(1).expand(len(values), -1)
    return values.gather(1, flat).view(len(values), *frames.shape[1:])


def forward(potentials: BatchPotentials) -> tuple[Tensor, Tensor]:
    """Log-weights of the prefixes that end in background, and in a span: each (B, L + 1)."""
    return (_scan if potentials.separable else _recur)(potentials)


def _scan(potentials: BatchPotentials) -> tuple[Tensor, Tensor]:
    onset, offset, background = potentials.onset, potentials.offset, potentials.background
    close, stay = functional.pad(offset[:, :-1], (1, 0)), torch.zeros_like(onset)
    if potentials.touching:
        stay = torch.logaddexp(stay, close + onset)
    steps = torch.stack([background, onset, close + background, stay]).unflatten(0, (2, 2))
    outside, inside = _running_products(steps)[0]
    after_span = functional.pad(inside + offset, (1, 0), value=IMPOSSIBLE)
    return functional.pad(outside, (1, 0)), after_span


def _running_products(steps: Tensor) -> Tensor:
    """(2, 2, B, L) -> (2, 2, B, L), in O(L) work and O(log L) depth."""

    def product(left: Tensor, right: Tensor) -> Tensor:
        return torch.logaddexp(left[:, :1] + right[:1], left[:, 1:] + right[1:])

    length = steps.shape[-1]
    if length == 1:
        return steps
    pairs = _running_products(product(steps[..., :-1:2], steps[..., 1::2]))
    products = steps.clone()
    products[..., 1::2] = pairs
    products[..., 2::2] = product(pairs[..., : (length - 1) // 2], steps[..., 2::2])
    return products


def _recur(potentials: BatchPotentials) -> tuple[Tensor, Tensor]:
    """The paper's O(L * max_span) recursion. Column d of the band is the span of d + 1 frames."""
    frames = torch.arange(potentials.mask.shape[1], device=potentials.mask.device)
    ends = frames[None, :, None] + 1
    band = potentials.psi((ends - 1 - frames[: potentials.longest]).clamp(min=0), ends)

    total = torch.zeros_like(potentials.onset[:, 0])
    after_background, after_span = [total], [total + IMPOSSIBLE]
    recent = functional.pad(total[:, None], (0, potentials.longest - 1), value=IMPOSSIBLE)
    for psi, background in zip(band.unbind(1), potentials.background.unbind(1), strict=True):
        after_span.append((recent + psi).logsumexp(1))
        after_background.append(total + background)
        total = torch.logaddexp(after_background[-1], after_span[-1])
        ready = total if potentials.touching else after_background[-1]
        recent = torch.cat([ready[:, None], recent[:, :-1]], dim=1)
    return torch.stack(after_background, dim=1), torch.stack(after_span, dim=1)
