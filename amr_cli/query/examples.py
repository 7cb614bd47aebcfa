"""Moving a query towards examples of a sound, and away from counter-examples.

It is ridge regression on embeddings, in which a change costs as much as it moves the scores of
everyday audio. So an example teaches only what sets it apart. Audio that was not marked plays no
part.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from amr_cli.query.query import Query
from amr_cli.support.arrays import Floats

BLANK_LOG_ODDS = -8.0
"""The log-odds of every frame, for a query that starts from no text."""
EVERYDAY_SHARE, EVERYDAY_LIFT = 0.99, 7.0
"""A fit may raise the log-odds of this share of everyday audio by at most this many nats."""
SHRINKAGE = 20.0
ANCHORS, ANCHOR_WEIGHT = 40, 4.0
"""A text's best matches in everyday audio stand in for its true hits, and cost more to move."""
ROUNDS = 5


class Aims(NamedTuple):
    """The log-odds that examples should reach, and how far short they may fall."""

    right: float
    wrong: float
    slack: float


FROM_NOTHING, FROM_TEXT = Aims(10.0, -8.0, 0.3), Aims(2.0, -3.5, 0.05)


class Example(NamedTuple):
    embedding: Floats
    """(width,): the mean of its frames'."""
    log_odds: float
    """Its log-odds under the query, before the fit."""
    right: bool


class ExampleFitter:
    def __init__(self, everyday: Floats) -> None:
        """`everyday` is (N, width): embeddings of all kinds of sound. N may be 0."""
        self._everyday = _with_bias(everyday.astype(np.float64))

    def blank(self, name: str) -> Query:
        vectors = np.zeros((1, self._everyday.shape[1]), np.float32)
        vectors[:, -1] = BLANK_LOG_ODDS
        return Query(name, vectors, by_example=True)

    def fit(self, query: Query, examples: Sequence[Example]) -> Query:
        aims = FROM_NOTHING if query.by_example else FROM_TEXT
        embeddings, log_odds, right = map(np.array, zip(*examples, strict=True))
        features, signs = _with_bias(embeddings), np.where(right, 1, -1)
        wanted = np.where(right, aims.right, aims.wrong) - log_odds
        rows = [n for sound in query.wanted_sounds for n in range(len(query.vectors))[sound.rows]]
        cost = self._cost if query.by_example else self._anchored_cost(query.vectors[rows])
        directions = np.linalg.solve(cost, features.T).T
        kernel = directions @ features.T
        # An example that is already past its aim must not be pulled back to it.
        short, weights = signs * wanted > 0, np.zeros(len(examples))
        for _ in range(ROUNDS):
            among = kernel[np.ix_(short, short)]
            weights[:] = 0
            weights[short] = np.linalg.solve(
                among + aims.slack * np.diag(among.diagonal()), wanted[short]
            )
            short = signs * (wanted - kernel @ weights) > 0
        change = weights @ directions
        if query.by_example and len(self._everyday):
            # Without a cap, several examples of a common sound would match much unrelated audio.
            lift = float(np.quantile(self._everyday @ change, EVERYDAY_SHARE))
            change *= EVERYDAY_LIFT / max(lift, EVERYDAY_LIFT)
        vectors = query.vectors.copy()
        vectors[rows] += change
        return replace(query, vectors=vectors)

    @cached_property
    def _cost(self) -> Floats:
        """(width + 1, width + 1): a change to a vector costs `change @ cost @ change`."""
        width = self._everyday.shape[1]
        return np.asarray(_moments(self._everyday) + SHRINKAGE / width * np.eye(width))

    def _anchored_cost(self, vectors: Floats) -> Floats:
        best = np.argsort(-vectors @ self._everyday.T)[:, :ANCHORS]
        return self._cost + ANCHOR_WEIGHT * _moments(self._everyday[best.ravel()])


def _moments(rows: Floats) -> Floats:
    return rows.T @ rows / max(len(rows), 1)


def _with_bias(embeddings: Floats) -> Floats:
    return np.pad(embeddings, ((0, 0), (0, 1)), constant_values=1)
