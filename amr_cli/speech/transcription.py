"""Transcribing a recording as it is decoded: only where there is speech, and on every core."""

import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from amr_cli.encoders.transcript import (
    DEFAULT_SPEECH_MODEL,
    SECTION_SECONDS,
    SPEECH_RATE,
    WORDS,
    SpeechOptions,
    Transcript,
)
from amr_cli.speech import weights
from amr_cli.speech.utterances import batches, quietest_point
from amr_cli.speech.voices import distinct_voices
from amr_cli.support.arrays import Floats
from amr_cli.support.extras import require_extra
from amr_cli.support.files import digest
from amr_cli.support.parallel import cores
from amr_cli.support.progress import Advance

if TYPE_CHECKING:
    from amr_cli.speech.recognition import Recogniser

# Raise this when the same audio would give other words.
VERSION = 2


class WhisperTranscriber:
    """The model loads only when there is something to transcribe."""

    def __init__(self, options: SpeechOptions) -> None:
        require_extra("speech", "finding spoken words")
        self._source = options.model or DEFAULT_SPEECH_MODEL
        # A locale such as en-GB names its language too.
        self._language = options.language and re.split("[-_]", options.language.lower())[0]
        self.identity = digest(weights.identity(self._source), self._language, VERSION)
        self.stream = WORDS + self.identity
        self._recogniser: Recogniser | None = None

    def load(self) -> "Recogniser":
        if self._recogniser is None:
            from amr_cli.speech.recognition import Recogniser

            self._recogniser = Recogniser(weights.converted(self._source), self._language)
        return self._recogniser

    @contextmanager
    def begin(
        self, start: float, advance: Advance = lambda _: None, section: int | None = None
    ) -> Iterator["_Transcription"]:
        pool = ThreadPoolExecutor(cores())
        try:
            yield _Transcription(self.load(), pool, start, advance, section)
        finally:
            pool.shutdown(cancel_futures=True)


class _Transcription:
    """A section ends at the quietest point of the window that follows its nominal end."""

    def __init__(
        self,
        recogniser: "Recogniser",
        pool: Executor,
        start: float,
        advance: Advance,
        only: int | None,
    ) -> None:
        self._recogniser, self._pool, self._advance, self._only = recogniser, pool, advance, only
        self._held: list[Floats] = []
        self._held_from = self._position = round(start * SPEECH_RATE)
        self._pending: deque[tuple[Future[Transcript], float]] = deque()
        """Each with the seconds of the recording that it stands for."""
        self._done: list[Transcript] = []

    def hear(self, window: Floats) -> None:
        ends_a_section = self._position and not self._position % (SECTION_SECONDS * SPEECH_RATE)
        self._position += len(window)
        cut = quietest_point(abs(window).max(1)) if ends_a_section and self._held else len(window)
        self._held.append(window[:cut])
        if cut < len(window):
            self._submit_section()
            self._held = [window[cut:]]

    def finish(self) -> Transcript:
        if self._held:
            self._submit_section()
        self._collect(leaving=0)
        return Transcript.joined(self._done)

    def _submit_section(self) -> None:
        samples, start = np.concatenate(self._held), self._held_from / SPEECH_RATE
        self._held_from += len(samples)
        if self._only not in (None, start // SECTION_SECONDS):
            return
        found = [batch for voice in distinct_voices(samples) for batch in batches(voice, start)]
        for batch in found:
            future = self._pool.submit(self._recogniser.transcribe, batch)
            self._pending.append((future, len(samples) / SPEECH_RATE / len(found)))
        if not found:
            self._advance(len(samples) / SPEECH_RATE)
        self._collect(leaving=2 * cores())

    def _collect(self, leaving: int) -> None:
        while len(self._pending) > leaving:
            future, seconds = self._pending.popleft()
            self._done.append(future.result())
            self._advance(seconds)
