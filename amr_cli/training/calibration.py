"""Fitting a model's confidence and thresholds to its answers on validation."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

from amr_cli.crf.overlap import HIT_IOU
from amr_cli.model.calibration import (
    ALIGNMENT_CUES,
    LENGTH_CUE,
    RECOGNITION_CUES,
    Calibration,
    with_capped_length,
)
from amr_cli.support.arrays import Bools, Floats, sigmoid

RIDGE = 3.0
LEAST_SPANS = 300
DESCRIBING_SILENCE = 0.998  # `amr describe` asks hundreds at once: under one false name a clip.


def calibrate(cues: Sequence[Floats], ious: Floats, present: Bools, silence: float) -> Calibration:
    """From each query's cues, each span's best IoU, and whether each query's sound is present.

    The threshold leaves at least the share `silence` of absent sounds unanswered.
    """
    calibration = fit_calibration(np.concatenate(cues), ious, recognise=not present.all())
    if present.all():
        return calibration
    tops = np.array([calibration.confidence(own).max(initial=0) for own in cues])
    usual, strict = (
        fit_threshold(tops[present], tops[~present], share)
        for share in (silence, max(silence, DESCRIBING_SILENCE))
    )
    return calibration.model_copy(update={"min_confidence": usual, "describe_confidence": strict})


def fit_calibration(cues: Floats, ious: Floats, recognise: bool) -> Calibration:
    """To `recognise`, some of the sounds that were asked for must be absent."""
    hits = ious >= HIT_IOU
    recognition = _fit_recognition(cues, ious > 0) if recognise else None
    # Validation says nothing of spans that are much longer than its own.
    longest = round(float(np.quantile(cues[hits, LENGTH_CUE], 0.9)), 2) if hits.any() else None
    cues = with_capped_length(cues, longest)
    if recognition:
        cues, hits = cues[ious > 0], hits[ious > 0]
        cues[:, ALIGNMENT_CUES] = 0
    return Calibration(weights=fit_weights(cues, hits), recognition=recognition, longest=longest)


def fit_weights(cues: Floats, hits: Bools) -> tuple[float, ...]:
    """Logistic regression, drawn towards the unfitted weights so that few spans do no harm."""
    prior = np.eye(cues.shape[1])[0]

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        logits, change = cues @ weights, weights - prior
        loss = (np.logaddexp(0, logits) - hits * logits).sum() + RIDGE * change @ change / 2
        return loss, cues.T @ (sigmoid(logits) - hits) + RIDGE * change

    return tuple(minimize(loss_and_gradient, prior, jac=True).x.round(4).tolist())


def fit_threshold(present: Floats, absent: Floats, silence: float) -> float:
    """Of the thresholds that silence enough absent sounds, the one that errs least either way."""
    options = np.arange(1, 200) / 200
    answered, silent = (present >= options[:, None]).mean(1), (absent < options[:, None]).mean(1)
    enough = silent >= min(silence, silent.max())
    worse = np.where(enough, np.minimum(answered, silent), -1)
    best = options[worse == worse.max()]
    return float(best[len(best) // 2])


def _fit_recognition(cues: Floats, heard: Bools) -> tuple[float, float, float] | None:
    """None unless there are enough spans of both kinds, and a higher peak tells them apart."""
    if min(heard.sum(), (~heard).sum()) < LEAST_SPANS:
        return None
    constant, slope, of_sentences = fit_weights(cues[:, RECOGNITION_CUES], heard)
    return (constant, slope, of_sentences) if slope > 0 else None
