"""A query, and the limits on the text that one is made from."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from amr_cli.query.tree import Node, Sound, Words, leaves, wanted, worded
from amr_cli.support.arrays import Floats
from amr_cli.support.errors import AmrError

MAX_QUERIES = 1000
MAX_QUERY_CHARACTERS = 500


@dataclass(frozen=True, eq=False)
class Query:
    """What to search for. One query can be used on any number of recordings."""

    name: str
    """What its moments are reported under."""
    vectors: Floats = field(default_factory=lambda: np.empty((0, 0)), repr=False)
    """(rows, width + 1): weights on a frame's embedding, then a bias. They give log-odds."""
    tokens: Floats | None = field(default=None, repr=False)
    """(T, text_width), if it came from text."""
    tree: Node = field(default_factory=Sound, repr=False)
    scene_change: Sound | None = field(default=None, repr=False)
    """The sound of a cut between two scenes, which a sentence's match does not cross."""
    notes: tuple[str, ...] = ()
    """What the user should know of how it was read."""
    answerable: bool = True
    """False if the model cannot tell this sound, so that finding nothing proves nothing."""
    by_example: bool = False
    """Whether it came from examples alone, which have a calibration of their own."""
    slow: int = 1
    """How many times slower the audio must be heard."""
    threshold: float | None = None
    """The confidence that a saved detector asks for."""

    @property
    def is_call(self) -> bool:
        return isinstance(self.tree, Sound) and bool(self.tree.templates)

    @property
    def heard_as(self) -> str:
        """The query as the model understood it, in the names of its sounds."""
        return worded(self.tree) or self.name

    @property
    def is_sentence(self) -> bool:
        return not isinstance(self.tree, Sound)

    @property
    def sounds(self) -> list[Sound]:
        """Every sound that has to be scored."""
        return [leaf for leaf in (*leaves(self.tree), self.scene_change) if isinstance(leaf, Sound)]

    @property
    def wanted_sounds(self) -> list[Sound]:
        return [leaf for leaf in wanted(self.tree) if isinstance(leaf, Sound)]

    @property
    def words(self) -> list[Words]:
        return [leaf for leaf in leaves(self.tree) if isinstance(leaf, Words)]

    @property
    def has_words(self) -> bool:
        return bool(self.words)

    @property
    def has_sounds(self) -> bool:
        """Whether it needs more of a recording than the transcript."""
        return len(self.words) < len(leaves(self.tree))

    @property
    def is_timed_by_words(self) -> bool:
        """Whether its moments take their edges from the transcript, and not from the CRF."""
        return not self.has_sounds or any(isinstance(leaf, Words) for leaf in wanted(self.tree))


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
