"""From clips, spans of recordings and marks to a query."""

import json
import logging
import os
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from amr_cli.encoders.recording import EMBEDDINGS, LEVELS, Recording
from amr_cli.model.known_sounds import KnownSounds
from amr_cli.model.scorer import Scorer
from amr_cli.query.examples import Example, ExampleFitter
from amr_cli.query.query import Query
from amr_cli.search.evidence import query_inputs
from amr_cli.search.marks import (
    Mark,
    changed_since_marked,
    latest,
    query_key,
    read_sheet,
    recording_id,
    text_of,
)
from amr_cli.support.arrays import Bools
from amr_cli.support.errors import AmrError, BadAudio
from amr_cli.support.files import checksum, checksum_while, fingerprint
from amr_cli.support.timeline import clock, parse_time

log = logging.getLogger(__name__)

Given = str | os.PathLike[str] | Recording
"""FILE, FILE#t=START,END, a CSV of marks, or what `Model.encode` gave."""
Encode = Callable[[Path, float, float | None], Recording]
"""A part of a file, from its start to its end in seconds."""

EMPTY_EXAMPLE_DBFS = -85
AUDIBLE_RANGE_DB = 25
STANDS_OUT_DB = 10
FALSE_ALARM_NATS = 3
LONGEST_OVERRUN = 0.5


class Excerpt(NamedTuple):
    recording: Recording
    right: bool


class Request(NamedTuple):
    """What one query is to be made from."""

    name: str
    text: str | None
    excerpts: list[Excerpt]
    marked_as: str = ""
    """What its marks have in their `query` column."""


class Stored(Protocol):
    """A recording in an index."""

    def span(self, start: float, end: float | None) -> Recording: ...

    def __hash__(self) -> int: ...


class ExampleSource(NamedTuple):
    encode: Encode
    stored: Callable[[Mark], Stored | None] = lambda _: None
    """The recording that a mark was made on, if an index holds it."""

    def recording_of(self, mark: Mark) -> Hashable:
        with suppress(BadAudio):
            return self.stored(mark) or mark.path
        return mark.path

    def excerpt(self, mark: Mark) -> Excerpt:
        path, stored = mark.path, self.stored(mark)
        if mark.recording and not stored and path.is_file():
            contents = checksum_while(path, fingerprint(path))
            if recording_id(contents) != mark.recording:
                raise changed_since_marked(path, contents)
        recording = stored.span(*mark.span) if stored else self.encode(path, *mark.span)
        return Excerpt(_reaching(recording, mark.end), mark.right)


def gather(
    texts: Sequence[str], like: Sequence[Given], unlike: Sequence[Given], source: ExampleSource
) -> list[Request]:
    """One for each text. With no text, one for each query in the marks."""
    if wrong := [x for x in (*like, *unlike) if not isinstance(x, str | os.PathLike | Recording)]:
        raise AmrError(
            f"an example must be a path, or a Recording from encode; not {type(wrong[0]).__name__}"
        )
    if any(map(_is_marks, unlike)):
        raise AmrError("marks say themselves which are wrong; give them to --like")
    tables = [Path(str(given)) for given in like if _is_marks(given)]
    sheets = list(map(read_sheet, tables))
    for problem in (problem for sheet in sheets for problem in sheet.problems):
        log.warning("%s", problem)
    marks = [mark for sheet in sheets for mark in sheet.marks]
    if tables and not marks:
        raise AmrError(f"{tables[0]}: holds no marks yet; make some with `amr review`")
    sides = (True, like), (False, unlike)
    clips = [(given, right) for right, side in sides for given in side if not _is_marks(given)]
    excerpts = [Excerpt(_clip(given, source.encode), right) for given, right in clips]

    own_query = _examples_query(_name(like), clips) if clips and not texts else ""
    marked = {query_key(mark.query): mark.query for mark in marks}
    if own_query and (not marks or query_key(own_query) in marked):
        marked = {query_key(own_query): own_query}
    queries = list(marked.values())
    requests = []
    for query in texts or queries:
        # Marks that were made by example alone have no text, so any text may name them.
        only_ones = len(queries) == 1 and not text_of(queries[0])
        own = [mark for mark in marks if mark.answers(queries[0] if only_ones else query)]
        if marks and not own:
            others = ", ".join(f'"{query}"' for query in queries)
            raise AmrError(f'{tables[0]}: has no marks for "{query}", only for {others}')
        marked_excerpts = map(source.excerpt, latest(own, source.recording_of))
        name = _name(like) if not query or (only_ones and not texts) else query
        requests.append(Request(name, text_of(query) or None, [*excerpts, *marked_excerpts], query))
    return requests


