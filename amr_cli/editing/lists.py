"""Moments that a person has checked: a search's results, or a review's marks."""

import json
import math
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from amr_cli.search.marks import changed_since_marked, latest, query_key, read_sheet, recording_id
from amr_cli.support.errors import AmrError
from amr_cli.support.files import checksum, identity, read_text
from amr_cli.support.tables import as_written, find_table
from amr_cli.support.timeline import Span


class _Listed(NamedTuple):
    file: Path | None
    span: Span
    query: str


def listed_moments(
    path: Path, recordings: Sequence[Path], queries: Sequence[str]
) -> dict[Path, list[Span]]:
    """By recording: those that are given, or else those that the list names.

    With `queries`, only their moments are taken.
    """
    wanted = set(map(query_key, queries))
    rows = [row for row in _rows(path) if not wanted or query_key(row.query) in wanted]
    named = list(dict.fromkeys(row.file for row in rows if row.file))
    files = {identity(file): file for file in recordings or named}
    if len(files) != 1 and not all(row.file for row in rows):
        raise AmrError(
            f"{path}: some moments name no file; give the one recording that they are in"
        )
    moments: dict[Path, list[Span]] = {file: [] for file in files.values()}
    for row in rows:
        if file := files.get(identity(row.file)) if row.file else next(iter(moments)):
            moments[file].append(row.span)
    if rows and not any(moments.values()):
        raise AmrError(f"{path}: its moments are in {named[0]}, not in {recordings[0]}")
    return moments


def _rows(path: Path) -> Iterator[_Listed]:
    text = read_text(path)
    if text.lstrip()[:1] in ("", "{", "["):
        yield from _json_rows(path, text)
    elif (rows := find_table(path, ["start", "end"])) is None:
        raise AmrError(f"{path}: not a search's JSON Lines or CSV, nor a review's marks")
    elif any("verdict" in row.cells for row in rows):
        yield from _right_marks(path)
    else:
        for row in rows:
            span = _span(row.seconds("start"), row.seconds("end"), row.place)
            yield _Listed(
                _located(as_written(row.get("file")), path), span, as_written(row.get("query"))
            )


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
            file = _located(str(fields.get("file") or ""), path)
            yield _Listed(file, span, str(fields.get("query", "")))


def _right_marks(path: Path) -> Iterator[_Listed]:
    sheet, by_query = read_sheet(path), defaultdict(list)
    if sheet.problems:
        raise AmrError(sheet.problems[0].removesuffix(" (the row is skipped)"))
    for mark in sheet.marks:
        by_query[query_key(mark.query)].append(mark)
    last = (mark for own in by_query.values() for mark in latest(own, lambda mark: mark.path))
    right = [mark for mark in last if mark.right]
    for file, marked in {(mark.path, mark.recording) for mark in right}:
        if marked and file.is_file() and recording_id(sha256 := checksum(file)) != marked:
            raise changed_since_marked(file, sha256)
    return (_Listed(mark.path, mark.span, mark.query) for mark in right)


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
