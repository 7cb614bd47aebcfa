"""The words that are spoken in a recording, and the calls that a transcriber answers."""

import json
import zlib
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from itertools import chain, compress
from typing import NamedTuple, Protocol, Self

import numpy as np

from amr_cli.support.arrays import Floats
from amr_cli.support.progress import Advance

WORDS = "words "
"""How the name of every transcriber's stream begins."""
GIVEN_WORDS = f"{WORDS}given "
"""The same for a user's own transcript."""
SPEECH_RATE = 16_000
SECTION_SECONDS = 240
"""Sections are transcribed independently, so an index's parts give the same words as a file."""
DEFAULT_SPEECH_MODEL = "openai/whisper-base"


class SpeechOptions(NamedTuple):
    model: str | None = None
    language: str | None = None


class Match(NamedTuple):
    """Where a phrase is said, or a topic is discussed."""

    start: float
    end: float
    confidence: float


class Word(NamedTuple):
    word: str
    start: float
    end: float
    probability: float


@dataclass(frozen=True)
class Caption:
    """What a subtitle shows: up to two lines of speech, or a sound in brackets."""

    start: float
    end: float
    text: str
    words: tuple[Word, ...] = ()
    """Each with its own times. A sound has none."""


@dataclass(frozen=True, eq=False)
class Transcript:
    words: tuple[str, ...] = ()
    """As written: each has its punctuation, and any space that comes before it.

    They are in order of time, but where channels differ, a section has each one's words in turn.
    """
    values: Floats = field(default_factory=lambda: np.empty((0, 3), "<f4"))
    """(words, 3): start and end in seconds, and the recogniser's probability."""
    sentences: Floats | None = None
    """The table of its sentences' vectors, if an index has that."""

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        every = [cls(), *parts]
        words = tuple(chain.from_iterable(part.words for part in every))
        return cls(words, np.concatenate([part.values for part in every], dtype="<f4"))

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        """Damage raises ValueError or zlib.error."""
        words, values = zlib.decompress(packed).split(b"\n", 1)
        return cls(tuple(json.loads(words)), np.frombuffer(values, "<f4").reshape(-1, 3))

    def pack(self) -> bytes:
        return zlib.compress(json.dumps(self.words).encode() + b"\n" + self.values.tobytes())

    def within(self, start: float, end: float) -> "Transcript":
        """The words whose middles are in a span."""
        middles = self.values[:, :2].mean(1)
        inside = (start <= middles) & (middles < end)
        return Transcript(tuple(compress(self.words, inside)), self.values[inside])

    def rows(self, start: float, end: float) -> list[slice]:
        """The words that overlap a span in seconds: a run of them for each voice."""
        inside = (self.values[:, 1] > np.float32(start)) & (self.values[:, 0] < np.float32(end))
        rows = np.flatnonzero(inside)
        follows = (np.diff(rows) == 1) & (np.diff(self.values[rows, 0]) >= 0)
        voices = np.split(rows, np.flatnonzero(~follows) + 1) if rows.size else []
        return [slice(int(own[0]), int(own[-1]) + 1) for own in voices]

    def text(self, rows: slice = slice(None)) -> str:
        return "".join(self.words[rows]).strip()


class Transcription(Protocol):
    """One pass over a recording."""

    def hear(self, window: Floats) -> None:
        """The next window, (samples, channels), at `SPEECH_RATE`."""

    def finish(self) -> Transcript: ...


class Transcriber(Protocol):
    identity: str
    """Equal for transcribers that give the same words."""
    stream: str
    """`WORDS`, and then its identity."""

    def load(self) -> object:
        """Raises AmrError if it cannot run. Otherwise it loads when it is first needed."""

    def begin(
        self, start: float, advance: Advance = ..., section: int | None = None
    ) -> AbstractContextManager[Transcription]:
        """For windows from `start` seconds on. With a `section`, the rest is only its margin."""
        ...
