"""The settings that name an encoder, and the key under which its work is cached."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveInt, model_validator

from amr_cli.encoders.interface import Framing
from amr_cli.encoders.table import AUDIO_KINDS, FEATURE_FILE_ENCODERS, PINNED_REVISIONS, TEXT_KINDS
from amr_cli.support.errors import AmrError
from amr_cli.support.files import digest, fingerprint
from amr_cli.support.settings import Settings

WHISPER_STATE_RATE = 50
# Raise this when an encoder's code or graph comes to compute something else.
GRAPH_VERSION = 1


def _one_of(kinds: dict[str, Any]) -> AfterValidator:
    def check(kind: str) -> str:
        if kind not in kinds:
            raise ValueError(f"choose from {', '.join(kinds)}")
        return kind

    return AfterValidator(check)


class EncoderSpec(Settings):
    source: str
    """A name on the Hugging Face hub, or a folder."""
    revision: str | None = Field(default_factory=lambda spec: PINNED_REVISIONS.get(spec["source"]))
    """A commit on the hub."""

    def identity(self) -> str:
        """A digest that changes with any setting, the graph version, and a local source's files.

        Settings that format 1 lacked are left out at the values that it implied, so that what
        it cached is still found.
        """
        implied = {
            "revision": PINNED_REVISIONS.get(self.source),
            "graph_version": 1,
            "halved": False,
            "spectrum": False,
            "padded_to": 0,
        }
        fields = self.model_dump() | {"graph_version": GRAPH_VERSION}
        stated = {
            name: value for name, value in fields.items() if (name, value) not in implied.items()
        }
        folder = Path(self.source)
        files = sorted(folder.glob("*.*")) if folder.is_dir() else []
        return digest(stated, [fingerprint(file) for file in files])


class AudioSpec(EncoderSpec):
    kind: Annotated[str, _one_of(AUDIO_KINDS)] = "whisper"
    source: str = "openai/whisper-base"
    frame_rate: PositiveInt = 5
    layers: tuple[PositiveInt, ...] = Field((2, 3), min_length=1)
    """Whisper's layers to read, counted from 1. Later layers are never run."""
    pooling: tuple[Literal["mean", "max"], ...] = Field(("mean", "max"), min_length=1)
    """How Whisper's states are reduced to `frame_rate`."""
    halved: bool = False
    """Average Whisper's states in pairs before its first layer, which halves the work."""
    spectrum: bool = False
    """Add each frame's mean and peak log-mel spectrum to Whisper's states."""

    @model_validator(mode="after")
    def _frames_are_whole(self) -> Self:
        if self.state_rate % self.frame_rate:
            raise ValueError(f"frame_rate must divide {self.state_rate}")
        if (only := AUDIO_KINDS[self.kind].frame_rate) not in (None, self.frame_rate):
            raise ValueError(f"frame_rate must be {only} for {self.kind}")
        return self

    @property
    def state_rate(self) -> int:
        return WHISPER_STATE_RATE // (2 if self.halved else 1)

    @property
    def framing(self) -> Framing:
        kind = AUDIO_KINDS[self.kind]
        return Framing(kind.sample_rate, kind.window_seconds, self.frame_rate)

    @property
    def exports(self) -> bool:
        return AUDIO_KINDS[self.kind].exports


class TextSpec(EncoderSpec):
    kind: Annotated[str, _one_of(TEXT_KINDS)] = "sentence"
    source: str = "sentence-transformers/all-MiniLM-L6-v2"
    padded_to: NonNegativeInt = 0
    """Tokens. MS-CLAP gives the states of padding too, to a model whose feature files held them."""

    @property
    def exports(self) -> bool:
        return TEXT_KINDS[self.kind].exports


class EncoderPair(Settings):
    audio: AudioSpec = AudioSpec()
    text: TextSpec = TextSpec()

    @classmethod
    def named(cls, name: str, padded_to: int = 0) -> Self:
        """From `msclap`, or `msclap:FOLDER`."""
        kind, _, folder = name.partition(":")
        if kind not in FEATURE_FILE_ENCODERS:
            known = ", ".join(FEATURE_FILE_ENCODERS)
            raise AmrError(f"{name}: no such encoder; give {known}, or {known}:FOLDER")
        if folder and not Path(folder).is_dir():
            raise AmrError(f"{folder}: no such folder")
        source, frame_rate = folder or FEATURE_FILE_ENCODERS[kind], AUDIO_KINDS[kind].frame_rate
        return cls(
            audio=AudioSpec(kind=kind, source=source, frame_rate=frame_rate or 1),
            text=TextSpec(kind=kind, source=source, padded_to=padded_to),
        )

    @property
    def exports(self) -> bool:
        return self.audio.exports and self.text.exports
