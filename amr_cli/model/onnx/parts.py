"""How each part of a model comes by its graphs.

A *template* is a traced graph whose weights have been replaced by their names in a safetensors
file. Tracing one needs torch and filling one in does not, so templates travel with their model.
"""

import json
import shutil
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from amr_cli.encoders.hub import fetch
from amr_cli.encoders.specs import AudioSpec, EncoderSpec
from amr_cli.model.manifest import WEIGHTS
from amr_cli.model.onnx.prepared import is_intact, prepared_folder
from amr_cli.model.onnx.sessions import TOKENIZER
from amr_cli.model.stored import StoredModel, bundled_folder
from amr_cli.support.extras import require_extra
from amr_cli.support.files import atomic, digest, remove

# Raise this when the inputs or outputs of the network's steps change.
STEPS_VERSION = 1
TEMPLATES = "graphs"
"""Their folder, in a model's folder and among the bundled files."""


class Part(ABC):
    what: str
    int8: bool

    @property
    @abstractmethod
    def identity(self) -> str: ...

    @abstractmethod
    def weights(self) -> Path:
        """The safetensors file that fills its templates. It is downloaded if need be."""

    @abstractmethod
    def trace(self, folder: Path) -> object: ...

    @property
    def bundled_templates(self) -> Path:
        return bundled_folder() / TEMPLATES / self.identity

    def prepared(self, model_folder: Path | None) -> Path:
        """The folder of its graphs. Raises OSError if the cache has no room for them."""
        return prepared_folder(
            f"{self.identity}{'-int8' * self.int8}",
            f"preparing the {self.what} for fast searches",
            lambda: (self.weights(), self.templates(model_folder)),
            lambda folder: self.fill(self.templates(model_folder), folder),
        )

    def templates(self, model_folder: Path | None) -> Path:
        """Those that come with amr or with the model, or else new ones in the cache."""
        if self.bundled_templates.is_dir():
            return self.bundled_templates
        if model_folder and is_intact(own := model_folder / TEMPLATES / self.identity):
            return own
        name, doing = f"{self.identity}-templates", f"tracing the {self.what}"
        return prepared_folder(name, doing, self._get_ready_to_trace, self.write_templates)

    def _get_ready_to_trace(self) -> None:
        require_extra("train", f"tracing this model's {self.what}, which came without its graphs,")
        self.weights()

    def write_templates(self, folder: Path) -> None:
        from amr_cli.model.onnx.graph_files import strip_weights

        self.trace(folder)
        for graph in folder.glob("*.onnx"):
            if self.weights().exists():  # Weights of another format stay in the graph.
                strip_weights(graph, self.weights())

    def fill(self, templates: Path, folder: Path) -> None:
        from amr_cli.model.onnx.graph_files import detach_weights, fill_template, quantise

        for template in templates.glob("[!.]*.onnx"):
            fill_template(template, self.weights(), graph := folder / template.name)
            if self.int8:
                quantise(graph)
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

    def trace(self, folder: Path) -> dict[str, float]:
        from amr_cli.model.onnx import tracing

        return tracing.audio_encoder(self.spec, folder, int8=False)


@dataclass
class TextPart(_EncoderPart):
    what = "text encoder"

    def trace(self, folder: Path) -> dict[str, float]:
        from amr_cli.model.onnx import tracing

        return tracing.text_encoder(self.spec, folder, int8=False)

    def fill(self, templates: Path, folder: Path) -> None:
        from tokenizers import Tokenizer

        super().fill(templates, folder)
        if (templates / TOKENIZER).exists():
            shutil.copyfile(templates / TOKENIZER, folder / TOKENIZER)
            return
        # The bundled templates leave it out, since it is downloaded with the weights.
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

    def trace(self, folder: Path) -> dict[str, float]:
        from amr_cli.model.onnx import tracing

        return tracing.network_steps(self.model, folder)


def parts_of(model: StoredModel) -> list[Part]:
    """Those that run as graphs. Tracing the network gains nothing if its encoders need torch."""
    encoders = model.manifest.encoders
    if not (encoders and encoders.exports and model.manifest.network.crf):
        return []
    return [AudioPart(encoders.audio), TextPart(encoders.text), NetworkPart(model)]


def keep_templates(model: StoredModel) -> None:
    """Writes into its folder those that amr lacks, so that it searches anywhere without torch."""
    if parts := [part for part in parts_of(model) if not part.bundled_templates.is_dir()]:
        with atomic(model.folder / TEMPLATES) as scratch:
            for part in parts:
                shutil.copytree(part.templates(model.folder), scratch / part.identity)
            remove(model.folder / TEMPLATES)
