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
from amr_cli.encoders.recording import FRAMES, LEVELS, Recording, Stream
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
    is_planted: bool = False


class _Kept(BaseModel):
    """One example: its rows of the frames, and among those its own."""

    rows: tuple[int, int]
    own: tuple[int, int]
    right: bool
    is_planted: bool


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
            for kept in fields.examples:
                rows = slice(*kept.rows)
                streams = {name: Stream(arrays[name][rows], rate) for name in (FRAMES, LEVELS)}
                timeline = Timeline(rate, kept.own[1] / rate, kept.own[0])
                recording = Recording(str(path), streams, timeline)
                excerpts.append(Excerpt(recording, kept.right, kept.is_planted))
            return cls(fields, arrays["vectors"], excerpts)
        except (SafetensorError, ValidationError, KeyError, ValueError) as error:
            raise AmrError(f"{path}: damaged, or not a detector that --save wrote") from error

    def packed(self) -> bytes:
        frames, levels, examples, count = [], [], [], 0
        for recording, right, is_planted in self.excerpts:
            stream, timeline = recording.streams[FRAMES], recording.timeline
            own = stream.rows(timeline.start, timeline.end)
            rows = slice(max(own.start - CONTEXT_FRAMES, 0), own.stop + CONTEXT_FRAMES)
            frames.append(stream.values[rows])
            levels.append(recording.streams[LEVELS].values[rows])
            places = count, (count := count + len(frames[-1]))
            inside = own.start - rows.start, own.stop - rows.start
            examples.append(_Kept(rows=places, own=inside, right=right, is_planted=is_planted))
        arrays = {"vectors": self.vectors.astype(np.float32)}
        if examples:
            arrays |= {FRAMES: np.concatenate(frames), LEVELS: np.concatenate(levels)}
        fields = self.fields.model_copy(update={"examples": examples}).model_dump_json()
        metadata = {"format_version": str(FORMAT_VERSION), "fields": fields}
        return safetensors.numpy.save(arrays, metadata)

    def write(self, path: Path) -> None:
        with atomic(path) as scratch:
            scratch.write_bytes(self.packed())


def is_detector(given: object) -> bool:
    return not isinstance(given, Recording) and Path(str(given)).suffix.lower() == SUFFIX
