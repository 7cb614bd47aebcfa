"""A query, and the limits on the text that one is made from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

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

    def mixed(self, own: Floats, theirs: Floats) -> Floats:
        return (1 - self.share) * own + self.share * (self.gain * theirs + self.bias)


@dataclass(frozen=True, eq=False)
class Query:
    """What to search for. One query can be used on any number of recordings."""

    name: str
    """What its moments are reported under."""
    vectors: Floats = field(repr=False)
    """(phrases, width + 1): weights on a frame's embedding, then a bias. They give log-odds."""
    tokens: Floats | None = field(default=None, repr=False)
    """(T, text_width), if it came from text."""
    rule: Rule | None = None
    """How a sentence joins its phrases. Without one, a frame must match them all."""
    blends: tuple[Blend | None, ...] = field(default=(), repr=False)
    """For each phrase, if there is a tagger."""
    phrase_notes: Mapping[int, str] = field(default_factory=dict)
    """Warnings about its phrases, by their row in `vectors`."""
    answerable: bool = True
    events: tuple[int, ...] = ()
    """The rows of phrases that are ruled out in faint, steady audio such as hum."""
    by_example: bool = False
    """Whether it came from examples alone, which have a calibration of their own."""

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user should know of how it was read."""
        return tuple(dict.fromkeys(self.phrase_notes.values()))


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
