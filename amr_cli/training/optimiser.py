"""Muon for matrices, and AdamW for the rest.

Encoder features are strongly correlated, so a plain gradient is nearly all a few directions.
Muon makes each update orthogonal, which gives the others their share. torch's own Muon computes
in bfloat16, which most CPUs only emulate, and cannot take vectors.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

MOMENTUM = 0.9
# The quintic from Keller Jordan's description of Muon: it pushes singular values towards one.
LINEAR, CUBIC, QUINTIC = 3.4445, -4.775, 2.0315
ITERATIONS = 4
NARROWEST_MATRIX = 16


def orthogonalise(matrix: Tensor) -> Tensor:
    """Newton-Schulz, iterated on the small Gram matrix and applied once."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    gram, transform = matrix @ matrix.T, None
    for remaining in reversed(range(ITERATIONS)):
        step = torch.addmm(gram, gram, gram, beta=CUBIC, alpha=QUINTIC)
        step.diagonal().add_(LINEAR)
        transform = step if transform is None else step @ transform
        if remaining:
            gram = step @ gram @ step
    assert transform is not None
    return transform @ matrix


class Optimiser(torch.optim.AdamW):
    """Without a `muon_rate` it is plain AdamW. Only matrices decay."""

    def __init__(
        self, weights: Sequence[Tensor], rate: float, muon_rate: float, weight_decay: float
    ) -> None:
        def is_matrix(weight: Tensor) -> bool:
            return weight.ndim == 2 and min(weight.shape) >= NARROWEST_MATRIX

        matrices = {"params": list(filter(is_matrix, weights)), "peak": muon_rate or rate}
        others = {"params": [w for w in weights if not is_matrix(w)], "peak": rate}
        groups = [matrices, others | {"weight_decay": 0.0}]
        super().__init__(groups, betas=(0.9, 0.98), weight_decay=weight_decay)
        self._muon = bool(muon_rate)

    def scale_rates(self, factor: float) -> None:
        for group in self.param_groups:
            group["lr"] = group["peak"] * factor

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> None:  # type: ignore[override]
        group = self.param_groups[0]
        for weight in group["params"] if self._muon else ():
            if weight.grad is not None:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                self.state[weight].setdefault("step", torch.zeros(()))  # AdamW loads none without.
                update = weight.grad.lerp(momentum.lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM)
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(orthogonalise(update), alpha=group["lr"])
                weight.grad = None  # So that AdamW passes over it.
        super().step(closure)
