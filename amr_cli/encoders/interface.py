"""What an encoder is: the settings that name one, and the calls that it answers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Protocol, Self

from pydantic import Field, PositiveInt, model_validator

from amr_cli.support.arrays import Floats
from amr_cli.support.errors import AmrError
from amr_cli.support.files import digest, fingerprint
from amr_cli.support.settings import Settings

# Audio is encoded in windows that share nothing, so it can stream and use every core.
WINDOW_SECONDS = 10
WHISPER_FRAME_RATE = 50


class EncoderSpec(Settings):
    source: str
    """A name on the Hugging Face hub, or a folder."""

    def identity(self) -> str:
        """A digest that changes with any setting, and with the files of a local source."""
        folder = Path(self.source)
        files = sorted(folder.glob("*.*")) if folder.is_dir() else []
        return digest(self.model_dump(), [fingerprint(file) for file in files])


class AudioSpec(EncoderSpec):
    kind: Literal["whisper", "clap"] = "whisper"
    source: str = "openai/whisper-base"
    frame_rate: PositiveInt = 5
    layers: tuple[PositiveInt, ...] = Field((2, 3), min_length=1)
    """Whisper's layers to read, counted from 1. Later layers are never run."""
    pooling: tuple[Literal["mean", "max"], ...] = Field(("mean", "max"), min_length=1)
    """How Whisper's 50 states a second are reduced to `frame_rate`."""

    @model_validator(mode="after")
    def _frames_are_whole(self) -> Self:
        if WHISPER_FRAME_RATE % self.frame_rate:
            raise ValueError(f"frame_rate must divide {WHISPER_FRAME_RATE}")
        return self

    @property
    def sample_rate(self) -> int:
        return 16_000 if self.kind == "whisper" else 48_000


class TextSpec(EncoderSpec):
    kind: Literal["sentence", "clap"] = "sentence"
    source: str = "sentence-transformers/all-MiniLM-L6-v2"


class EncoderPair(Settings):
    audio: AudioSpec = AudioSpec()
    text: TextSpec = TextSpec()


class AudioEncoder(Protocol):
    spec: AudioSpec
    identity: str
    """Equal for encoders that give the same features."""
    threads: int
    """How many windows to encode at once."""

    def encode(self, window: Floats) -> Floats:
        """Up to `WINDOW_SECONDS` of whole frames: (samples,) -> (frames, width)."""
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
