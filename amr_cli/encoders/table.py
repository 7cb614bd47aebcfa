"""Every kind of encoder. A new one needs a module and a row here, and nothing else."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any


@dataclass(frozen=True)
class EncoderKind:
    torch_class: str
    """Named, not imported, so that reading this table loads no torch."""
    exports: bool
    """Whether it can run as an ONNX graph. If so, its class has the `module` to trace."""

    def load(self, *arguments: object) -> Any:
        return resolve_name(f"amr_cli.encoders.{self.torch_class}")(*arguments)


@dataclass(frozen=True)
class AudioKind(EncoderKind):
    sample_rate: int
    window_seconds: int
    frame_rate: int | None = None
    """If it has only one."""


AUDIO_KINDS = {
    "whisper": AudioKind("whisper:WhisperEncoder", True, sample_rate=16_000, window_seconds=10),
    "clap": AudioKind("clap:ClapAudioEncoder", False, sample_rate=48_000, window_seconds=10),
    "msclap": AudioKind(
        "msclap:MsClapAudioEncoder", False, sample_rate=44_100, window_seconds=10, frame_rate=1
    ),
}
TEXT_KINDS = {
    "sentence": EncoderKind("sentence:SentenceEncoder", True),
    "clap": EncoderKind("clap:ClapTextEncoder", False),
    "msclap": EncoderKind("msclap:MsClapTextEncoder", False),
}
FEATURE_FILE_ENCODERS = {"msclap": "microsoft/msclap"}
"""The pairs that `--encoder` names, each of one kind and one source."""

# What these names mean in a model that gives no revision. Stored models and cached frames rely
# on that, so a newer revision goes in a recipe, never here.
PINNED_REVISIONS = {
    "openai/whisper-base": "e37978b90ca9030d5170a5c07aadb050351a65bb",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}

CLAP_SOURCES = {"clap": "laion/clap-htsat-unfused", "clap-general": "laion/larger_clap_general"}


def clap_source(name: str) -> str | None:
    """The weights that `clap`, `clap-general` or `clap:FOLDER` stands for."""
    short, _, folder = name.partition(":")
    return folder or CLAP_SOURCES[short] if short in CLAP_SOURCES else None
