"""Encoding a file as a stream: reading runs ahead while windows are encoded."""

import logging
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from amr_cli.encoders.interface import AudioEncoder
from amr_cli.features.cache import FeatureCache
from amr_cli.features.recording import Recording
from amr_cli.support.arrays import Floats
from amr_cli.support.errors import AmrError, BadAudio
from amr_cli.support.files import digest, fingerprint
from amr_cli.support.parallel import ordered_map
from amr_cli.support.progress import Advance, progress
from amr_cli.support.timeline import Timeline, clock

log = logging.getLogger(__name__)

FLOOR_DB = -150


@dataclass(frozen=True)
class Selection:
    """Which part of a file to hear."""

    start: float = 0.0
    end: float | None = None
    channel: int | None = None

    def __post_init__(self) -> None:
        if self.start < 0 or (self.end is not None and self.end <= self.start):
            raise AmrError("the end must come after the start, and the start at 0 or later")

    def whole_windows(self, seconds: int) -> "Selection":
        """Widened to the file's own grid, so that a part has the same frames as the whole."""
        start = math.floor(self.start / seconds) * seconds
        end = self.end and math.ceil(self.end / seconds) * seconds
        return Selection(start, end, self.channel)


@dataclass(frozen=True)
class Extractor:
    encoder: AudioEncoder
    cache: FeatureCache | None = None

    def recording(
        self, path: Path, selection: Selection, show_progress: bool = True, name: str | None = None
    ) -> Recording:
        """From the cache, or else encoded and put there. A `name` is that of what `path` copies."""
        part = selection.whole_windows(self.encoder.framing.window_seconds)
        recording = self._cached_or_encoded(path, name or str(path), part, show_progress)
        for warning in recording.warnings:
            log.warning("%s: %s", recording.name, warning)
        return recording.part(selection.start, selection.end)

    def recordings(
        self, files: Mapping[str, Path], selection: Selection, verb: str
    ) -> Iterator[Recording]:
        """Each file under its name. Among several, a bad one is reported and passed over."""
        several = len(files) > 1
        with progress(f"{verb} {len(files)} files", len(files), several) as advance:
            for name, path in files.items():
                try:
                    yield self.recording(path, selection, not several, name)
                except BadAudio as error:
                    if not several:
                        raise
                    log.error("%s", error)
                advance(1)

    def _cached_or_encoded(
        self, path: Path, name: str, part: Selection, show_progress: bool
    ) -> Recording:
        if self.cache is None or name == "-" or name != str(path) or not path.is_file():
            return self._encode(path, name, part, show_progress)
        # Taken before reading, so that a file which changes meanwhile is never found again.
        state = fingerprint(path)
        whole_key, key = (
            digest(state, self.encoder.identity, wanted)
            for wanted in (Selection(0, None, part.channel), part)
        )
        if cached := self.cache.get(whole_key) or self.cache.get(key):
            return replace(cached, name=name)
        recording = self._encode(path, name, part, show_progress)
        self.cache.put(key, recording)
        return recording

    def _encode(self, path: Path, name: str, part: Selection, show_progress: bool) -> Recording:
        # Imported here because a search of cached frames has no use for a decoder.
        from amr_cli.audio.reading import AudioFile, rechunk

        rate, window_seconds, frame_rate = self.encoder.framing
        with AudioFile(path, name) as audio:
            known_ends = [end for end in (part.end, audio.claimed_duration) if end]
            expected = min(known_ends) - part.start if known_ends else None
            audio.require_within_limit(expected or 0)
            windows = rechunk(audio.mono(rate, part.channel, part.start), window_seconds * rate)
            count = round((part.end - part.start) / window_seconds) if part.end else None
            with progress(f"encoding {Path(name).name}", expected, show_progress) as advance:
                frames, levels, seconds = self._frames(islice(windows, count), advance)
        if not seconds:
            after = f" from {clock(part.start)} on" if part.start else ""
            raise BadAudio(f"{audio.name}: has no audio{after}")
        audio.require_within_limit(seconds)
        timeline = Timeline.between(frame_rate, part.start, part.start + seconds)
        return Recording(name, frames, timeline, tuple(audio.warnings), levels)

    def _frames(self, windows: Iterator[Floats], advance: Advance) -> tuple[Floats, Floats, float]:
        """All windows' frames (L, width), their levels (L,), and the seconds that they cover."""
        rate, hop = self.encoder.framing.sample_rate, self.encoder.framing.hop

        def encode(window: Floats) -> tuple[Floats, Floats, int]:
            padded = np.pad(window, (0, -len(window) % hop))
            levels = 10 * np.log10(padded.reshape(-1, hop).var(1) + 10 ** (FLOOR_DB / 10))
            return self.encoder.encode(padded), levels, len(window)

        # A buffer grows in place, where joining a list of blocks would need the room twice.
        all_frames, all_levels, samples, width = bytearray(), bytearray(), 0, 1
        for frames, levels, count in ordered_map(encode, windows, self.encoder.threads):
            all_frames += frames.astype(np.float16).tobytes()
            all_levels += levels.astype(np.float16).tobytes()
            samples, width = samples + count, frames.shape[1]
            advance(count / rate)
        frames = np.frombuffer(all_frames, np.float16).reshape(-1, width)
        return frames, np.frombuffer(all_levels, np.float16), samples / rate
