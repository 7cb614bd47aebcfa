"""Searching with encoders that already share a space, with no trained network."""

import numpy as np

from amr_cli.encoders.interface import TextEncoder
from amr_cli.engines.scorer import Embedded, Scorer
from amr_cli.moments.evidence import Evidence
from amr_cli.query.query import Query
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


class SimilarityScorer(Scorer):
    """A cosine alone is no probability: its level varies from frame to frame.

    The encoders were trained to choose among captions, so the log-odds of a frame are those of
    the query against fixed rivals, at the temperature that they learnt.
    """

    def __init__(self, text_encoder: TextEncoder, scale: float) -> None:
        super().__init__()
        self._rivals = np.concatenate([text_encoder.encode(text) for text in RIVALS])
        self._scale = scale

    def embed(self, frames: Floats) -> Embedded:
        return Embedded(frames, self._scale * (frames @ self._rivals.T))

    def vectors(self, tokens: Floats) -> Floats:
        return np.pad(self._scale * tokens, ((0, 0), (0, 1)))

    def evidence(self, embedded: Embedded, query: Query) -> Evidence:
        closeness = self._rivals @ query.vectors[0, :-1] / self._scale
        rivals = embedded.states[:, closeness <= max(SYNONYM_COSINE, np.median(closeness))]
        log_odds = embedded.log_odds(query.vectors)[0] - np.logaddexp.reduce(rivals, axis=1)
        return Evidence.from_similarity(log_odds.astype(np.float64))
