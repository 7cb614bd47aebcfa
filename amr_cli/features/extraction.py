"""Encoding a file as a stream: reading runs ahead while windows are encoded."""

import logging
import math
import os
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from amr_cli.audio.pipes import Source
from amr_cli.encoders.interface import AudioEncoder
from amr_cli.features.cache import FeatureCache
from amr_cli.features.older_entries import channels_if_plain
from amr_cli.features.recording import Recording
from amr_cli.support.arrays import Floats
from amr_cli.support.errors import AmrError, BadAudio
from amr_cli.support.files import digest, fingerprint, has_changed
from amr_cli.support.parallel import ordered_map
from amr_cli.support.progress import Advance, progress
from amr_cli.support.timeline import Timeline, clock

if TYPE_CHECKING:
    from amr_cli.audio.reading import AudioFile

log = logging.getLogger(__name__)

FLOOR_DB = -150
SURROUNDING_SECONDS = 10
CHANGED = "the file changed during the run, so results may not match it; run again"


@dataclass(frozen=True)
class Selection:
    """Which part of a file to hear."""

    start: float = 0.0
    end: float | None = None
    channel: int | None = None
    # Out of the repr, by which the cache knows a part.
    track: int | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.start < 0 or (self.end is not None and self.end <= self.start):
            raise AmrError("the end must come after the start, and the start at 0 or later")

    def widened(self, window_seconds: int) -> "Selection":
        """With its surroundings, out to the file's own grid, to get the frames of the whole."""
        start = math.floor(max(self.start - SURROUNDING_SECONDS, 0) / window_seconds)
        end = self.end and math.ceil((self.end + SURROUNDING_SECONDS) / window_seconds)
        return replace(self, start=start * window_seconds, end=end and end * window_seconds)


