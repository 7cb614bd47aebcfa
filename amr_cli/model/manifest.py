"""`model.json`: all that is needed to rebuild a model around its weights."""

import json
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, ValidationError

from amr_cli.encoders.specs import EncoderPair
from amr_cli.model.calibration import Calibration
from amr_cli.network.settings import SURROUNDINGS_SECONDS, NetworkSettings
from amr_cli.support.errors import AmrError
from amr_cli.support.files import checksum, read_text, write_text
from amr_cli.support.settings import Settings, explain

FORMAT_VERSION = 3
MANIFEST = "model.json"
WEIGHTS = "weights.safetensors"

Precision = Literal["int8", "float"]
Decoder = Literal["marginal", "expected-iou", "viterbi", "local", "detr", "threshold"]


class DecodingSettings(Settings):
    decoder: Decoder = "marginal"
    touching: bool = True
    nms_threshold: float = Field(0.3, ge=0, le=1)
    pool: NonNegativeInt = 0
    """K_pool. At 0, the pool is refilled until enough spans survive NMS."""
    frame_threshold: float = Field(0.3, gt=0, lt=1)
    median_reach: NonNegativeInt = 3
    """Frames on either side that the threshold decoder's median filter takes in."""


class Export(Settings):
    precision: Precision
    """Of the encoders."""
    audio_identity: str
    """Stands for the audio encoder in the cache's keys."""
    has_steps: bool = True
    """Whether it has a graph for each of the network's steps, and not only `head.onnx`."""


class Tagging(Settings):
    """How a tagger's scores are blended in. Training with a teacher sets it."""

    share: float = Field(0.6, ge=0, le=1)
    gain: float = 1.0
    bias: float = 0.0
    """With `gain`, it brings a tagger's logits to the scale of the model's own."""
    tags: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """Each sound's classes."""
    offsets: dict[str, float] = Field(default_factory=dict)
    """By sound: added to the tagger's logit, to cancel how common the sound was in its data."""
    calibration: Calibration | None = None


class Manifest(Settings):
    format_version: int = FORMAT_VERSION
    encoders: EncoderPair | None
    """None for a model that was trained on feature files."""
    feature_encoders: EncoderPair | None = None
    """The encoders that made the feature files, if they are known."""
    frame_rate: PositiveInt
    audio_width: PositiveInt
    text_width: PositiveInt
    network: NetworkSettings
    decoding: DecodingSettings = Field(default_factory=DecodingSettings)
    calibration: Calibration = Field(default_factory=Calibration)
    example_calibration: Calibration | None = None
    """For a query that is made from examples alone."""
    sounds: tuple[str, ...] = ()
    """What it has learnt. Empty if its captions were free text."""
    lexicon_rows: tuple[str, ...] = ()
    """If it has words for sounds that it did not learn: those, together with `sounds`."""
    parents: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """Each sound's broader terms, and theirs in turn."""
    tagging: Tagging = Field(default_factory=Tagging)
    export: Export | None = None
    checksums: dict[str, str] = Field(default_factory=dict)
    """The SHA-256 of the files beside it, by name."""

    @property
    def rows(self) -> tuple[str, ...]:
        return self.lexicon_rows or self.sounds

    @property
    def history(self) -> int:
        """How many frames before a frame can change its scores."""
        network = self.network
        return network.reach + network.surroundings * SURROUNDINGS_SECONDS * self.frame_rate

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / MANIFEST
        try:
            fields = json.loads(read_text(path))
            if fields["format_version"] > FORMAT_VERSION:
                raise AmrError(f"{folder}: saved by a newer amr; upgrade to open it")
            if fields["format_version"] < FORMAT_VERSION:
                from amr_cli.migrations.models import upgrade_manifest

                upgrade_manifest(fields)
            return cls.model_validate(fields)
        except ValidationError as error:
            raise AmrError(f"{path}: {explain(error)}") from error
        except (ValueError, KeyError, TypeError) as error:
            raise AmrError(f"{path}: damaged, or not a model of amr's") from error

    def write(self, folder: Path) -> None:
        """Call it last, since it holds the checksums of the other files."""
        files = [
            path
            for path in sorted(folder.iterdir())
            if path.name == WEIGHTS or path.suffix == ".onnx"
        ]
        checksums = {path.name: checksum(path) for path in files}
        sealed = self.model_copy(update={"checksums": checksums})
        write_text(folder / MANIFEST, sealed.model_dump_json(indent=2) + "\n")
