"""Encoding a file as a stream: reading runs ahead while windows are encoded."""

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from amr_cli.encoders.interface import WINDOW_SECONDS, AudioEncoder
from amr_cli.features.cache import FeatureCache
from amr_cli.features.recording import Recording
from amr_cli.support.arrays import Floats
from amr_cli.support.errors import AmrError, BadAudio
from amr_cli.support.files import digest, fingerprint
from amr_cli.support.parallel import ordered_map
from amr_cli.support.progress import Advance, progress
from amr_cli.support.timeline import Timeline, clock

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Selection:
    """Which part of a file to hear."""

    start: float = 0.0
    end: float | None = None
    channel: int | None = None

    def __post_init__(self) -> None:
        if self.start < 0 or (self.end is not None and self.end <= self.start):
            raise AmrError("the end must come after the start, and the start at 0 or later")

    def whole_windows(self) -> "Selection":
        """Widened to the file's own grid, so that a part has the same frames as the whole."""
        start = math.floor(self.start / WINDOW_SECONDS) * WINDOW_SECONDS
        end = self.end and math.ceil(self.end / WINDOW_SECONDS) * WINDOW_SECONDS
        return Selection(start, end, self.channel)


@dataclass(frozen=True)
class Extractor:
    encoder: AudioEncoder
    cache: FeatureCache | None = None

    def recording(self, path: Path, selection: Selection, show_progress: bool = True) -> Recording:
        """From the cache, or else encoded and put there."""
        recording = self._cached_or_encoded(path, selection.whole_windows(), show_progress)
        for warning in recording.warnings:
            log.warning("%s: %s", recording.name, warning)
        return recording.part(selection.start, selection.end)

    def _cached_or_encoded(self, path: Path, part: Selection, show_progress: bool) -> Recording:
        if self.cache is None or str(path) == "-" or not path.is_file():
            return self._encode(path, part, show_progress)
        # Taken before reading, so that a file which changes meanwhile is never found again.
        state = fingerprint(path)
        whole_key, key = (
            digest(state, self.encoder.identity, wanted)
            for wanted in (Selection(channel=part.channel).whole_windows(), part)
        )
        if cached := self.cache.get(whole_key) or self.cache.get(key):
            return replace(cached, name=str(path))
        recording = self._encode(path, part, show_progress)
        self.cache.put(key, recording)
        return recording

    def _encode(self, path: Path, part: Selection, show_progress: bool) -> Recording:
        # Imported here because a search of cached frames has no use for a decoder.
        from amr_cli.audio.reading import AudioFile, rechunk

        rate = self.encoder.spec.sample_rate
        with AudioFile(path) as audio:
            known_ends = [end for end in (part.end, audio.claimed_duration) if end]
            expected = min(known_ends) - part.start if known_ends else None
            audio.require_within_limit(expected or 0)
            windows = rechunk(audio.mono(rate, part.channel, part.start), WINDOW_SECONDS * rate)
            count = round((part.end - part.start) / WINDOW_SECONDS) if part.end else None
            with progress(f"encoding {path.name}", expected, show_progress) as advance:
                frames, seconds = self._frames(islice(windows, count), advance)
        if not seconds:
            after = f" from {clock(part.start)} on" if part.start else ""
            raise BadAudio(f"{audio.name}: has no audio{after}")
        audio.require_within_limit(seconds)
        timeline = Timeline.between(self.encoder.spec.frame_rate, part.start, part.start + seconds)
        return Recording(str(path), frames, timeline, tuple(audio.warnings))

    def _frames(self, windows: Iterator[Floats], advance: Advance) -> tuple[Floats, float]:
        """All windows' frames, (L, width), and the seconds that they cover."""
        spec = self.encoder.spec
        hop = spec.sample_rate // spec.frame_rate

        def encode(window: Floats) -> tuple[Floats, int]:
            frames = self.encoder.encode(np.pad(window, (0, -len(window) % hop)))
            return frames.astype(np.float16), len(window)

        # A buffer grows in place, where joining a list of blocks would need the room twice.
        buffer, samples, width = bytearray(), 0, 1
        for frames, count in ordered_map(encode, windows, self.encoder.threads):
            buffer += frames.tobytes()
            samples, width = samples + count, frames.shape[1]
            advance(count / spec.sample_rate)
        return np.frombuffer(buffer, np.float16).reshape(-1, width), samples / spec.sample_rate
