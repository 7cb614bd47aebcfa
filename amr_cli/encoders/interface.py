"""The calls that an encoder answers, whatever runs it."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from amr_cli.support.arrays import Floats
from amr_cli.support.errors import AmrError

WINDOW_SECONDS = 10
"""Audio is encoded in windows that share nothing, so that it can stream and use every core."""
MOST_SLOW = 128


class Framing(NamedTuple):
    sample_rate: int
    hop: int
    """The samples in one frame."""

    @property
    def frame_rate(self) -> int:
        return self.sample_rate // self.hop


class AudioEncoder(Protocol):
    stream: str
    """The name of the stream that it makes."""
    framing: Framing
    identity: str
    """Equal for encoders that give the same features."""
    threads: int
    """How many windows to encode at once."""

    def encode(self, window: Floats) -> Floats:
        """At most one window, of whole frames: (samples,) -> a row for each frame."""
        ...

    def __hash__(self) -> int: ...


class TextEncoder(Protocol):
    def encode(self, text: str) -> Floats:
        """The states of a text's tokens: (tokens, width)."""
        ...


def require_fits(text: str, token_ids: Sequence[int], limit: int) -> None:
    if len(token_ids) > limit:
        raise AmrError(
            f"the query {text[:30]!r}... has {len(token_ids)} tokens, and the text encoder "
            f"takes {limit}; shorten it"
        )
