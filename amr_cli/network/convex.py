"""Fitting the small convex parts of a network outright, before training starts."""

from collections.abc import Callable

import torch
from torch import Tensor

ITERATIONS = 60


@torch.enable_grad()
def minimise(loss: Callable[..., Tensor], *starts: Tensor) -> list[Tensor]:
    """The arguments at which `loss` is least, searched from `starts`."""
    unknowns = [start.clone().requires_grad_() for start in starts]
    optimiser = torch.optim.LBFGS(unknowns, max_iter=ITERATIONS, line_search_fn="strong_wolfe")

    def evaluate() -> Tensor:
        optimiser.zero_grad()
        value = loss(*unknowns)
        torch.autograd.backward(value)
        return value.detach()

    optimiser.step(evaluate)
    return [unknown.detach() for unknown in unknowns]
