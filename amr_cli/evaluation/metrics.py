"""The measures themselves, on plain arrays."""

from collections.abc import Sequence

import numpy as np

from amr_cli.support.arrays import Bools, Floats, iou
from amr_cli.support.timeline import Span

THRESHOLDS = np.arange(50, 100, 5) / 100
SCORED_SPANS = 10
CALIBRATION_BINS = 10
HEADLINE = ("R1@0.5", "R1@0.7", "mAP", "mAP@0.5", "mAP@0.75")


def overlaps(spans: Sequence[Span], references: Sequence[Span]) -> Floats:
    """(spans, references) IoU; either may be empty."""
    return iou(np.array(spans, float).reshape(-1, 2), np.array(references, float).reshape(-1, 2))


def recall_at_one(spans: Sequence[Span], references: Sequence[Span]) -> Bools:
    """For each threshold: does the first span meet a reference?"""
    hits: Bools = overlaps(spans[:1], references).max(initial=0) >= THRESHOLDS
    return hits


def average_precision(
    spans: Sequence[Span], scores: Sequence[float], references: Sequence[Span]
) -> Floats:
    """For each threshold: the all-point interpolated AP of the first ten spans."""
    order = np.argsort(-np.array(scores[:SCORED_SPANS], float), kind="stable")
    table = overlaps(spans, references)[order]
    unused = np.ones((len(THRESHOLDS), len(references)), dtype=bool)
    hits = np.zeros((len(THRESHOLDS), len(table)), dtype=bool)
    for rank, row in enumerate(table):
        open_rows = np.where(unused, row, -1)
        # Between equal references the official scorer takes the later.
        best = len(references) - 1 - open_rows[:, ::-1].argmax(1)
        hits[:, rank] = open_rows.max(1) >= THRESHOLDS
        unused[hits[:, rank], best[hits[:, rank]]] = False
    precision = hits.cumsum(1) / np.arange(1, len(table) + 1)
    envelope = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
    precisions: Floats = (envelope * hits).sum(1) / len(references)
    return precisions


def headline(spans: Sequence[Span], scores: Sequence[float], references: Sequence[Span]) -> Floats:
    """One query's share of each measure in `HEADLINE`, in percent."""
    recall = dict(zip(THRESHOLDS.tolist(), recall_at_one(spans, references), strict=True))
    precisions = average_precision(spans, scores, references)
    precision = dict(zip(THRESHOLDS.tolist(), precisions, strict=True))
    values = [recall[0.5], recall[0.7], precisions.mean(), precision[0.5], precision[0.75]]
    return 100 * np.array(values, dtype=np.float64)


def area_under_roc(positives: Floats, negatives: Floats) -> float:
    """The chance that a positive outscores a negative; ties count half."""
    ordered = np.sort(negatives)
    beaten = np.searchsorted(ordered, positives, "left") + np.searchsorted(
        ordered, positives, "right"
    )
    return float(beaten.mean() / 2 / len(negatives))


def calibration_error(confidences: Floats, hits: Bools) -> float:
    """The mean gap between confidence and hit rate, over bins of equal width."""
    bins = np.minimum((confidences * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, confidences - hits)).sum() / max(len(hits), 1))


def bootstrap_interval(values: Floats, groups: Sequence[str], draws: int = 2000) -> Floats:
    """The 95% interval of each column's mean: (N, K) -> (K, 2).

    Whole recordings are drawn, because the queries of one succeed and fail together.
    """
    _, owners = np.unique(groups, return_inverse=True)
    sizes = np.bincount(owners)
    sums = np.column_stack([np.bincount(owners, column) for column in values.T])
    counts = np.random.default_rng(0).multinomial(len(sizes), [1 / len(sizes)] * len(sizes), draws)
    return np.percentile(counts @ sums / (counts @ sizes)[:, None], [2.5, 97.5], axis=0).T


def ranking_precision(scores: Floats, truths: Bools) -> float:
    """The average precision of a ranking: the mean of the precision at each true item."""
    hits = truths[np.argsort(-scores, kind="stable")]
    return float((hits.cumsum() / np.arange(1, len(hits) + 1))[hits].mean())
