"""The chance that a span is a real hit: that it holds the sound, and that its edges are right.

Each is a logistic function of a few cues.
"""

import numpy as np
from pydantic import Field, PositiveFloat

from amr_cli.crf.overlap import HIT_IOU
from amr_cli.crf.spans import Ranked
from amr_cli.moments.evidence import Evidence
from amr_cli.support.arrays import Bools, Floats, logit, sigmoid, span_means
from amr_cli.support.settings import Settings

CUES = 7
LENGTH_CUE, ALIGNMENT_CUES = 3, (2, 5)
RECOGNITION_CUES = slice(4, CUES)
ROUNDING = 1e-3  # Confidences are rounded before they meet a threshold.
RIDGE = 3.0
NEWTON_STEPS = 30
LEAST_SPANS = 300
# Above the four in five that we aim at, since validation's recordings are shorter than people's.
LEAST_SILENCE = 0.85


def cues(evidence: Evidence, ranked: Ranked, sentence: bool = False) -> Floats:
    """(N, CUES)

    The odds of a hit and of presence, mean alignment, length, 1, peak alignment, and `sentence`.
    """
    starts = np.clip(ranked.spans[:, 0].round(), 0, len(evidence.alignment) - 1)
    ends = np.maximum(ranked.spans[:, 1].round(), starts + 1)
    spans = np.column_stack([starts, ends]).astype(np.int64)
    if evidence.potentials is None:
        hit_chances = ranked.scores
    else:
        hit_chances = evidence.overlaps.hit_chance(spans)
    return np.column_stack(
        [
            logit(hit_chances),
            logit(span_means(evidence.presence, spans)),
            span_means(evidence.alignment, spans),
            np.log(ends - starts),
            np.ones(len(spans)),
            [evidence.alignment[start:end].max() for start, end in spans.tolist()],
            np.full(len(spans), sentence),
        ]
    )


class Calibration(Settings):
    """Unfitted, it passes the model's own chance of a hit through."""

    weights: tuple[float, ...] = Field((1, 0, 0, 0, 0), min_length=5, max_length=CUES)
    """Of the first so many cues."""
    min_confidence: float = Field(0.2, ge=0, le=1)
    describe_confidence: float = Field(0.7, ge=0, le=1)
    """The threshold for asking about every known sound at once."""
    recognition: tuple[float, PositiveFloat, float] | None = None
    """Weights of the last three cues, for the chance that a span holds any of the sound.

    `weights` then give the chance of a hit if it does. Clean edges cannot vouch for a sound that
    was never heard.
    """
    longest: float | None = None
    """The log of a length in frames, past which a span gains no more by being long."""

    def confidence(self, span_cues: Floats) -> Floats:
        span_cues = _capped(span_cues, self.longest)
        chances = sigmoid(span_cues[:, : len(self.weights)] @ np.array(self.weights))
        if self.recognition is None:
            return chances
        return chances * sigmoid(span_cues[:, RECOGNITION_CUES] @ np.array(self.recognition))

    def floor(self, confidence: float, sentence: bool) -> float | None:
        """The alignment that some frame of a span must reach, for it to have that confidence."""
        if self.recognition is None or confidence <= ROUNDING:
            return None
        constant, slope, of_sentences = self.recognition
        return float(logit(confidence - ROUNDING) - constant - of_sentences * sentence) / slope


def _capped(span_cues: Floats, longest: float | None) -> Floats:
    if longest is None:
        return span_cues
    return np.minimum(span_cues, np.where(np.arange(CUES) == LENGTH_CUE, longest, np.inf))


def fit_calibration(span_cues: Floats, ious: Floats, recognise: bool) -> Calibration:
    """From each span's best IoU with a reference. To `recognise`, some sounds must be absent."""
    hits = ious >= HIT_IOU
    recognition = _fit_recognition(span_cues, ious > 0) if recognise else None
    # Validation says nothing of spans that are much longer than its own.
    longest = round(float(np.quantile(span_cues[hits, LENGTH_CUE], 0.9)), 2) if hits.any() else None
    span_cues = _capped(span_cues, longest)
    if recognition:
        span_cues, hits = span_cues[ious > 0], hits[ious > 0]
        span_cues[:, ALIGNMENT_CUES] = 0
    weights = fit_weights(span_cues, hits)
    return Calibration(weights=weights, recognition=recognition, longest=longest)


def _fit_recognition(span_cues: Floats, heard: Bools) -> tuple[float, float, float] | None:
    """If there are enough spans of both kinds, and a higher peak tells them apart."""
    if min(heard.sum(), (~heard).sum()) < LEAST_SPANS:
        return None
    constant, slope, of_sentences = fit_weights(span_cues[:, RECOGNITION_CUES], heard)
    return (constant, slope, of_sentences) if slope > 0 else None


def fit_weights(span_cues: Floats, hits: Bools) -> tuple[float, ...]:
    """Logistic regression, drawn towards the unfitted weights so that few spans do no harm."""
    prior = np.eye(span_cues.shape[1])[0]
    weights = np.zeros_like(prior)
    for _ in range(NEWTON_STEPS):
        chances = sigmoid(span_cues @ weights)
        gradient = span_cues.T @ (chances - hits) + RIDGE * (weights - prior)
        curvature = (span_cues.T * chances * (1 - chances)) @ span_cues + RIDGE * np.eye(len(prior))
        weights -= np.linalg.solve(curvature, gradient)
    return tuple(weights.round(4).tolist())


def fit_threshold(present: Floats, absent: Floats, silence: float = LEAST_SILENCE) -> float:
    """Of the confidences that silence enough absent sounds, the one that errs least either way."""
    options = np.arange(1, 200) / 200
    answered, silent = (present >= options[:, None]).mean(1), (absent < options[:, None]).mean(1)
    enough = silent >= min(silence, silent.max())
    worse = np.where(enough, np.minimum(answered, silent), -1)
    best = options[worse == worse.max()]
    return float(best[len(best) // 2])
