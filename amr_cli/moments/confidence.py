"""The chance that a span is a real hit: a logistic function of a few cues."""

import numpy as np
from pydantic import Field

from amr_cli.crf.spans import Ranked
from amr_cli.moments.evidence import Evidence
from amr_cli.support.arrays import Bools, Floats, logit, sigmoid, span_means
from amr_cli.support.settings import Settings

CUES = 6
LENGTH_CUE, PEAK_CUE = 3, 5
RIDGE = 3.0
NEWTON_STEPS = 30
# Above the four in five that we aim at, since validation's recordings are shorter than people's.
LEAST_SILENCE = 0.85


def cues(evidence: Evidence, ranked: Ranked) -> Floats:
    """(N, CUES): the odds of a hit and of presence, mean alignment, length, 1, peak alignment."""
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
        ]
    )


class Calibration(Settings):
    """Unfitted, it passes the model's own chance of a hit through."""

    weights: tuple[float, ...] = Field((1, 0, 0, 0, 0), min_length=5, max_length=CUES)
    """Of the first so many cues."""
    min_confidence: float = Field(0.2, ge=0, le=1)
    describe_confidence: float = Field(0.7, ge=0, le=1)
    """The threshold for asking about every known sound at once."""
    floor: float | None = None
    """No span reaches `min_confidence` without a frame whose alignment is above this."""
    longest: float | None = None
    """The log of a length in frames, past which a span gains no more by being long."""

    def confidence(self, span_cues: Floats) -> Floats:
        if self.longest is not None:
            span_cues = capped(span_cues, self.longest)
        chances = sigmoid(span_cues[:, : len(self.weights)] @ np.array(self.weights))
        if self.floor is None:
            return chances
        # Clean edges alone must not vouch for a sound that was never heard.
        shortfall = np.minimum(span_cues[:, PEAK_CUE] - self.floor, 0)
        ceiling = np.where(shortfall < 0, 0.99 * self.min_confidence * np.exp(shortfall), 1)
        return np.minimum(chances, ceiling)


def capped(span_cues: Floats, longest: float) -> Floats:
    return np.minimum(span_cues, np.where(np.arange(CUES) == LENGTH_CUE, longest, np.inf))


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
