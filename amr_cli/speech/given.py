"""Transcripts that a user already has: SRT, WebVTT, or the JSON of `amr transcribe`."""

import glob
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from amr_cli.encoders.transcript import Transcript
from amr_cli.speech.spelling import UNSPACED
from amr_cli.support.cues import Cue, read_cues
from amr_cli.support.errors import AmrError, BadAudio
from amr_cli.support.files import read_text
from amr_cli.support.settings import explain

BESIDE = "beside"
SUFFIXES = ".srt", ".vtt", ".json"
_SPEAKER = re.compile(r"^[\s>-]*(?:(?:[^\W\d_a-z][\w.'-]* ?){1,3}\d*:(?:\s|$))?", re.MULTILINE)
_SOUND = re.compile(r"\[[^\]]*\]|^[\s>-]*\([^)]*\)|\([^)a-z]*\)|[\u266a\u266b]", re.MULTILINE)
_IS_UNSPACED = re.compile(rf"\W*[{UNSPACED}]")


class _Word(BaseModel, allow_inf_nan=False):
    word: str
    start: float = Field(ge=0)
    end: float = Field(ge=0)
    probability: float = Field(1.0, ge=0, le=1)


class _Written(BaseModel):
    words: list[_Word]


class GivenTranscripts:
    """`source` is the file of one recording, or `BESIDE`."""

    def __init__(self, source: str) -> None:
        self._source, self._recording = source, ""

    def __call__(self, recording: str) -> Transcript:
        if (path := self.path_for(recording)) is None:
            raise BadAudio(f"{recording}: has no .srt, .vtt or .json of its name beside it")
        try:
            return read_transcript(path)
        except AmrError as error:
            raise BadAudio(str(error)) from error

    def path_for(self, recording: str) -> Path | None:
        if self._source == BESIDE:
            return _beside(Path(recording))
        self._recording = self._recording or recording
        if self._recording != recording:
            raise AmrError(
                f"{self._source} cannot be the transcript of several recordings; "
                f"use --transcript {BESIDE}"
            )
        return Path(self._source)


def _beside(recording: Path) -> Path | None:
    """Such as talk.srt, or else talk.en.srt or talk.wav.srt."""
    pattern = (
        rf"{re.escape(recording.stem)}(\.[a-zA-Z]{{2,3}}(-\w+)?|{re.escape(recording.suffix)})?"
    )
    near = recording.parent.glob(f"{glob.escape(recording.stem)}.*")
    paths = [p for p in near if p.suffix.lower() in SUFFIXES and re.fullmatch(pattern, p.stem)]
    paths = sorted([path for path in paths if path.stem == recording.stem] or paths)
    if len(paths) > 1:
        raise BadAudio(
            f"{recording}: {paths[0].name} and {paths[1].name} are both beside it; keep one"
        )
    return next(iter(paths), None)


def read_transcript(path: Path) -> Transcript:
    if not path.exists():
        raise AmrError(f"{path}: no such file")
    if (text := read_text(path)).lstrip().startswith("{"):
        try:
            words = _Written.model_validate_json(text).words
        except ValidationError as error:
            raise AmrError(
                f"{path}: not as `amr transcribe` writes it ({explain(error)})"
            ) from error
    else:
        words = list(_cue_words(read_cues(path)))
    if backwards := next((word for word in words if word.end < word.start), None):
        raise AmrError(f'{path}: "{backwards.word}" ends at {backwards.end:g} s, before it starts')
    texts = (word.word.strip() for word in words)
    values = np.reshape([(w.start, w.end, w.probability) for w in words], (-1, 3)).astype("<f4")
    return Transcript(tuple(" " * (not _IS_UNSPACED.match(text)) + text for text in texts), values)


def _cue_words(cues: list[Cue]) -> Iterator[_Word]:
    """A cue has no times for its words, so each lasts as long as the cue."""
    cues = sorted(cues, key=lambda cue: cue.start)
    lines = [[line.strip() for line in cue.text.splitlines() if line.strip()] for cue in cues]
    repeats = [0, *(_repeated(before, own) for before, own in pairwise(lines))]
    # In other subtitles, a line that comes twice was said twice.
    is_rolling = 2 * sum(map(bool, repeats)) >= len(cues) and any(
        0 < count < len(own) for count, own in zip(repeats, lines, strict=False)
    )
    for cue, own, count in zip(cues, lines, repeats, strict=False):
        spoken = _SPEAKER.sub("", _SOUND.sub("", "\n".join(own[count * is_rolling :])))
        yield from (_Word(word=word, start=cue.start, end=cue.end) for word in spoken.split())


def _repeated(before: list[str], lines: list[str]) -> int:
    """How many of its first lines are the last of the cue before, as in automatic captions."""
    return max((n for n in range(1, len(lines) + 1) if before[-n:] == lines[:n]), default=0)
