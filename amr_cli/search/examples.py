"""From clips, spans of recordings and marks to a query."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from amr_cli.engines.scorer import Scorer
from amr_cli.features.recording import Recording
from amr_cli.query.examples import Example, ExampleFitter
from amr_cli.query.query import Query
from amr_cli.search.marks import Mark, read_marks
from amr_cli.store.known_sounds import KnownSounds
from amr_cli.support.arrays import Bools
from amr_cli.support.errors import AmrError
from amr_cli.support.tables import tidy
from amr_cli.support.timeline import clock, parse_time

Given = str | os.PathLike[str] | Recording
"""FILE, FILE#t=START,END, a CSV of marks, or what `Model.encode` gave."""
Encode = Callable[[Path, float, float | None], Recording]
"""A part of a file, from its start to its end in seconds."""

SILENT_DBFS = -85
AUDIBLE_RANGE_DB = 25
STANDS_OUT_DB = 10
LONGEST_OVERRUN = 0.5


class Excerpt(NamedTuple):
    recording: Recording
    right: bool


class Request(NamedTuple):
    """What one query is to be made from."""

    name: str
    text: str | None
    excerpts: list[Excerpt]


def gather(
    texts: Sequence[str], like: Sequence[Given], unlike: Sequence[Given], encode: Encode
) -> list[Request]:
    """One for each text. With no text, marks bring their own."""
    if wrong := [x for x in (*like, *unlike) if not isinstance(x, str | os.PathLike | Recording)]:
        raise AmrError(
            f"an example must be a path, or a Recording from encode; not {type(wrong[0]).__name__}"
        )
    if any(map(_is_marks, unlike)):
        raise AmrError("marks say themselves which are wrong; give them to --like")
    tables = [Path(str(given)) for given in like if _is_marks(given)]
    marks = [mark for table in tables for mark in read_marks(table) if mark.right is not None]
    if tables and not marks:
        raise AmrError(f"{tables[0]}: holds no marks yet; make some with `amr review`")
    clips = [
        Excerpt(_clip(given, encode), right)
        for right, side in ((True, like), (False, unlike))
        for given in side
        if not _is_marks(given)
    ]
    marked = list({tidy(mark.query): mark.query for mark in marks}.values())
    requests = []
    for text in texts or marked or [""]:
        own = [
            mark for mark in marks if mark.answers(text) or (mark.answers("") and len(marked) == 1)
        ]
        if marks and not own:
            others = ", ".join(f'"{query}"' for query in marked)
            raise AmrError(f'{tables[0]}: has no marks for "{text}", only for {others}')
        excerpts = [*clips, *(of_mark(mark, encode) for mark in own)]
        requests.append(Request(text or _name(like), text or None, excerpts))
    return requests


def of_mark(mark: Mark, encode: Encode) -> Excerpt:
    return Excerpt(_span(mark.path, mark.start, mark.end, encode), bool(mark.right))


@dataclass(frozen=True)
class ExampleReader:
    scorer: Scorer
    fitter: ExampleFitter

    @classmethod
    def of(cls, scorer: Scorer, known: KnownSounds | None) -> "ExampleReader":
        none = np.empty((0, scorer.settings.alignment_width))
        return cls(scorer, ExampleFitter(known.embeddings if known else none))

    def read(self, name: str, start: Query | None, excerpts: Sequence[Excerpt]) -> Query:
        shown = any(excerpt.right for excerpt in excerpts)
        if start is None and not shown:
            raise AmrError("there are only counter-examples; add --like, or a text to start from")
        # A text that the model cannot answer is then just the sound's name.
        query = start if start and (start.answerable or not shown) else self.fitter.blank(name)
        examples = [self._example(excerpt, query) for excerpt in excerpts]
        return self.fitter.fit(query, examples) if examples else query

    def _example(self, excerpt: Excerpt, query: Query) -> Example:
        recording, heard = excerpt.recording, excerpt.recording.surroundings or excerpt.recording
        rows = recording.timeline.first - heard.timeline.first + np.flatnonzero(_sound(recording))
        log_odds = self.scorer.alignment(heard, query)[rows, 0].mean()
        embedding = self.scorer.embedded(heard).embeddings[rows].mean(0)
        return Example(embedding, float(log_odds), excerpt.right)


def _sound(recording: Recording) -> Bools:
    """(L,): the frames that are the example, and not the silence or background around it."""
    if recording.levels is None:
        return np.ones(recording.timeline.length, dtype=bool)
    quiet, loud = np.percentile(recording.levels, 10), recording.levels.max()
    below = (loud - quiet) / 2 if loud - quiet > STANDS_OUT_DB else AUDIBLE_RANGE_DB
    kept: Bools = recording.levels >= loud - min(below, AUDIBLE_RANGE_DB)
    return kept


def _is_marks(given: Given) -> bool:
    return not isinstance(given, Recording) and Path(given).suffix.lower() == ".csv"


def _name(like: Sequence[Given]) -> str:
    names = [Path(given.name if isinstance(given, Recording) else given).name for given in like]
    return f"like {''.join(names[:1])}" + f" and {len(names) - 1} more" * (len(names) > 1)


def _clip(given: Given, encode: Encode) -> Recording:
    if isinstance(given, Recording):
        recording = given
    else:
        path, fragment, times = os.fspath(given).rpartition("#t=")
        if not fragment or os.path.exists(given):
            path, times = os.fspath(given), ""
        start, _, end = times.partition(",")
        recording = _span(
            Path(path), parse_time(start or "0"), parse_time(end) if end else None, encode
        )
    if recording.levels is not None and recording.levels.max() < SILENT_DBFS:
        name = recording.name if isinstance(given, Recording) else given
        raise AmrError(f"{name}: is silent; give an example in which the sound is heard")
    return recording


def _span(path: Path, start: float, end: float | None, encode: Encode) -> Recording:
    if end is not None and end <= start:
        raise AmrError(f"{path}: an example's end must come after its start, as in #t=12.5,14")
    recording = encode(path, start, end)
    if end and end > recording.timeline.end + LONGEST_OVERRUN:
        raise AmrError(
            f"{path}: ends at {clock(recording.timeline.end)}, before the example's {clock(end)}"
        )
    return recording
