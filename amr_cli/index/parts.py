"""Encoding one part of a recording, in this process or on a cluster's worker."""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

from amr_cli.audio.reading import AudioFile
from amr_cli.encoders.interface import WINDOW_SECONDS, AudioEncoder
from amr_cli.encoders.recording import EMBEDDINGS
from amr_cli.encoders.transcript import SPEECH_RATE, SpeechOptions, Transcriber
from amr_cli.encoders.windows import LevelMeter, Window, encode_windows, sample_rates
from amr_cli.index.packing import PART_SECONDS, pack_part
from amr_cli.index.places import Stamp
from amr_cli.index.schema import Part
from amr_cli.model.runtime import Engine
from amr_cli.search.api import Model
from amr_cli.support.errors import AmrError
from amr_cli.support.timeline import Breaks

_thread = threading.local()


@dataclass(frozen=True)
class Encoding:
    """How an index hears its recordings."""

    model: Path
    model_state: str
    """A worker outlives a run, and another index may come to have the same path."""
    device: str
    engine: Engine
    channel: int | None
    track: int | None
    taggers: tuple[tuple[str, str], ...]
    """The name of each one's stream, and where to load it from."""
    speech: SpeechOptions | None = None
    slow: int = 1


def encode_part(
    encoding: Encoding, path: Path, stamp: Stamp, streams: tuple[str, ...], number: int
) -> Part | None:
    """The `streams` of part `number`, or None if the recording ends before it.

    The result is the same whatever was encoded before.
    """
    model, start = _model(encoding), number * PART_SECONDS
    encoders = list(model.extractor.encoders) if EMBEDDINGS in streams else []
    encoders += [_tagger(encoding, *tagger) for tagger in encoding.taggers if tagger[0] in streams]
    speech = transcriber(encoding.speech) if encoding.speech else None
    if speech and speech.stream not in streams:
        speech = None
    # A frame's embedding depends on its neighbours, so some are encoded on either side.
    reach = sum(model.manifest.network.alignment_dilations) / model.manifest.frame_rate
    margin = max(math.ceil(reach / WINDOW_SECONDS), 1)
    first = max(start // WINDOW_SECONDS - margin, 0)
    end = (start + PART_SECONDS) // WINDOW_SECONDS + margin

    encoders = encoders or [LevelMeter(model.stored.encoders.audio.framing)]  # For the length.
    task, rates = (encoding, path, stamp, streams), sample_rates(encoders)
    reader: _Reader | None = getattr(_thread, "reader", None)
    _thread.reader = None  # After an error it is at no known place.
    if reader is None or not reader.goes_on_to(task, first):
        audio = AudioFile(path, track=encoding.track)
        read = partial(
            audio.windows,
            rates,
            WINDOW_SECONDS,
            encoding.channel,
            unmixed_rate=SPEECH_RATE if speech else None,
            heeds_band=True,
        )
        reader = _Reader(task, audio, read, first, overlap=2 * margin + 1)
    windows, began = reader.windows(first, end), first * WINDOW_SECONDS
    with speech.begin(began, section=number) if speech else nullcontext() as words:
        heard = encode_windows(str(path), encoders, windows, began, transcription=words)
    _thread.reader = reader
    if heard is None or heard.timeline.end <= start:
        return None

    part = pack_part(model.scorer().embedded(heard) if EMBEDDINGS in streams else heard, number)
    if speech and heard.words:
        part = part._replace(streams={**part.streams, speech.stream: [heard.words.pack()]})
    last = heard.timeline.end <= start + PART_SECONDS
    # A reader that began at the start has the whole file's warnings when it reaches the end.
    warnings = reader.audio.warnings if last or reader.seeks else []
    end_at, breaks = heard.timeline.end if last else None, reader.audio.breaks
    return part._replace(warnings=warnings, end=end_at, breaks=breaks if warnings else Breaks())


@lru_cache(maxsize=1)
def _model(encoding: Encoding) -> Model:
    return Model(
        encoding.model,
        device=encoding.device,
        engine=encoding.engine,
        cache=False,
        slow=encoding.slow,
    )


@lru_cache(maxsize=1)
def transcriber(speech: SpeechOptions) -> Transcriber:
    from amr_cli.speech.transcription import WhisperTranscriber

    return WhisperTranscriber(speech)


@lru_cache(maxsize=4)
def _tagger(encoding: Encoding, stream: str, source: str) -> AudioEncoder:
    try:
        tagger = _model(encoding).load_tagger(source)
    except AmrError as error:
        raise AmrError(f"{error} (the index has this tagger; --tagger says where it is)") from error
    if tagger.stream != stream:
        raise AmrError(f"{source}: is not the tagger that it was; give it again with --tagger")
    return tagger


class _Reader:
    """A file that cannot seek is kept open, so that its parts cost one pass and not one each."""

    def __init__(
        self,
        task: object,
        audio: AudioFile,
        windows_from: Callable[[float], Iterator[Window]],
        first: int,
        overlap: int,
    ) -> None:
        self._task, self.audio, self.seeks = task, audio, audio.seeks
        self._next = first if self.seeks else 0
        self._windows = windows_from(self._next * WINDOW_SECONDS)
        self._recent: deque[Window] = deque(maxlen=overlap)

    def goes_on_to(self, task: object, first: int) -> bool:
        return task == self._task and not self.seeks and first >= self._earliest

    def windows(self, first: int, end: int) -> Iterator[Window]:
        yield from list(self._recent)[first - self._earliest : end - self._earliest]
        while self._next < end and (window := next(self._windows, None)) is not None:
            self._recent.append(window)
            self._next += 1
            if self._next > first:
                yield window

    @property
    def _earliest(self) -> int:
        return self._next - len(self._recent)
