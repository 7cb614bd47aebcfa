"""Marks: spans that a listener has judged right or wrong, as rows of a user's spreadsheet."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from amr_cli.support.errors import AmrError, BadAudio
from amr_cli.support.files import read_text, real_path, relative_path
from amr_cli.support.tables import (
    BYTE_ORDER_MARK,
    Row,
    Table,
    as_written,
    column_key,
    csv_row,
    parse_table,
    tidy,
)
from amr_cli.support.timeline import Span

FORMAT_VERSION = 2
COLUMNS = "file", "start", "end", "verdict", "query", "format", "recording"
REQUIRED = COLUMNS[:4]
VERDICTS = {
    **dict.fromkeys(["right", "yes", "y", "true", "1"], True),
    **dict.fromkeys(["wrong", "no", "n", "false", "0"], False),
}
EXAMPLES_QUERY = re.compile(r"(like .*) \[examples ([0-9a-f]{8})\]", re.IGNORECASE)
"""How the `query` column names a search by examples alone."""
NAMED_CELL = re.compile(r"(query|recording): (.*)", re.IGNORECASE)
"""A cell after the last column, for a value that the sheet has no column for."""
SAME_HIT_OVERLAP = 0.3


@dataclass(frozen=True)
class Mark:
    path: Path
    start: float
    end: float
    right: bool
    query: str = ""
    recording: str = ""
    """The `recording_id` of the file when it was marked, if the sheet holds it."""

    @property
    def span(self) -> Span:
        return self.start, self.end

    def answers(self, query: str) -> bool:
        return query_key(self.query) == query_key(query)


class Sheet(NamedTuple):
    """A file of marks, as it was read."""

    path: Path
    text: str
    table: Table
    rows: list[tuple[Mark, Row]]
    problems: list[str]
    """One line for each row that looks like a mark but cannot be used."""

    @property
    def marks(self) -> list[Mark]:
        return [mark for mark, _ in self.rows]

    def format_row(self, mark: Mark, needs_recording: bool) -> str:
        """A line in this sheet's own dialect, with its cells in the sheet's order."""
        table = self.table
        times = "".join(row.get("start") + row.get("end") for _, row in self.rows)
        decimal_comma = "," in times or (table.delimiter == ";" and "." not in times)
        start, end = (str(t).replace(".", "," if decimal_comma else ".") for t in mark.span)
        values = {
            # From the sheet's own folder, so that it can be moved with the recordings.
            "file": relative_path(mark.path, _folder(self.path)),
            "start": start,
            "end": end,
            "verdict": "right" if mark.right else "wrong",
            "query": mark.query,
            "format": "2" if EXAMPLES_QUERY.fullmatch(mark.query) else "1",
            "recording": mark.recording,
        }
        cells = [values.pop(column, "") for column in table.columns]
        needed = ["query"] + ["recording"] * needs_recording
        cells += [f"{name}: {values[name]}" for name in needed if values.get(name)]
        return csv_row(cells, table.delimiter, table.line_ending)


def read_sheet(path: Path, text: str | None = None) -> Sheet:
    """Rows that are not marks, such as totals, are skipped. An empty file has no marks."""
    text = read_text(path) if text is None else text
    table = parse_table(csv_row(COLUMNS) if is_blank(text) else text, path, REQUIRED)
    if table is None:
        raise AmrError(f"{path}: not a file of marks; it needs the columns {', '.join(REQUIRED)}")
    sheet, folder = Sheet(path, text, table, [], []), _folder(path)
    for row in filter(_has_verdict, table.rows):
        try:
            sheet.rows.append((_mark(row, folder), row))
        except AmrError as error:
            sheet.problems.append(f"{error} (the row is skipped)")
        else:
            if row.get("format").isdecimal() and int(row.get("format")) > FORMAT_VERSION:
                raise AmrError(f"{row.place}: written by a newer amr; upgrade to read it")
    return sheet


def is_blank(text: str) -> bool:
    return not text.lstrip(BYTE_ORDER_MARK).strip()


def query_key(query: str) -> str:
    """Equal for the ways of writing one query."""
    examples = EXAMPLES_QUERY.fullmatch(query)
    return f"[examples {examples[2].lower()}]" if examples else tidy(query)


def text_of(query: str) -> str:
    """Empty for a search by examples alone."""
    return "" if EXAMPLES_QUERY.fullmatch(query) else query


def changed_since_marked(path: Path | str, sha256: str) -> BadAudio:
    return BadAudio(
        f"{path}: has changed since it was marked; if it is the same recording, "
        f"put {recording_id(sha256)} in a `recording` column of its marks"
    )


def recording_id(sha256: str) -> str:
    """It starts with a letter, so that no spreadsheet takes it for a number."""
    return f"r{sha256[:10]}"


def same_hit(one: Span, other: Span) -> bool:
    """Measured against the shorter span, so that a hit is still itself after it is trimmed."""
    overlap = min(one[1], other[1]) - max(one[0], other[0])
    return overlap >= SAME_HIT_OVERLAP * min(one[1] - one[0], other[1] - other[0])


def latest(marks: Iterable[Mark], recording_of: Callable[[Mark], Hashable]) -> list[Mark]:
    """Of one query's marks, the last of each hit."""
    by_recording: dict[Hashable, list[Mark]] = defaultdict(list)
    for mark in marks:
        own = by_recording[recording_of(mark)]
        own[:] = [*(earlier for earlier in own if not same_hit(earlier.span, mark.span)), mark]
    return [mark for own in by_recording.values() for mark in own]


def _folder(sheet: Path) -> Path:
    return Path(os.path.realpath(sheet.parent))


def _has_verdict(row: Row) -> bool:
    return bool(row.get("verdict") and (row.get("start") or row.get("end")))


def _mark(row: Row, folder: Path) -> Mark:
    verdict, cells = tidy(row.get("verdict")), dict(row.cells)
    if verdict not in VERDICTS:
        raise AmrError(f"{row.place}: the verdict {verdict!r} is neither right nor wrong")
    # A spreadsheet that saves named cells gives them blank headings.
    for cell in (*row.unheaded, *row.surplus):
        if named := NAMED_CELL.fullmatch(cell):
            name = column_key(named[1])
            cells[name] = cells.get(name) or named[2]
    if not all(map(NAMED_CELL.fullmatch, row.surplus)):
        raise AmrError(f"{row.place}: more cells than columns; quote any that holds the separator")
    start, end = row.seconds("start"), row.seconds("end")
    if end <= start:
        raise AmrError(f"{row.place}: the end must come after the start")
    path = real_path(folder / as_written(row.text("file")))
    query, recording = as_written(cells.get("query", "")), cells.get("recording", "").lower()
    # A sheet may have a column of that name for the user's own purposes.
    recording = recording if re.fullmatch(r"r[0-9a-f]{10}", recording) else ""
    return Mark(path, start, end, VERDICTS[verdict], query, recording)
