"""All the figures for one set of predictions, as plain data."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from amr_cli.datasets.annotations import Annotation
from amr_cli.evaluation import metrics
from amr_cli.evaluation.predictions import Prediction
from amr_cli.support.arrays import Floats
from amr_cli.support.timeline import Span

Report = dict[str, Any]
Pair = tuple[Annotation, Prediction]

LENGTHS = {"up to 3 s": (-1, 3), "3 to 10 s": (3, 10), "over 10 s": (10, math.inf)}
MOST_MOMENTS = 5
HIT_IOU = 0.5


def report(
    annotations: Sequence[Annotation],
    predictions: Sequence[Prediction],
    min_confidence: float | None = None,
) -> Report:
    """Retrieval is scored on the queries that have reference spans, and presence on all."""
    pairs = list(zip(annotations, predictions, strict=True))
    present = [pair for pair in pairs if pair[0].spans]
    figures: Report = {"queries": 0}
    if present:
        values = per_query(present)
        figures = _with_intervals(values, present) | {
            "by_length": _by_length(present),
            "by_count": _grouped(values, [_count_name(item) for item, _ in present]),
        }
        if all(item.sounds for item, _ in present):
            names = [_sound_name(item) for item, _ in present]
            figures["by_sound"] = _grouped(values, names)
    if len(present) < len(pairs):
        figures["presence"] = _presence(pairs, min_confidence)
    return figures


def difference(
    annotations: Sequence[Annotation], ours: Sequence[Prediction], theirs: Sequence[Prediction]
) -> Report:
    """Ours less theirs. The intervals are paired: each draw takes the same recordings for both."""
    own, other = (
        [pair for pair in zip(annotations, side, strict=True) if pair[0].spans]
        for side in (ours, theirs)
    )
    return _with_intervals(per_query(own) - per_query(other), own)


def per_query(pairs: Sequence[Pair]) -> Floats:
    """(queries, len(HEADLINE))"""
    return np.array([metrics.headline(p.spans, p.scores, item.spans or ()) for item, p in pairs])


def best_ious(spans: Sequence[Span], annotation: Annotation) -> Floats:
    best: Floats = metrics.overlaps(spans, annotation.spans or ()).max(1, initial=0)
    return best


def mean_posterior(posteriors: Sequence[Mapping[str, float]]) -> Report:
    return {name: round(float(np.mean([p[name] for p in posteriors])), 4) for name in posteriors[0]}


def _means(values: Floats) -> Report:
    means = (round(mean, 2) for mean in values.mean(0).tolist())
    return {**dict(zip(metrics.HEADLINE, means, strict=True)), "queries": len(values)}


def _with_intervals(values: Floats, pairs: Sequence[Pair]) -> Report:
    intervals = metrics.bootstrap_interval(values, [item.vid for item, _ in pairs]).round(2)
    return _means(values) | {
        "intervals": dict(zip(metrics.HEADLINE, intervals.tolist(), strict=True))
    }


def _grouped(values: Floats, names: Sequence[str]) -> Report:
    members = defaultdict(list)
    for index, name in enumerate(names):
        members[name].append(index)
    return {name: _means(values[members[name]]) for name in sorted(members)}


def _sound_name(annotation: Annotation) -> str:
    if annotation.sentence:
        return "sentences"
    return annotation.sounds[0] if len(annotation.sounds) == 1 else "two at once"


def _count_name(annotation: Annotation) -> str:
    count = len(annotation.spans or ())
    return str(count) if count < MOST_MOMENTS else f"{MOST_MOMENTS}+"


def _by_length(pairs: Sequence[Pair]) -> Report:
    """Each band keeps only its own references, and the queries that have one."""
    bands = {}
    for name, (low, high) in LENGTHS.items():
        values = [
            metrics.headline(prediction.spans, prediction.scores, references)
            for item, prediction in pairs
            if (
                references := [(s, e) for s, e in item.spans or () if low < round(e - s, 6) <= high]
            )
        ]
        if values:
            bands[name] = _means(np.array(values))
    return bands


def _presence(pairs: Sequence[Pair], min_confidence: float | None) -> Report:
    """Judged by each query's most confident span; by its best score in a file that has none."""
    is_present = np.array([bool(item.spans) for item, _ in pairs])
    calibrated = all(prediction.confidences is not None for _, prediction in pairs)
    ratings = [np.array(p.confidences if calibrated else p.scores) for _, p in pairs]
    tops = np.array([rating.max(initial=-np.inf) for rating in ratings])
    figures: Report = {"absent_queries": int((~is_present).sum())}
    if is_present.any():
        figures["auc"] = round(metrics.area_under_roc(tops[is_present], tops[~is_present]), 3)
    if calibrated:
        found = [best_ious(prediction.spans, item) >= HIT_IOU for item, prediction in pairs]
        for name, count in (("calibration_error", 1), ("calibration_error_top_ten", 10)):
            confidences = np.concatenate([rating[:count] for rating in ratings])
            outcomes = np.concatenate([hit[:count] for hit in found])
            figures[name] = round(metrics.calibration_error(confidences, outcomes), 3)
    if calibrated and min_confidence is not None:
        answered = tops >= min_confidence
        figures["min_confidence"] = min_confidence
        figures["absent_silent"] = round(100 * float(1 - answered[~is_present].mean()), 2)
        if is_present.any():
            figures["present_answered"] = round(100 * float(answered[is_present].mean()), 2)
    return figures
