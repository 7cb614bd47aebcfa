"""Encoding one part of a recording, in this process or on a cluster's worker."""

import threading
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from amr_cli.audio.reading import AudioFile, rechunk
from amr_cli.encoders.interface import Framing
from amr_cli.engines.runtime import Engine
from amr_cli.features.recording import Embedded, Recording
from amr_cli.index.packing import BLOCK_SECONDS, pack_block, pack_coarse
from amr_cli.index.places import Stamp
from amr_cli.index.schema import Part
from amr_cli.search.model import Model
from amr_cli.support.arrays import Floats
from amr_cli.support.timeline import Timeline

PART_SECONDS = 240
PART_BLOCKS = PART_SECONDS // BLOCK_SECONDS

_thread = threading.local()


@dataclass(frozen=True)
class Encoding:
    """How an index hears its recordings."""

    model: Path
    model_stamp: str
    """A worker outlives a run, and another index may come to have the same path."""
    device: str
    engine: Engine
    channel: int | None
    track: int | None


def encode_part(encoding: Encoding, path: Path, stamp: Stamp, number: int) -> Part | None:
    """None if the recording ends before it. The result is the same whatever was encoded before."""
    model, start = _model(encoding), number * PART_SECONDS
    framing = model.extractor.encoder.framing
    size, rate = framing.window_seconds, framing.frame_rate
    # A frame's embedding depends on its neighbours, so some are encoded on either side.
    margin = -(-sum(model.manifest.network.alignment_dilations) // (size * rate)) or 1
    first, end = max(start // size - margin, 0), -(-(start + PART_SECONDS) // size) + margin

    reader: _Reader | None = getattr(_thread, "reader", None)
    _thread.reader = None  # After an error it is at no known place.
    if reader is None or not reader.goes_on_to((encoding, path, stamp), first):
        reader = _Reader((encoding, path, stamp), framing, first, 2 * margin + 1)
    frames, levels, seconds = model.extractor.frames(reader.windows(first, end))
    _thread.reader = reader
    heard = Timeline.between(rate, first * size, first * size + seconds)
    if not seconds or heard.end <= start:
        return None

    recording = Recording(str(path), frames, heard, levels=levels)
    recording = replace(recording, embedded=model.scorer().embedded(recording))
    part = pack_part(recording.part(start, start + PART_SECONDS), number)
    last = heard.end <= start + PART_SECONDS
    # A reader that began at the start has the whole file's warnings when it reaches the end.
    warnings = reader.audio.warnings if last or reader.seeks else []
    return part._replace(warnings=warnings, end=heard.end if last else None)


def pack_part(recording: Recording, number: int) -> Part:
    assert recording.embedded and recording.levels is not None
    (embeddings, states), rate = recording.embedded, int(recording.timeline.frame_rate)
    cuts = range(BLOCK_SECONDS * rate, len(states), BLOCK_SECONDS * rate)
    pieces = (np.split(values, cuts) for values in (embeddings, states, recording.levels))
    blocks = [pack_block(Embedded(*own), levels) for *own, levels in zip(*pieces, strict=True)]
    return Part(number * PART_BLOCKS, blocks, pack_coarse(embeddings, rate))


@lru_cache(maxsize=1)
def _model(encoding: Encoding) -> Model:
    return Model(encoding.model, device=encoding.device, engine=encoding.engine, cache=False)


class _Reader:
    """A file that cannot seek is kept open, so that its parts cost one pass and not one each."""

    def __init__(
        self, source: tuple[Encoding, Path, Stamp], framing: Framing, first: int, overlap: int
    ) -> None:
        encoding, path, _ = self._source = source
        self.audio = AudioFile(path, track=encoding.track)
        self.seeks = self.audio.seeks
        self._next = first if self.seeks else 0
        rate, size, _ = framing
        self._windows = rechunk(
            self.audio.mono(rate, encoding.channel, self._next * size), size * rate
        )
        self._recent: deque[Floats] = deque(maxlen=overlap)

    def goes_on_to(self, source: tuple[Encoding, Path, Stamp], first: int) -> bool:
        return source == self._source and not self.seeks and first >= self._earliest

    def windows(self, first: int, end: int) -> Iterator[Floats]:
        yield from list(self._recent)[first - self._earliest : end - self._earliest]
        while self._next < end and (window := next(self._windows, None)) is not None:
            self._recent.append(window)
            self._next += 1
            if self._next > first:
                yield window

    @property
    def _earliest(self) -> int:
        return self._next - len(self._recent)
