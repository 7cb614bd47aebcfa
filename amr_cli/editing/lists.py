"""Moments that a person has checked: a search's results, labels, or a review's marks."""

import json
import logging
import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from amr_cli.datasets.label_files import RAVEN_COLUMNS, STARTS_WITH_TIMES, audacity, selections
from amr_cli.editing.plan import Target
from amr_cli.query.spoken import without_quotes
from amr_cli.search.marks import changed_since_marked, query_key, read_sheet, recording_id
from amr_cli.support.cues import is_subtitles, read_cues
from amr_cli.support.errors import AmrError, counted
from amr_cli.support.files import checksum, identity, read_text
from amr_cli.support.tables import as_written, find_table, plain_rows
from amr_cli.support.timeline import Span

log = logging.getLogger(__name__)

MOST_NAMED = 5


class _Listed(NamedTuple):
    file: Path | None
    span: Span
    query: str
    heard_as: str = ""
    recording: str = ""
    """The `recording_id` of the audio that it was found in."""


def listed_moments(
    path: Path, recordings: Sequence[Path], queries: Sequence[str]
) -> dict[Path, list[Target]]:
    """By recording: those that are given, or else those that the list names.

    With `queries`, only their moments are taken.
    """
    wanted, every = {_key(query) for query in queries}, list(_rows(path))
    rows = [row for row in every if not wanted or _key(row.query) in wanted]
    for query in (query for query in queries if all(_key(r.query) != _key(query) for r in rows)):
        log.warning("%s: has no moment for %s", path, query)
    named = list(dict.fromkeys(row.file for row in rows if row.file))
    if missing := [str(file) for file in named if not os.path.exists(file)]:
        names = ", ".join(missing[:MOST_NAMED]) + " and more" * (len(missing) > MOST_NAMED)
        raise AmrError(f"{path}: names {names}, which cannot be found; mend or remove those rows")
    files = {identity(file): file for file in recordings or named}
    if len(files) != 1 and not all(row.file for row in rows):
        raise AmrError(
            f"{path}: some moments name no file; give the one recording that they are in"
        )
    by_file: dict[Path, list[_Listed]] = {file: [] for file in files.values()}
    for row in rows:
        if file := files.get(identity(row.file)) if row.file else next(iter(by_file)):
            by_file[file].append(row)
    taken = sum(map(len, by_file.values()))
    if rows and not taken:
        raise AmrError(f"{path}: its moments are in {named[0]}, not in {recordings[0]}")
    if taken < len(rows):
        log.info("%s: left out %s of other recordings", path, counted(len(rows) - taken, "moment"))
    for file, own in by_file.items():
        ids = {row.recording for row in own if row.recording}
        if ids and ids != {recording_id(sha256 := checksum(file))}:
            raise changed_since_marked(file, sha256)
    return {
        file: [Target(row.span, row.heard_as or row.query, bool(row.file)) for row in own]
        for file, own in by_file.items()
    }


def _key(query: str) -> str:
    return query_key(without_quotes(query))


def _rows(path: Path) -> Iterator[_Listed]:
    text = read_text(path)
    if text.lstrip()[:1] in ("", "{", "["):
        yield from _json_rows(path, text)
    elif is_subtitles(text):
        for number, cue in enumerate(read_cues(path), 1):
            yield _Listed(None, _span(cue.start, cue.end, f"{path}: cue {number}"), cue.text)
    elif (rows := find_table(path, RAVEN_COLUMNS)) is not None:
        for name, label in selections(rows, RAVEN_COLUMNS):
            yield _Listed(_located(name, path), (label.start, label.end), as_written(label.sound))
    elif (rows := find_table(path, ["start", "end"])) is None:
        yield from _labels(path, text)
    elif any("verdict" in row.cells for row in rows):
        yield from _right_marks(path)
    else:
        for row in rows:
            span = _span(row.seconds("start"), row.seconds("end"), row.place)
            file, query, heard_as = (as_written(row.get(c)) for c in ("file", "query", "heard_as"))
            yield _Listed(_located(file, path), span, query, heard_as)


def _json_rows(path: Path, text: str) -> Iterator[_Listed]:
    """Objects one after another, on a line each or as jq prints them, or in an array."""
    decoder, rest = json.JSONDecoder(), text.lstrip()
    while rest:
        line = text.count("\n", 0, len(text) - len(rest)) + 1
        try:
            value, end = decoder.raw_decode(rest)
        except json.JSONDecodeError as error:
            raise AmrError(f"{path}:{line + error.lineno - 1}: not JSON ({error.msg})") from error
        rest = rest[end:].lstrip()
        for row in value if isinstance(value, list) else [value]:
            fields = row if isinstance(row, dict) else {}
            span = _span(fields.get("start"), fields.get("end"), f"{path}:{line}")
            file, query, heard_as = (
                str(fields.get(k) or "") for k in ("file", "query", "heard_as")
            )
            yield _Listed(_located(file, path), span, query, heard_as)


def _labels(path: Path, text: str) -> Iterator[_Listed]:
    if not STARTS_WITH_TIMES.search(text):
        raise AmrError(
            f"{path}: not a search's results, a review's marks, labels or subtitles; "
            "a table needs the columns start and end"
        )
    lines = {f"{path}:{number}": line for number, line in enumerate(text.split("\n"), 1)}
    for label in audacity(plain_rows(path)):
        # The line itself still has the quotes that mark spoken words.
        yield _Listed(None, (label.start, label.end), label.sound, lines[label.place])


def _right_marks(path: Path) -> Iterator[_Listed]:
    sheet = read_sheet(path)
    if sheet.problems:
        raise AmrError(sheet.problems[0].removesuffix(" (the row is skipped)"))
    return (_Listed(m.path, m.span, m.query, "", m.recording) for m in sheet.marks if m.right)


def _span(start: object, end: object, place: str) -> Span:
    if not (isinstance(start, int | float) and isinstance(end, int | float)):
        raise AmrError(f"{place}: a moment needs a start and an end, as numbers of seconds")
    if not 0 <= start < end < math.inf:
        raise AmrError(f"{place}: the end must come after the start, and the start at 0 or later")
    return start, end


def _located(name: str, listing: Path) -> Path | None:
    """A search names files from the folder that it ran in: probably this one, or the list's."""
    if name in ("", "-"):
        return None
    beside = listing.parent / name
    return beside if os.path.exists(beside) and not os.path.exists(name) else Path(name)
