"""Array types, and the arithmetic that several stages share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def sigmoid(logits: ArrayLike) -> Floats:
    return np.exp(-np.logaddexp(0.0, -np.asarray(logits, dtype=np.float64)))


def logit(chances: ArrayLike, margin: float = 1e-4) -> Floats:
    clipped = np.clip(np.asarray(chances, dtype=np.float64), margin, 1 - margin)
    return np.log(clipped) - np.log1p(-clipped)


def unit_rows(rows: Floats) -> Floats:
    lengths: Floats = np.linalg.norm(rows, axis=-1, keepdims=True)
    return rows / np.maximum(lengths, 1e-6)


def dot_rows(few: Floats, many: Floats) -> Floats:
    """(P, W), (N, W) -> (P, N). A matrix product would wake threads, which then spin."""
    products: Floats = np.vecdot(few[:, None], many)
    return products


def iou(first: Floats | Ints, second: Floats | Ints) -> Floats:
    """Intersection over union of all pairs of spans: (M, 2), (N, 2) -> (M, N)."""
    starts, ends = first[:, :1], first[:, 1:]
    overlap = np.maximum(np.minimum(ends, second[:, 1]) - np.maximum(starts, second[:, 0]), 0)
    union = (ends - starts) + (second[:, 1] - second[:, 0]) - overlap
    ratios: Floats = overlap / np.maximum(union, 1e-12)
    return ratios


def runs(active: Bools) -> Ints:
    """The stretches of True as half-open spans: (L,) -> (N, 2)."""
    return np.flatnonzero(np.diff(active, prepend=False, append=False)).reshape(-1, 2)


def span_means(values: Floats | Bools, spans: Ints) -> Floats:
    """The mean of per-frame values over each span: (L,), (N, 2) -> (N,)."""
    totals = np.concatenate([[0.0], np.cumsum(values, dtype=np.float64)])
    means: Floats = (totals[spans[:, 1]] - totals[spans[:, 0]]) / (spans[:, 1] - spans[:, 0])
    return means


def peaks(values: Floats, count: int) -> Floats:
    """Resampled to `count` steps, each the highest value in its stretch: (L,) -> (count,)."""
    return np.maximum.reduceat(values, np.arange(count) * len(values) // count)


def pad_batch(items: Sequence[Floats]) -> tuple[Floats, Bools]:
    """Arrays (n, width) -> one array (B, N, width), and a mask (B, N) that is False on padding."""
    lengths = np.array([len(item) for item in items])
    batch = np.zeros((len(items), lengths.max(), items[0].shape[1]), dtype=items[0].dtype)
    for row, item in zip(batch, items, strict=True):
        row[: len(item)] = item
    return batch, np.arange(lengths.max()) < lengths[:, None]


def running_argmax(values: Floats) -> Ints:
    """Where the highest value so far lies: (L,) -> (L,)."""
    records = values == np.maximum.accumulate(values)
    return np.maximum.accumulate(np.where(records, np.arange(len(values)), 0))


def windows_around(values: Floats, size: float) -> Floats:
    """(L,) -> (L, an odd number near `size`): the values around each one."""
    reach = int(size / 2 + 1e-6)
    return np.lib.stride_tricks.sliding_window_view(np.pad(values, reach, "edge"), 2 * reach + 1)


def without_dips(values: Floats, size: float) -> Floats:
    """(L,), with every dip of up to `size` values filled: a morphological closing."""
    closed: Floats = windows_around(windows_around(values, size).max(1), size).min(1)
    return closed