@dataclass(frozen=True)
class Extractor:
    encoder: AudioEncoder
    cache: FeatureCache | None = None
    tagger: AudioEncoder | None = None

    def recording(
        self,
        path: Source,
        selection: Selection,
        show_progress: bool = True,
        name: str | None = None,
    ) -> Recording:
        """From the cache, or else encoded and put there. A `name` is that of what `path` copies."""
        asked = path, name or str(path), selection, show_progress
        around = self._surroundings(*asked)
        if self.tagger:
            around = replace(around, tags=Extractor(self.tagger, self.cache)._surroundings(*asked))
        for warning in around.warnings:
            log.warning("%s: %s", around.name, warning)
        return around.within(selection.start, selection.end)

    def recordings(
        self, files: Mapping[str, Source], selection: Selection, verb: str
    ) -> Iterator[Recording]:
        """Each file under its name. Among several, a bad one is reported and passed over."""
        several = len(files) > 1
        with progress(f"{verb} {len(files)} files", len(files), several) as advance:
            for name, path in files.items():
                try:
                    yield self.recording(path, selection, not several, name)
                except (BadAudio, OSError) as error:
                    if not several:
                        raise
                    log.error("%s", error if isinstance(error, BadAudio) else f"{name}: {error}")
                advance(1)

    def _surroundings(
        self, path: Source, name: str, selection: Selection, show_progress: bool
    ) -> Recording:
        wider = selection.widened(self.encoder.framing.window_seconds)
        recording = self._cached_or_encoded(path, name, wider, show_progress)
        if recording is None or selection.start >= recording.timeline.end:
            after = f" from {clock(selection.start)} on" if selection.start else ""
            raise BadAudio(f"{name}: has no audio{after}")
        return recording.part(wider.start, wider.end)

    def _cached_or_encoded(
        self, path: Source, name: str, part: Selection, show_progress: bool
    ) -> Recording | None:
        if not (isinstance(path, Path) and name == str(path) and os.path.isfile(path)):
            return self._encode(path, name, part, show_progress)
        state = fingerprint(path)
        for wanted in dict.fromkeys([replace(part, start=0, end=None), part]):
            if cached := self._cached(path, state, wanted):
                return replace(cached, name=name)
        recording = self._encode(path, name, part, show_progress)
        if has_changed(path, state):
            log.warning("%s: %s", name, CHANGED)
        elif recording and self.cache:
            self.cache.put(self._key(state, part), recording)
        return recording

    def _key(self, state: str, part: Selection) -> str:
        track = () if part.track is None else (part.track,)
        return digest(state, self.encoder.identity, part, *track)

    def _cached(self, path: Path, state: str, part: Selection) -> Recording | None:
        cached = self.cache.get(self._key(state, part)) if self.cache else None
        if not (self.cache and cached and cached.counted):
            return cached
        channels = channels_if_plain(path, cached)
        if channels and channels > 1 and part.channel is None:
            # Its frames hold, but nothing looked for channels that cancel. That is done once.
            with self._windows(path, str(path), part) as (windows, audio):
                deque(windows, maxlen=0)
            cached = replace(cached, warnings=tuple(audio.warnings), counted=False)
            self.cache.put(self._key(state, part), cached)
        return cached if channels else None

    def _encode(
        self, path: Source, name: str, part: Selection, show_progress: bool
    ) -> Recording | None:
        from amr_cli.audio.length import expected_seconds, require_within_limit

        with self._windows(path, name, part) as (windows, audio):
            expected = expected_seconds(path, part.start, part.end)
            require_within_limit(audio.name, expected or 0)
            with progress(f"encoding {Path(name).name}", expected, show_progress) as advance:
                frames, levels, seconds = self.frames(windows, advance)
        if not seconds:
            return None
        frame_rate = self.encoder.framing.frame_rate
        timeline = Timeline.between(frame_rate, part.start, part.start + seconds)
        return Recording(name, frames, timeline, tuple(audio.warnings), levels)

    @contextmanager
    def _windows(
        self, path: Source, name: str, part: Selection
    ) -> Iterator[tuple[Iterator[Floats], "AudioFile"]]:
        # Imported here because a search of cached frames has no use for a decoder.
        from amr_cli.audio.reading import AudioFile, rechunk

        rate, window_seconds, _ = self.encoder.framing
        count = round((part.end - part.start) / window_seconds) if part.end else None
        with AudioFile(path, name, part.track) as audio:
            windows = rechunk(audio.mono(rate, part.channel, part.start), window_seconds * rate)
            yield islice(windows, count), audio

    def frames(
        self, windows: Iterator[Floats], advance: Advance = lambda _: None
    ) -> tuple[Floats, Floats, float]:
        """All windows' frames (L, width), their levels (L,), and the seconds that they cover."""
        rate, hop = self.encoder.framing.sample_rate, self.encoder.framing.hop

        @cache
        def silent(samples: int) -> Floats:
            """Encoded once, so that a long dropout takes no time."""
            return self.encoder.encode(np.zeros(samples, np.float32))

        def encode(window: Floats) -> tuple[Floats, Floats, int]:
            padded = np.pad(window, (0, -len(window) % hop))
            levels = 10 * np.log10(padded.reshape(-1, hop).var(1) + 10 ** (FLOOR_DB / 10))
            frames = self.encoder.encode(padded) if padded.any() else silent(len(padded))
            return frames, levels, len(window)

        # A buffer grows in place, where joining a list of blocks would need the room twice.
        all_frames, all_levels, samples, width = bytearray(), bytearray(), 0, 1
        for frames, levels, count in ordered_map(encode, windows, self.encoder.threads):
            all_frames += frames.astype(np.float16).tobytes()
            all_levels += levels.astype(np.float16).tobytes()
            samples, width = samples + count, frames.shape[1]
            advance(count / rate)
        frames = np.frombuffer(all_frames, np.float16).reshape(-1, width)
        return frames, np.frombuffer(all_levels, np.float16), samples / rate
