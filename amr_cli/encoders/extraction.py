"""Encoding a file into streams, from one decode and through the cache."""

import logging
import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from amr_cli.audio.channels import OTHER_TRACKS
from amr_cli.audio.pipes import Source
from amr_cli.encoders.cache import FeatureCache
from amr_cli.encoders.interface import WINDOW_SECONDS, AudioEncoder
from amr_cli.encoders.recording import Recording
from amr_cli.encoders.transcript import SPEECH_RATE, Transcriber, Transcript
from amr_cli.encoders.windows import LevelMeter, encode_window, encode_windows, sample_rates
from amr_cli.support.errors import AmrError, BadAudio, warn_about
from amr_cli.support.files import digest, fingerprint, has_changed
from amr_cli.support.progress import progress
from amr_cli.support.timeline import Timeline, clock

log = logging.getLogger(__name__)

SECONDS_BEFORE, SECONDS_AFTER = 40, 10
"""The context of a part: as much as the network hears of a frame's surroundings."""
CHANGED = "the file changed during the run, so results may not match it; run again"

Maker = AudioEncoder | Transcriber
"""What makes one stream."""


@dataclass(frozen=True)
class Selection:
    """Which part of a file to hear."""

    start: float = 0.0
    end: float | None = None
    channel: int | None = None
    track: int | None = None

    def __post_init__(self) -> None:
        if self.start < 0 or (self.end is not None and self.end <= self.start):
            raise AmrError("the end must come after the start, and the start at 0 or later")

    def widened(self) -> "Selection":
        """With context, out to whole windows, so that its frames are those of the whole file."""
        start = math.floor(max(self.start - SECONDS_BEFORE, 0) / WINDOW_SECONDS)
        end = self.end and math.ceil((self.end + SECONDS_AFTER) / WINDOW_SECONDS)
        return replace(self, start=start * WINDOW_SECONDS, end=end and end * WINDOW_SECONDS)


