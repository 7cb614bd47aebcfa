"""The calls that an encoder answers, whatever runs it."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from amr_cli.support.arrays import Floats
from amr_cli.support.errors import AmrError


class Framing(NamedTuple):
    """Audio is encoded in windows that share nothing, so it can stream and use every core."""

    sample_rate: int
    window_seconds: int
    frame_rate: int

    @property
    def hop(self) -> int:
        """Samples a frame."""
        return self.sample_rate // self.frame_rate


class AudioEncoder(Protocol):
    framing: Framing
    identity: str
    """Equal for encoders that give the same features."""
    threads: int
    """How many windows to encode at once."""

    def encode(self, window: Floats) -> Floats:
        """At most one window, of whole frames: (samples,) -> (frames, width)."""
        ...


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
