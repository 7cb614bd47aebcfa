"""Finding the passages of a transcript in which a subject is discussed."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from amr_cli.encoders.transcript import Match, Transcript
from amr_cli.speech.sentences import sentences
from amr_cli.support.arrays import Floats, sigmoid, unit_rows

VERSION = 1
"""Raise this, and the number in an index's stream, when the same words would give other vectors."""
MOST_CHARACTERS = 500
ON_TOPIC, SHARE_OF_PEAK = 0.12, 0.4
"""A passage is a run of sentences whose cosines exceed, on the whole, both this and that share
of its best sentence's."""
LONGEST_PAUSE_SECONDS = 20
CONFIDENCE = -20.6, 73.3
"""A logistic regression's bias, and its weight on a passage's cosine less the baseline."""
SMALL_TALK = (
    "I don't really know why that happened.",
    "So we just kept going for a few weeks.",
    "It was much harder than I thought.",
    "My sister told me about it last year.",
    "And that's the thing that people forget.",
    "You get used to it after a while.",
)
"""Some topics, such as "family life", resemble whatever is said."""


class Sentences(NamedTuple):
    """Each sentence of a transcript, as the text encoder reads it."""

    spans: Floats
    """(N, 2), in seconds."""
    vectors: Floats
    """(N, text_width), of unit length."""

    @classmethod
    def of(cls, transcript: Transcript, encode: Callable[[str], Floats]) -> Self:
        rows = sentences(transcript)
        spans = [(transcript.values[r.start, 0], transcript.values[r.stop - 1, 1]) for r in rows]
        vectors = [encode(transcript.text(r)[:MOST_CHARACTERS]).sum(0) for r in rows]
        width = len(vectors[0]) if vectors else 0
        own = cls(np.reshape(spans, (-1, 2)), unit_rows(np.reshape(vectors, (len(rows), width))))
        return cls.from_table(own.as_table())  # So that stored and fresh ones are the same.

    @classmethod
    def from_table(cls, table: Floats) -> Self:
        spans = np.ascontiguousarray(table[:, :4]).view("<f4")
        return cls(spans, table[:, 4:].astype(np.float32))

    def as_table(self) -> Floats:
        """(N, 4 + text_width) in float16, as streams are stored. A time takes two columns."""
        return np.hstack([self.spans.astype("<f4").view("<f2"), self.vectors.astype("<f2")])


def find_topic(said: Sentences, topic: Floats, baseline: float) -> list[Match]:
    """`topic` is a unit vector, and `baseline` its mean cosine with `SMALL_TALK`."""
    matches = []
    for rows, cosine in passages(said, topic):
        start, end = said.spans[rows.start, 0], said.spans[rows.stop - 1, 1]
        confidence = float(sigmoid(CONFIDENCE[0] + CONFIDENCE[1] * (cosine - baseline)))
        matches.append(Match(round(float(start), 2), round(float(end), 2), confidence))
    return matches


def passages(said: Sentences, topic: Floats) -> Iterator[tuple[slice, float]]:
    """Each one's sentences, and the cosine of their sum with the topic."""
    starts, ends = said.spans.T
    is_apart = (starts[1:] - ends[:-1] > LONGEST_PAUSE_SECONDS) | (np.diff(starts) < 0)
    edges = [0, *np.flatnonzero(is_apart) + 1, len(starts)] if len(starts) else []
    for first, end in pairwise(edges):
        vectors = said.vectors[first:end]
        # Each is read with its neighbours, since "it took ages" names no subject alone.
        padded = np.pad(vectors, ((1, 1), (0, 0)))
        cosines = np.vecdot(unit_rows(padded[:-2] + vectors + padded[2:]), topic)
        while cosines.max() > 2 * ON_TOPIC:
            peak = int(cosines.argmax())
            gains = cosines - max(ON_TOPIC, SHARE_OF_PEAK * cosines[peak])
            before, after = (np.cumsum(side).argmax() for side in (gains[peak::-1], gains[peak:]))
            rows = slice(peak - int(before), peak + int(after) + 1)
            cosines[rows] = -np.inf
            whole = unit_rows(vectors[rows].sum(0))
            yield slice(first + rows.start, first + rows.stop), float(whole @ topic)
