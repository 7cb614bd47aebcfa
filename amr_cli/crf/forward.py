"""The forward pass, for sums (np.logaddexp) and for maxima (np.maximum)."""

from typing import NamedTuple

import numpy as np

from amr_cli.crf.potentials import Potentials
from amr_cli.support.arrays import Floats

SHORT = 64  # Up to here, fewer array operations matter more than less work.


class Prefixes(NamedTuple):
    """Log-weights of the segmentations of [0, t), each (L + 1,)."""

    after_background: Floats
    """Those that end in a background frame, and the empty one."""
    after_span: Floats
    """Those that end in a span."""
    total: Floats
    """All of them: the paper's alpha."""
    ready: Floats
    """Those that a span may follow."""


def forward(potentials: Potentials, plus: np.ufunc) -> Prefixes:
    """O(L) for a separable model, and O(L * max_span) for any other."""
    after_background, after_span = (_scan if potentials.separable else _recur)(potentials, plus)
    total = plus(after_background, after_span)
    ready = total if potentials.touching else after_background
    return Prefixes(after_background, after_span, total, ready)


def _scan(potentials: Potentials, plus: np.ufunc) -> tuple[Floats, Floats]:
    """Two states, outside a span and inside one, so each frame is a 2x2 matrix."""
    onset, offset, background = potentials.onset, potentials.offset, potentials.background
    close = np.concatenate([[0.0], offset[:-1]])
    stay = plus(0.0, close + onset) if potentials.touching else np.zeros_like(onset)
    steps = np.array([[background, onset], [close + background, stay]])
    outside, inside = _running_products(steps, plus)[0]
    return np.concatenate([[0.0], outside]), np.concatenate([[-np.inf], inside + offset])


def _running_products(steps: Floats, plus: np.ufunc) -> Floats:
    """(2, 2, L) -> (2, 2, L), in O(L) work and O(log L) array operations."""

    def product(left: Floats, right: Floats) -> Floats:
        combined: Floats = plus(left[:, :1] + right[:1], left[:, 1:] + right[1:])
        return combined

    length = steps.shape[-1]
    if length <= SHORT:
        products = steps.copy()
        for doubling in range((length - 1).bit_length()):
            shift = 2**doubling
            products[..., shift:] = product(products[..., :-shift], products[..., shift:])
        return products
    pairs = _running_products(product(steps[..., :-1:2], steps[..., 1::2]), plus)
    products = steps.copy()
    products[..., 1::2] = pairs
    products[..., 2::2] = product(pairs[..., : (length - 1) // 2], steps[..., 2::2])
    return products


def _recur(potentials: Potentials, plus: np.ufunc) -> tuple[Floats, Floats]:
    """The paper's recursion, over every allowed start of a span."""
    after_background, after_span, ready = np.full((3, len(potentials) + 1), -np.inf)
    after_background[0] = ready[0] = total = 0.0
    for end in range(1, len(potentials) + 1):
        starts = np.arange(max(end - potentials.longest, 0), end)
        after_span[end] = plus.reduce(ready[starts] + potentials.psi(starts, np.array(end)))
        after_background[end] = total + potentials.background[end - 1]
        total = plus(after_background[end], after_span[end])
        ready[end] = total if potentials.touching else after_background[end]
    return after_background, after_span
