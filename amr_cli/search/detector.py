"""A `.sound` file: a query that was fitted to examples, and what is needed to fit it again.

It is safetensors, so it holds data only. Each example is kept as the frozen encoder's frames, which
any weights on that encoder can read.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, Field, ValidationError
from safetensors import SafetensorError

from amr_cli.encoders.interface import MOST_SLOW
from amr_cli.encoders.recording import FRAMES, LEVELS, SPECTRUM, Recording, Stream
from amr_cli.support.arrays import Floats
from amr_cli.support.errors import AmrError
from amr_cli.support.files import atomic
from amr_cli.support.timeline import Timeline

FORMAT_VERSION = 1
SUFFIX = ".sound"
CONTEXT_FRAMES = 8
"""Kept on either side of an example, since a frame's embedding depends on its neighbours."""


class Excerpt(NamedTuple):
    recording: Recording
    right: bool


class _Kept(BaseModel):
    """One example: which of its stored frames are its own, and not its context."""

    first: int = Field(ge=0)
    end: int = Field(gt=0)
    right: bool


class Fields(BaseModel, allow_inf_nan=False):
    format_version: int = FORMAT_VERSION
    text: str | None
    slow: int = Field(ge=1, le=MOST_SLOW)
    threshold: float = Field(ge=0, le=1)
    encoder: str
    weights: str
    """The identities of the encoder of the frames, and of the model that fitted the vectors."""
    frame_rate: float = Field(gt=0)
    sources: list[str] = []
    """The `recording_id` of each file that an example came from."""
    examples: list[_Kept] = []


class Detector(NamedTuple):
    fields: Fields
    vectors: Floats
    excerpts: Sequence[Excerpt]

    @classmethod
    def read(cls, path: Path) -> Self:
        if not path.is_file():
            raise AmrError(f"{path}: no such file")
        try:
            with safetensors.safe_open(path, "np") as file:
                metadata = file.metadata() or {}
            if int(metadata["format_version"]) > FORMAT_VERSION:
                raise AmrError(f"{path}: saved by a newer amr; upgrade to use it")
            fields = Fields.model_validate_json(metadata["fields"])
            arrays, rate = safetensors.numpy.load_file(path), fields.frame_rate
            excerpts = []
            for number, kept in enumerate(fields.examples):
                names = FRAMES, LEVELS, *[SPECTRUM] * (fields.slow > 1)
                streams = {name: Stream(arrays[f"{name}.{number}"], rate) for name in names}
                recording = Recording(
                    str(path), streams, Timeline(rate, kept.end / rate, kept.first)
                )
                excerpts.append(Excerpt(recording, kept.right))
            return cls(fields, arrays["vectors"], excerpts)
        except (SafetensorError, ValidationError, KeyError, ValueError) as error:
            raise AmrError(f"{path}: damaged, or not a detector that --save wrote") from error

    def packed(self) -> bytes:
        arrays, examples = {"vectors": self.vectors.astype(np.float32)}, []
        for number, (recording, right) in enumerate(self.excerpts):
            own = recording.streams[FRAMES].rows(recording.timeline.start, recording.timeline.end)
            rows = slice(max(own.start - CONTEXT_FRAMES, 0), own.stop + CONTEXT_FRAMES)
            for name in recording.streams.keys() & {FRAMES, LEVELS, SPECTRUM}:
                arrays[f"{name}.{number}"] = np.array(recording.streams[name].values[rows])
            examples.append(
                _Kept(first=own.start - rows.start, end=own.stop - rows.start, right=right)
            )
        fields = self.fields.model_copy(update={"examples": examples}).model_dump_json()
        metadata = {"format_version": str(FORMAT_VERSION), "fields": fields}
        return safetensors.numpy.save(arrays, metadata)

    def write(self, path: Path) -> None:
        with atomic(path) as scratch:
            scratch.write_bytes(self.packed())


def is_detector(given: object) -> bool:
    return not isinstance(given, Recording) and Path(str(given)).suffix.lower() == SUFFIX
