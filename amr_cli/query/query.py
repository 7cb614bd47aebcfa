"""A query, and the limits on the text that one is made from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from amr_cli.query.rules import Rule
from amr_cli.support.arrays import Floats
from amr_cli.support.errors import AmrError

MAX_QUERIES = 1000
MAX_QUERY_CHARACTERS = 500


class Blend(NamedTuple):
    """A tagger's part in one phrase's log-odds."""

    stream: str
    """The name of the tagger's stream."""
    log_odds: Callable[[Floats], Floats]
    """From the stream's values (N, width) to the tagger's log-odds of the phrase (N,)."""
    share: float
    gain: float
    bias: float
    sound: str
    """The name of what the tagger listens for."""

    def mixed(self, own: Floats, theirs: Floats) -> Floats:
        return (1 - self.share) * own + self.share * (self.gain * theirs + self.bias)


class Phrase(NamedTuple):
    sound: str
    tokens: Floats
    blend: Blend | None = None
    is_event: bool = False
    """Whether it is ruled out in faint, steady audio such as hum."""


@dataclass(frozen=True, eq=False)
class Query:
    """What to search for. One query can be used on any number of recordings."""

    name: str
    """What its moments are reported under."""
    vectors: Floats = field(default_factory=lambda: np.empty((0, 0)), repr=False)
    """(phrases, width + 1): weights on a frame's embedding, then a bias. They give log-odds."""
    tokens: Floats | None = field(default=None, repr=False)
    """(T, text_width), if it came from text."""
    rule: Rule | None = None
    """How a sentence joins its phrases. Without one, a frame must match them all."""
    phrases: tuple[Phrase, ...] = field(default=(), repr=False)
    """For the first rows of `vectors`, if it came from text."""
    notes: tuple[str, ...] = ()
    """What the user should know of how it was read."""
    answerable: bool = True
    """False if the model cannot tell this sound, so that finding nothing proves nothing."""
    by_example: bool = False
    """Whether it came from examples alone, which have a calibration of their own."""
    parts: tuple["str | Query", ...] = ()
    """Only if it has spoken words: what `rule` joins. Each is words, or a query for a sound."""

    @property
    def has_words(self) -> bool:
        return bool(self.parts)

    @property
    def has_sounds(self) -> bool:
        return not self.parts or any(isinstance(part, Query) for part in self.parts)

    @property
    def heard_as(self) -> str:
        """The query as the model understood it, in the names of its sounds."""
        sounds = [f'"{part}"' if isinstance(part, str) else part.heard_as for part in self.parts]
        sounds = sounds or [phrase.sound for phrase in self.phrases] or [self.name]
        return self.rule.worded(sounds) if self.rule else sounds[0]

    def part(self, row: int) -> "Query":
        """One of a sentence's phrases, as a query of its own."""
        phrase, vectors = self.phrases[row], self.vectors[row : row + 1]
        return replace(self, vectors=vectors, tokens=phrase.tokens, rule=None, phrases=(phrase,))


def check_queries(texts: Sequence[str]) -> None:
    if len(texts) > MAX_QUERIES:
        raise AmrError(f"{len(texts)} queries are more than the limit of {MAX_QUERIES}")
    for text in texts:
        if not text.strip():
            raise AmrError('the query is empty; describe a sound, as in "dog barking"')
        if len(text) > MAX_QUERY_CHARACTERS:
            raise AmrError(
                f"a query has {len(text)} characters, and the limit is {MAX_QUERY_CHARACTERS}"
            )
        if text.encode(errors="replace").decode() != text:
            raise AmrError(f"the query {text!a} is not UTF-8 text")
