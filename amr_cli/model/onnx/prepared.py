"""The fast path's graphs, made on first use and kept in the cache."""

import json
import logging
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from amr_cli.encoders.hub import fetch
from amr_cli.encoders.specs import AudioSpec, EncoderSpec
from amr_cli.model.manifest import WEIGHTS
from amr_cli.model.onnx.sessions import TOKENIZER
from amr_cli.model.stored import StoredModel, bundled_folder
from amr_cli.support.files import PARTIAL_SUFFIX, atomic, cache_folder, digest, remove

log = logging.getLogger(__name__)

# Raise this when the inputs or outputs of the network's steps change.
STEPS_VERSION = 1
CRC_FILE = "crc"
LOCK_FILE = ".lock"


def graphs_folder() -> Path:
    return cache_folder() / "graphs"


def prepared_folder(
    name: str, what: str, download: Callable[[], object], build: Callable[[Path], None]
) -> Path:
    """A folder in the cache, which `build` fills if it is missing or damaged."""
    folder = graphs_folder() / name
    if _intact(folder):
        return folder
    from filelock import FileLock

    download()  # First, so that a failed download is the only message.
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.parent / LOCK_FILE):
        if not _intact(folder):  # Otherwise another process was first.
            for leftover in (folder, *folder.parent.glob(f".*{PARTIAL_SUFFIX}")):
                remove(leftover)
            log.info("preparing the %s for fast searches, once", what)
            with atomic(folder) as scratch:
                scratch.mkdir()
                build(scratch)
                (scratch / CRC_FILE).write_bytes(_crc(scratch))
    return folder


class Part(ABC):
    """One part of a model, and the two ways to make its graphs."""

    what: str
    int8: bool

    @property
    @abstractmethod
    def identity(self) -> str: ...

    @abstractmethod
    def weights(self) -> Path:
        """The safetensors file that fills its templates. It is downloaded if need be."""

    @abstractmethod
    def trace(self, folder: Path, int8: bool) -> object: ...

    @property
    def templates(self) -> Path:
        return bundled_folder() / "graphs" / self.identity

    def fill(self, folder: Path) -> None:
        from amr_cli.model.onnx.graph_files import fill_template, quantise

        for template in self.templates.iterdir():
            fill_template(template, self.weights(), folder / template.name)
            if self.int8:
                quantise(folder / template.name)

    def prepared(self) -> Path:
        """The folder of its graphs. Raises OSError if the cache has no room for them."""
        name = f"{self.identity}{'-int8' * self.int8}"
        return prepared_folder(name, self.what, self.weights, self._build)

    def _build(self, folder: Path) -> None:
        from amr_cli.model.onnx.graph_files import detach_weights

        if self.templates.is_dir():
            self.fill(folder)
        else:
            self.trace(folder, self.int8)
        for graph in folder.glob("*.onnx"):
            detach_weights(graph)


@dataclass
class _EncoderPart(Part):
    spec: EncoderSpec
    int8 = True

    @property
    def identity(self) -> str:
        return self.spec.identity()

    def weights(self) -> Path:
        return fetch(self.spec.source, self.spec.revision) / "model.safetensors"


@dataclass
class AudioPart(_EncoderPart):
    spec: AudioSpec
    what = "audio encoder"

    def trace(self, folder: Path, int8: bool) -> dict[str, float]:
        from amr_cli.model.onnx import tracing

        return tracing.audio_encoder(self.spec, folder, int8)


@dataclass
class TextPart(_EncoderPart):
    what = "text encoder"

    def trace(self, folder: Path, int8: bool) -> dict[str, float]:
        from amr_cli.model.onnx import tracing

        return tracing.text_encoder(self.spec, folder, int8)

    def fill(self, folder: Path) -> None:
        from tokenizers import Tokenizer

        super().fill(folder)
        source = self.weights().parent
        config = json.loads((source / "config.json").read_bytes())
        tokenizer = Tokenizer.from_file(str(source / TOKENIZER))
        tokenizer.no_padding()
        tokenizer.enable_truncation(config["max_position_embeddings"])
        tokenizer.save(str(folder / TOKENIZER))


@dataclass
class NetworkPart(Part):
    model: StoredModel
    what, int8 = "network", False

    @property
    def identity(self) -> str:
        return digest(
            self.model.checksum(self.weights().name), self.model.manifest.network, STEPS_VERSION
        )

    def weights(self) -> Path:
        return self.model.file(WEIGHTS)

    def trace(self, folder: Path, int8: bool) -> dict[str, float]:
        from amr_cli.model.onnx import tracing

        return tracing.network_steps(self.model, folder)


def _crc(folder: Path) -> bytes:
    crc = 0
    for path in sorted(folder.glob("*.*")):
        with path.open("rb") as file:
            while block := file.read(2**20):
                crc = zlib.crc32(block, crc)
    return crc.to_bytes(4)


def _intact(folder: Path) -> bool:
    return (folder / CRC_FILE).is_file() and (folder / CRC_FILE).read_bytes() == _crc(folder)
