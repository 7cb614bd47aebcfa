"""Marks: spans that a listener has judged right or wrong, as rows of a user's spreadsheet."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path

from amr_cli.support.errors import AmrError, BadAudio
from amr_cli.support.files import digest, read_text, real_path, relative_path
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

FORMAT_VERSION = 3
COLUMNS = "file", "start", "end", "verdict", "query", "format", "recording", "id", "made"
REQUIRED = COLUMNS[:4]
VERDICTS = {
    **dict.fromkeys(["right", "yes", "y", "true", "1"], True),
    **dict.fromkeys(["wrong", "no", "n", "false", "0"], False),
    **dict.fromkeys(["undone", ""], None),
}
EXAMPLES_QUERY = re.compile(r"(like .*) \[examples ([0-9a-f]{8})\]", re.IGNORECASE)
"""How the `query` column names a search by examples alone."""
NAMED_CELL = re.compile(r"(query|recording|id|made): (.*)", re.IGNORECASE)
"""A cell after the last column, for a value that the sheet has no column for."""
OWN_CELLS = {"recording": "r[0-9a-f]{10}", "id": "m[0-9a-f]{10}", "made": r"\d{8}T\d{6}\.\d{6}Z"}
"""A sheet may have columns of these names for the user's own purposes, so others are ignored."""
STAMP = "%Y%m%dT%H%M%S.%fZ"
"""ISO 8601 without dashes, which no spreadsheet takes for a date and writes in its own way."""


@dataclass(frozen=True)
class Mark:
    path: Path
    start: float
    end: float
    right: bool | None
    """None if it has been undone."""
    query: str = ""
    recording: str = ""
    """The `recording_id` of the file when it was marked, if the sheet holds it."""
    id: str = ""
    """Rows with one id are one mark, and the newest counts."""
    made: str = field(default="", compare=False)

    @property
    def span(self) -> Span:
        return self.start, self.end

    def answers(self, query: str) -> bool:
        return query_key(self.query) == query_key(query)


@dataclass(frozen=True)
class Sheet:
    """A file of marks, as it was read."""

    path: Path
    text: str
    table: Table
    rows: list[Mark] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """One line for each row that looks like a mark but cannot be used."""
    stamps: set[tuple[str, str]] = field(default_factory=set)
    """The id and time of every row, whether it can be used or not."""
    unassigned: set[str] = field(default_factory=set)
    """The ids of rows that were typed in with no query, where it is not clear which is meant."""

    @cached_property
    def newest(self) -> dict[str, Mark]:
        return {mark.id: mark for mark in sorted(self.rows, key=lambda mark: mark.made)}

    @property
    def marks(self) -> list[Mark]:
        """Those that stand."""
        return [mark for mark in self.newest.values() if mark.right is not None]

    def format_row(self, mark: Mark) -> str:
        """A line in this sheet's own dialect, with its cells in the sheet's order."""
        table = self.table
        times = "".join(row.get("start") + row.get("end") for row in table.rows)
        decimal_comma = "," in times or (table.delimiter == ";" and "." not in times)
        start, end = (str(t).replace(".", "," if decimal_comma else ".") for t in mark.span)
        values = {
            # From the sheet's own folder, so that it can be moved with the recordings.
            "file": relative_path(mark.path, _folder(self.path)),
            "start": start,
            "end": end,
            "verdict": {True: "right", False: "wrong", None: "undone"}[mark.right],
            "format": str(FORMAT_VERSION),
            **{name: getattr(mark, name) for name in ("query", *OWN_CELLS)},
        }
        cells = [values.pop(column, "") for column in table.columns]
        cells += [f"{name}: {values[name]}" for name in ("query", *OWN_CELLS) if values.get(name)]
        return csv_row(cells, table.delimiter, table.line_ending)


def read_sheet(path: Path, text: str | None = None) -> Sheet:
    """Rows that are not marks, such as totals, are skipped. An empty file has no marks."""
    text = read_text(path) if text is None else text
    table = parse_table(csv_row(COLUMNS) if is_blank(text) else text, path, REQUIRED)
    if table is None:
        raise AmrError(f"{path}: not a file of marks; it needs the columns {', '.join(REQUIRED)}")
    sheet, folder = Sheet(path, text, table), _folder(path)
    for row in table.rows:
        cells = _cells(row)
        sheet.stamps.add((cells["id"], cells["made"]))
        if not ((row.get("verdict") or cells["id"]) and (row.get("start") or row.get("end"))):
            continue
        if row.get("format").isdecimal() and int(row.get("format")) > FORMAT_VERSION:
            raise AmrError(f"{row.place}: written by a newer amr; upgrade to read it")
        try:
            sheet.rows.append(mark := _mark(row, cells, folder))
        except AmrError as error:
            sheet.problems.append(f"{error} (the row is skipped)")
        else:
            if not (mark.query or mark.made or row.get("format")):
                sheet.unassigned.add(mark.id)
    queries = {query_key(mark.query): mark.query for mark in sheet.rows if mark.query}
    if len(queries) == 1:
        (only,) = queries.values()
        sheet.rows[:] = (
            replace(m, query=only) if m.id in sheet.unassigned and not m.query else m
            for m in sheet.rows
        )
        sheet.unassigned.clear()
    return sheet


def mark_id(*parts: object) -> str:
    """It starts with a letter, so that no spreadsheet takes it for a number."""
    return f"m{digest(*parts)[:10]}"


def stamp_after(latest: str) -> str:
    """Now, unless a clock has been set back since the `latest` row was made."""
    now = datetime.now(UTC)
    with suppress(ValueError):
        then = datetime.strptime(latest, STAMP).replace(tzinfo=UTC)
        now = max(now, then + timedelta(microseconds=1))
    return now.strftime(STAMP)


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


def _folder(sheet: Path) -> Path:
    return Path(os.path.realpath(sheet.parent))


def _cells(row: Row) -> dict[str, str]:
    """Those that may be in a column or in a named cell."""
    cells = {name: row.get(name) for name in ("query", *OWN_CELLS)}
    # A spreadsheet that saves named cells gives them blank headings.
    for cell in (*row.unheaded, *row.surplus):
        if named := NAMED_CELL.fullmatch(cell):
            name = column_key(named[1])
            cells[name] = cells[name] or named[2]
    for name, pattern in OWN_CELLS.items():
        text = cells[name].upper() if name == "made" else cells[name].lower()
        cells[name] = text if re.fullmatch(pattern, text) else ""
    return cells


def _mark(row: Row, cells: dict[str, str], folder: Path) -> Mark:
    if (verdict := tidy(row.get("verdict"))) not in VERDICTS:
        raise AmrError(f"{row.place}: the verdict {verdict!r} is neither right nor wrong")
    if not all(map(NAMED_CELL.fullmatch, row.surplus)):
        raise AmrError(f"{row.place}: more cells than columns; quote any that holds the separator")
    start, end = row.seconds("start"), row.seconds("end")
    if end <= start:
        raise AmrError(f"{row.place}: the end must come after the start")
    name, query = as_written(row.text("file")), as_written(cells["query"])
    # A row with no id is the same mark as another only if it is of exactly the same span.
    own_id = cells["id"] or mark_id(name, cells["recording"], start, end, query_key(query))
    place = real_path(folder / name), start, end
    return Mark(*place, VERDICTS[verdict], query, cells["recording"], own_id, cells["made"])
