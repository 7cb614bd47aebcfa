"""Every kind of encoder, with its own settings. A new kind needs a module and a class here."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Discriminator, Field, NonNegativeInt, PositiveInt, Tag, model_validator

from amr_cli.encoders.interface import Framing
from amr_cli.support.errors import AmrError
from amr_cli.support.files import digest, fingerprint
from amr_cli.support.settings import Settings

GRAPH_VERSION = 1
"""Raise this when an encoder's code or graph comes to compute something else."""
PINNED_REVISIONS = {
    "openai/whisper-base": "e37978b90ca9030d5170a5c07aadb050351a65bb",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}
"""What these names mean in a recipe that gives no revision."""
CLAP_SOURCES = {"clap": "laion/clap-htsat-unfused", "clap-general": "laion/larger_clap_general"}
MSCLAP_SOURCE = "microsoft/msclap"


class EncoderSpec(Settings):
    torch_class: ClassVar[str]
    """Named, not imported, so that reading a spec loads no torch."""
    exports: ClassVar[bool] = False
    """Whether it can run as an ONNX graph. If so, its class has the `module` to trace."""

    source: str
    """A name on the Hugging Face hub, or a folder."""
    revision: str | None = Field(default_factory=lambda spec: PINNED_REVISIONS.get(spec["source"]))
    """A commit on the hub."""

    def identity(self) -> str:
        """A digest that changes with any setting, the graph version, and a local source's files."""
        folder = Path(self.source)
        files = sorted(folder.glob("*.*")) if folder.is_dir() else []
        return digest(self, GRAPH_VERSION, [fingerprint(file) for file in files])

    def load(self, device: str) -> Any:
        return resolve_name(f"amr_cli.encoders.{self.torch_class}")(self, device)


class AudioSpec(EncoderSpec):
    sample_rate: ClassVar[int]
    frame_rate: PositiveInt = 5

    @property
    def hop_step(self) -> int:
        """The hop must be a multiple of this many samples."""
        return 1

    @property
    def framing(self) -> Framing:
        return Framing(self.sample_rate, hop=self.sample_rate // self.frame_rate)

    @model_validator(mode="after")
    def _hop_is_whole(self) -> Self:
        if self.sample_rate % (self.hop_step * self.frame_rate):
            raise ValueError(f"frame_rate must divide {self.sample_rate // self.hop_step}")
        return self


class WhisperSpec(AudioSpec):
    torch_class, exports, sample_rate = "whisper:WhisperEncoder", True, 16_000

    kind: Literal["whisper"] = "whisper"
    source: str = "openai/whisper-base"
    layers: tuple[PositiveInt, ...] = Field((2, 3), min_length=1)
    """The layers to read, counted from 1. Later layers are never run."""
    pooling: tuple[Literal["mean", "max"], ...] = Field(("mean", "max"), min_length=1)
    """How Whisper's states are reduced to `frame_rate`."""
    halved: bool = False
    """Average the states in pairs before the first layer, which halves the work."""
    spectrum: bool = False
    """Add each frame's mean and peak log-mel spectrum to the states."""

    @property
    def hop_step(self) -> int:
        """The samples in one of Whisper's states."""
        return 640 if self.halved else 320


class ClapAudioSpec(AudioSpec):
    torch_class, sample_rate = "clap:ClapAudioEncoder", 48_000

    kind: Literal["clap"] = "clap"
    source: str = CLAP_SOURCES["clap"]


class MsClapAudioSpec(AudioSpec):
    torch_class, sample_rate = "msclap:MsClapAudioEncoder", 44_100

    kind: Literal["msclap"] = "msclap"
    source: str = MSCLAP_SOURCE
    frame_rate: Literal[1] = 1


class SentenceSpec(EncoderSpec):
    torch_class, exports = "sentence:SentenceEncoder", True

    kind: Literal["sentence"] = "sentence"
    source: str = "sentence-transformers/all-MiniLM-L6-v2"


class ClapTextSpec(EncoderSpec):
    torch_class = "clap:ClapTextEncoder"

    kind: Literal["clap"] = "clap"
    source: str = CLAP_SOURCES["clap"]


class MsClapTextSpec(EncoderSpec):
    torch_class = "msclap:MsClapTextEncoder"

    kind: Literal["msclap"] = "msclap"
    source: str = MSCLAP_SOURCE
    padded_to: NonNegativeInt = 0
    """In tokens. A model whose feature files held the states of padding is given them too."""


def _by_kind(default: str, *others: str) -> Discriminator:
    def kind(spec: Any) -> Any:
        return spec.get("kind", default) if isinstance(spec, dict) else getattr(spec, "kind", None)

    message = f"its kind must be one of {', '.join([default, *others])}"
    return Discriminator(kind, custom_error_type="kind", custom_error_message=message)


class EncoderPair(Settings):
    audio: Annotated[
        Annotated[WhisperSpec, Tag("whisper")]
        | Annotated[ClapAudioSpec, Tag("clap")]
        | Annotated[MsClapAudioSpec, Tag("msclap")],
        _by_kind("whisper", "clap", "msclap"),
    ] = Field(default_factory=WhisperSpec)
    text: Annotated[
        Annotated[SentenceSpec, Tag("sentence")]
        | Annotated[ClapTextSpec, Tag("clap")]
        | Annotated[MsClapTextSpec, Tag("msclap")],
        _by_kind("sentence", "clap", "msclap"),
    ] = Field(default_factory=SentenceSpec)

    @classmethod
    def named(cls, name: str, padded_to: int = 0) -> Self:
        """From `msclap` or `msclap:FOLDER`, which made the public benchmarks' feature files."""
        kind, _, folder = name.partition(":")
        if kind != "msclap":
            raise AmrError(f"{name}: no such encoder; give msclap, or msclap:FOLDER")
        if folder and not Path(folder).is_dir():
            raise AmrError(f"{folder}: no such folder")
        source = folder or MSCLAP_SOURCE
        text = MsClapTextSpec(source=source, padded_to=padded_to)
        return cls(audio=MsClapAudioSpec(source=source), text=text)

    @property
    def exports(self) -> bool:
        return self.audio.exports and self.text.exports


def clap_source(name: str) -> str | None:
    """The weights that `clap`, `clap-general` or `clap:FOLDER` stands for."""
    short, _, folder = name.partition(":")
    return folder or CLAP_SOURCES[short] if short in CLAP_SOURCES else None
