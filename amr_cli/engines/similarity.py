"""Searching with encoders that already share a space, with no trained head."""

from collections.abc import Sequence

import numpy as np

from amr_cli.encoders.interface import TextEncoder
from amr_cli.moments.evidence import Evidence
from amr_cli.support.arrays import Floats

# Rivals for the query, broad enough that one of them fits nearly any audio.
RIVALS = (
    "silence",
    "background noise",
    "a person speaking",
    "music playing",
    "an animal calling",
    "a machine running",
    "traffic",
    "wind blowing",
    "water flowing",
    "something being hit",
    "objects being handled",
    "an electronic tone",
)
# A rival this close to the query is the query in other words, and would cancel it.
SYNONYM_COSINE = 0.7


class SimilarityHead:
    """A cosine alone is no probability: its level varies from frame to frame.

    The encoders were trained to choose among captions, so the log-odds of a frame are those of
    the query against fixed rivals, at the temperature that they learnt.
    """

    def __init__(self, text_encoder: TextEncoder, scale: float) -> None:
        self._rivals = np.concatenate([text_encoder.encode(text) for text in RIVALS])
        self._scale = scale

    def evidence(self, frames: Floats, queries: Sequence[Floats], slots: bool) -> list[Evidence]:
        return [Evidence.from_similarity(self._log_odds(frames, query[0])) for query in queries]

    def _log_odds(self, frames: Floats, query: Floats) -> Floats:
        closeness = self._rivals @ query
        rivals = self._rivals[closeness <= max(SYNONYM_COSINE, np.median(closeness))]
        against = np.logaddexp.reduce(self._scale * (frames @ rivals.T), axis=1)
        log_odds: Floats = (self._scale * (frames @ query) - against).astype(np.float64)
        return log_odds