def _examples_query(name: str, clips: Sequence[tuple[Given, bool]]) -> str:
    """Names a search by examples after their contents, since two may have one file name."""
    described = []
    for given, right in clips:
        path, *span = (Path(given.name),) if isinstance(given, Recording) else _parse(given)
        described.append(json.dumps([checksum(path) if path.is_file() else path.name, span, right]))
    return f"{name} [examples {sha256(''.join(sorted(described)).encode()).hexdigest()[:8]}]"


class ExampleReader:
    def __init__(self, scorer: Scorer, known: KnownSounds | None) -> None:
        none = np.empty((0, scorer.settings.alignment_width))
        self.scorer, self.fitter = scorer, ExampleFitter(known.embeddings if known else none)

    def read(self, name: str, start: Query | None, excerpts: Sequence[Excerpt]) -> Query:
        shown = any(excerpt.right for excerpt in excerpts)
        if start is None and not shown:
            raise AmrError("there are only counter-examples; add --like, or a text to start from")
        # If the model cannot answer the text, it only serves as the query's name.
        query = start if start and (start.answerable or not shown) else self.fitter.blank(name)
        examples = [self._example(excerpt, query) for excerpt in excerpts]
        return self.fitter.fit(query, examples) if examples else query

    def _example(self, excerpt: Excerpt, query: Query) -> Example:
        recording, scorer = excerpt.recording, self.scorer
        sound, span = _sound(recording), (recording.timeline.start, recording.timeline.end)
        log_odds = query_inputs(recording, query, scorer).alignment.part(*span).values
        if not (excerpt.right or query.by_example):
            # A false alarm comes from its best frames, which need not be its loudest.
            sound = log_odds >= log_odds.max() - FALSE_ALARM_NATS
        embedding = scorer.embedded(recording)[EMBEDDINGS][sound].mean(0)
        return Example(embedding, float(log_odds[sound].mean()), excerpt.right)


def _sound(recording: Recording) -> Bools:
    """(L,): the frames that are the example, and not the silence or background around it."""
    levels = recording[LEVELS]
    quiet, loud = np.percentile(levels, 10), levels.max()
    below = (loud - quiet) / 2 if loud - quiet > STANDS_OUT_DB else AUDIBLE_RANGE_DB
    kept: Bools = levels >= loud - min(below, AUDIBLE_RANGE_DB)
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
        path, start, end = _parse(given)
        recording = _reaching(encode(path, start, end), end)
    if recording[LEVELS].max() < EMPTY_EXAMPLE_DBFS:
        name = recording.name if isinstance(given, Recording) else given
        raise AmrError(f"{name}: is silent; give an example in which the sound is heard")
    return recording


def _parse(given: str | os.PathLike[str]) -> tuple[Path, float, float | None]:
    path, fragment, times = os.fspath(given).rpartition("#t=")
    if not fragment or os.path.exists(given):
        path, times = os.fspath(given), ""
    first, _, last = times.partition(",")
    start, end = parse_time(first or "0"), parse_time(last) if last else None
    if end is not None and end <= start:
        raise AmrError(f"{path}: an example's end must come after its start, as in #t=12.5,14")
    return Path(path), start, end


def _reaching(recording: Recording, end: float | None) -> Recording:
    if end and end > recording.timeline.end + LONGEST_OVERRUN:
        raise AmrError(
            f"{recording.name}: ends at {clock(recording.timeline.end)}, "
            f"before the example's {clock(end)}"
        )
    return recording
