"""The chance that a span is a real hit, as logistic functions of a few cues.

A span's cues are, in order: the log-odds of a hit by the CRF, the log-odds of its mean presence,
its mean alignment, the log of its length in frames, a constant 1, its peak alignment, and whether
the query is a sentence.
"""

import numpy as np
from pydantic import Field, PositiveFloat

from amr_cli.support.arrays import Floats, logit, sigmoid
from amr_cli.support.settings import Settings

CUES = 7
LENGTH_CUE, ALIGNMENT_CUES = 3, (2, 5)
RECOGNITION_CUES = slice(4, CUES)
ROUNDING = 1e-3  # Confidences are rounded before they meet a threshold.


class Calibration(Settings):
    """With its defaults, the confidence is the model's own chance of a hit."""

    weights: tuple[float, ...] = Field((1, 0, 0, 0, 0), min_length=5, max_length=CUES)
    """One for each of the first five or more cues."""
    min_confidence: float = Field(0.2, ge=0, le=1)
    describe_confidence: float = Field(0.7, ge=0, le=1)
    """The threshold for asking about every known sound at once."""
    recognition: tuple[float, PositiveFloat, float] | None = None
    """Weights of the last three cues, which give P(the sound is present in the span).

    The confidence is multiplied by it, so that sharp boundaries alone cannot give a high one.
    """
    longest: float | None = None
    """The log of a length in frames, past which a span gains no more by being long."""

    def confidence(self, cues: Floats, answerable: bool = True) -> Floats:
        """(N, CUES) -> (N,). A query that is not answerable has a prior under the threshold."""
        cues, prior = (
            with_capped_length(cues, self.longest),
            1 if answerable else self.min_confidence / 2,
        )
        chances = prior * sigmoid(cues[:, : len(self.weights)] @ np.array(self.weights))
        if self.recognition is None:
            return chances
        return chances * sigmoid(cues[:, RECOGNITION_CUES] @ np.array(self.recognition))

    def floor(self, confidence: float, sentence: bool) -> float | None:
        """The alignment that some frame of a span must reach, for it to have that confidence."""
        if self.recognition is None or confidence <= ROUNDING:
            return None
        constant, slope, of_sentences = self.recognition
        return float(logit(confidence - ROUNDING) - constant - of_sentences * sentence) / slope


OF_CALLS = Calibration(weights=(0, 0, 0, 0, 9), recognition=(0, 1, 0), min_confidence=0.5)
"""A call's confidence is the chance that its match gives, whatever the model."""


def with_capped_length(cues: Floats, longest: float | None) -> Floats:
    if longest is None:
        return cues
    return np.minimum(cues, np.where(np.arange(CUES) == LENGTH_CUE, longest, np.inf))