@dataclass(frozen=True)
class Extractor:
    encoders: Sequence[AudioEncoder]
    """Each makes one stream. The first one's frames are the recording's timeline."""
    cache: FeatureCache | None = None
    transcriber: Transcriber | None = None
    given: Callable[[str], Transcript] | None = None
    """In place of a transcriber: the user's own transcript of a recording, by its name."""

    def recording(
        self,
        path: Source,
        selection: Selection,
        show_progress: bool = True,
        name: str | None = None,
    ) -> Recording:
        """Streams that are not cached are encoded. A `name` is that of what `path` copies."""
        name, wider = name or str(path), selection.widened()
        given = self.given(name) if self.given else None
        is_file = isinstance(path, Path) and name == str(path) and os.path.isfile(path)
        state = fingerprint(path) if isinstance(path, Path) and is_file else None
        makers: list[Maker] = [*self.encoders, *filter(None, [self.transcriber])]
        found = {maker.stream: self._cached(maker, state, wider) for maker in makers}
        if missing := [maker for maker in makers if not found[maker.stream]]:
            encoded = self._encode(missing, path, name, selection, show_progress)
            found |= encoded
            if state and has_changed(Path(name), state):
                log.warning("%s: %s", name, CHANGED)
            elif state and self.cache and encoded:
                for maker in missing:
                    self.cache.put(cache_key(maker, state, wider), encoded[maker.stream])
        recording = found[self.encoders[0].stream]
        if recording is None or selection.start >= recording.timeline.end:
            after = f" from {clock(selection.start)} on" if selection.start else ""
            raise BadAudio(f"{name}: has no audio{after}")
        only_words = (self.transcriber or given) and isinstance(self.encoders[0], LevelMeter)
        for warning in recording.warnings:
            if not (only_words and is_file and warning.endswith(OTHER_TRACKS)):
                warn_about(name, warning)
        entries = list(filter(None, found.values()))
        streams = {key: stream for entry in entries for key, stream in entry.streams.items()}
        recording = replace(recording, name=name, streams=streams, words=entries[-1].words)
        if given:
            recording = replace(recording, words=given)
            if wider.end is None and given.values[:, 0].max(initial=0) > recording.timeline.end:
                warn_about(name, "its transcript goes on after its end, so may be of other audio")
        else:
            recording = self._as_long_as_its_words(recording)
        recording = recording.part(wider.start, wider.end)
        return recording.within(selection.start, selection.end)

    def recordings(
        self, files: Mapping[str, Source], selection: Selection, verb: str
    ) -> Iterator[Recording]:
        """Each file under its name. Among several, a bad one is reported and skipped."""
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

    def _as_long_as_its_words(self, recording: Recording) -> Recording:
        """Another track may go on speaking after the one that is encoded. That one is silent."""
        end = float(recording.words.values[:, 1].max(initial=0)) if recording.words else 0
        if end <= recording.timeline.end + 1 / recording.timeline.frame_rate:
            return recording
        streams = {}
        for encoder in self.encoders:
            stream = recording.streams[encoder.stream]
            silence = encode_window(encoder, np.zeros(encoder.framing.hop, np.float32))[-1:]
            rows = math.ceil(end * stream.frame_rate) - stream.first - len(stream.values)
            values = np.concatenate([stream.values, silence.repeat(max(rows, 0), axis=0)])
            streams[encoder.stream] = replace(stream, values=values)
        return replace(recording, streams=streams, timeline=replace(recording.timeline, end=end))

    def _cached(self, maker: Maker, state: str | None, part: Selection) -> Recording | None:
        """An entry for the whole file serves any part of it."""
        if self.cache and state:
            for wanted in dict.fromkeys([replace(part, start=0, end=None), part]):
                if cached := self.cache.get(cache_key(maker, state, wanted)):
                    return cached
        return None

    def _encode(
        self,
        makers: Sequence[Maker],
        path: Source,
        name: str,
        asked: Selection,
        show_progress: bool,
    ) -> dict[str, Recording]:
        """A recording of one stream for each maker, by the stream's name; none if it is empty."""
        # Imported here because a search of cached streams has no use for a decoder.
        from amr_cli.audio.length import expected_seconds, require_within_limit
        from amr_cli.audio.reading import AudioFile

        transcriber = self.transcriber if self.transcriber in makers else None
        encoders = [encoder for encoder in self.encoders if encoder in makers]
        encoders = encoders or [LevelMeter(self.encoders[0].framing)]  # To measure the length.
        rates, unmixed = sample_rates(encoders), SPEECH_RATE if transcriber else None
        hears_sounds = not isinstance(self.encoders[0], LevelMeter)
        part = asked.widened()
        # The seconds that widening adds, which must not count towards the limit on length.
        context = asked.start - part.start + (part.end or 0) - (asked.end or 0)
        count = round((part.end - part.start) / WINDOW_SECONDS) if part.end else None
        with AudioFile(path, name, part.track) as audio:
            expected = expected_seconds(path, asked.start, asked.end)
            require_within_limit(audio.name, expected or 0)
            windows = audio.windows(
                rates, WINDOW_SECONDS, part.channel, part.start, context, unmixed, hears_sounds
            )
            windows = islice(windows, count)
            title = f"{'transcribing' if transcriber else 'encoding'} {Path(name).name}"
            with progress(title, expected and expected + context, show_progress) as advance:
                if transcriber:  # It is the slower of the two, so the bar follows it.
                    with transcriber.begin(part.start, advance) as words:
                        whole = encode_windows(
                            name, encoders, windows, part.start, transcription=words
                        )
                else:
                    whole = encode_windows(name, encoders, windows, part.start, advance)
        if whole is None:
            return {}
        empty = Recording(name, {}, whole.timeline, tuple(audio.warnings), audio.breaks)
        return {
            key: replace(
                empty,
                streams={key: stream},
                timeline=Timeline(stream.frame_rate, whole.timeline.end, stream.first),
            )
            for key, stream in whole.streams.items()
        } | ({transcriber.stream: replace(empty, words=whole.words)} if transcriber else {})


def cache_key(maker: Maker, state: str, part: Selection) -> str:
    return digest(state, maker.stream, maker.identity, part)
