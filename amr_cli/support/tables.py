"""Delimited text as spreadsheets and editors save it."""

import csv
import io
import math
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from amr_cli.support.errors import AmrError
from amr_cli.support.files import read_text

DELIMITERS = "\t,;|"
MAX_TITLE_ROWS = 10
OPEN_QUOTE = "a cell runs over several lines; is a quote left open?"
BYTE_ORDER_MARK = "\N{BYTE ORDER MARK}"
"""Without it, Excel misreads a CSV file's accents."""
FORMULA = re.compile(r"\s*[-=+@]")
HIDDEN_FORMULA = re.compile(r"[\r\n]|[,;\t|][\s\"]*[-=+@]")
"""Unquoted, such text starts a cell of its own in a spreadsheet with other separators."""


@dataclass(frozen=True)
class Row:
    place: str
    """`file:line`, for messages."""
    cells: dict[str, str]
    """By `column_key`, and stripped. Of columns with one name, the first."""
    unheaded: tuple[str, ...]
    """The filled cells under blank headings."""
    surplus: tuple[str, ...]
    """The filled cells after the last column."""
    filled: int
    """How many of its cells hold anything."""
    extent: tuple[int, int]
    """Where it starts and ends in the file's text."""

    def get(self, column: str) -> str:
        return self.cells.get(column_key(column), "")

    def first(self, columns: Iterable[str]) -> str:
        """The first of these cells that is filled in."""
        return next(filter(None, map(self.get, columns)), "")

    def text(self, column: str) -> str:
        if not self.get(column):
            raise AmrError(f"{self.place}: the {column} is missing")
        return self.get(column)

    def seconds(self, column: str) -> float:
        return parse_seconds(self.text(column), self.place)


class Table(NamedTuple):
    columns: list[str]
    """By `column_key`."""
    delimiter: str
    line_ending: str
    rows: list[Row]


class Line(NamedTuple):
    """A row of a file with no header."""

    place: str
    cells: list[str]
    delimiter: str


def column_key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def tidy(label: str) -> str:
    """One spelling for a label, whatever its letter case and spacing."""
    return " ".join(label.casefold().split())


def parse_seconds(text: str, place: str) -> float:
    """A time with a decimal point or comma. Label files never group their thousands."""
    try:
        seconds = float(text.replace(",", "."))
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < math.inf:
        raise AmrError(f"{place}: {text!r} is not a time; write plain seconds, as in 1234.5")
    return seconds


def find_table(path: Path, required: Collection[str]) -> list[Row] | None:
    """The rows of `parse_table`, for a file in which every row must fit the header."""
    table = parse_table(read_text(path), path, required)
    if table is None:
        return None
    for row in table.rows:
        if row.surplus:
            raise AmrError(
                f"{row.place}: more cells than columns; quote any with {table.delimiter!r}"
            )
        if any("\n" in row.get(column) for column in required):
            raise AmrError(f"{row.place}: {OPEN_QUOTE}")
    return table.rows


def parse_table(text: str, path: Path, required: Collection[str]) -> Table | None:
    """The table under the first header that has the required columns, if there is one."""
    lines = io.StringIO(text, newline="").readlines()
    wanted = {column_key(name) for name in required}
    for top in range(min(len(lines), MAX_TITLE_ROWS)):
        for delimiter in DELIMITERS:
            reader = csv.reader(
                (line.lstrip(BYTE_ORDER_MARK)[: csv.field_size_limit()] for line in lines[top:]),
                delimiter=delimiter,
                skipinitialspace=True,
            )
            with suppress(csv.Error):
                if wanted <= set(columns := [column_key(name) for name in next(reader)]):
                    if any(columns.count(name) > 1 for name in wanted):
                        raise AmrError(f"{path}:{top + 1}: a column appears twice")
                    header = lines[top + reader.line_num - 1]
                    ending = header[len(header.rstrip("\r\n")) :] or "\n"
                    rows = _rows(path, columns, lines, top + reader.line_num, delimiter)
                    return Table(columns, delimiter, ending, list(rows))
    return None


def plain_rows(path: Path) -> list[Line]:
    """The lines that hold anything, without their empty last cells."""
    lines = []
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        delimiter = next((mark for mark in "\t;" if mark in line), ",")
        # Audacity itself quotes nothing; a spreadsheet that saved the file again does.
        reader = csv.reader(
            [line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True
        )
        cells = [cell.strip() for cell in next(reader, [])]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            lines.append(Line(f"{path}:{number}", cells, delimiter))
    return lines


def delimited(header: Sequence[str], rows: Iterable[Sequence[object]], delimiter: str = ",") -> str:
    return "".join(csv_row(row, delimiter) for row in (header, *rows))


def csv_row(cells: Sequence[object], delimiter: str = ",", line_ending: str = "\n") -> str:
    """One line, in which no text can run as a formula: that gets an apostrophe, or quotes."""
    cells = [f"'{c}" if isinstance(c, str) and FORMULA.match(c) else c for c in cells]
    risky = any(isinstance(cell, str) and HIDDEN_FORMULA.search(cell) for cell in cells)
    line = io.StringIO()
    csv.writer(
        line,
        delimiter=delimiter,
        lineterminator=line_ending,
        quoting=csv.QUOTE_NONNUMERIC if risky else csv.QUOTE_MINIMAL,
    ).writerow(cells)
    return line.getvalue()


def as_written(cell: str) -> str:
    """Without the apostrophe that `csv_row` gave it."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell[1:]) else cell


def _rows(
    path: Path, columns: list[str], lines: list[str], top: int, delimiter: str
) -> Iterator[Row]:
    offsets = list(accumulate(map(len, lines), initial=0))
    # The blank line at the end is taken into any cell whose quote is never closed.
    reader = csv.reader([*lines[top:], "\n"], delimiter=delimiter, skipinitialspace=True)
    end = top
    try:
        for raw in reader:
            first, end = end, top + reader.line_num
            place, cells = f"{path}:{first + 1}", [cell.strip() for cell in raw]
            if end - first > 1 and not _quotes_are_closed(lines[first:end], delimiter):
                raise AmrError(f"{place}: {OPEN_QUOTE}")
            if any(cells) and [column_key(cell) for cell in cells] != columns:
                headed = list(zip(columns, cells, strict=False))
                yield Row(
                    place,
                    dict(reversed(headed)),
                    unheaded=tuple(cell for column, cell in headed if cell and not column),
                    surplus=tuple(filter(None, cells[len(columns) :])),
                    filled=sum(map(bool, cells)),
                    extent=(offsets[first], offsets[end]),
                )
    except csv.Error as error:
        raise AmrError(f"{path}:{top + reader.line_num}: {error}") from error


def _quotes_are_closed(lines: Sequence[str], delimiter: str) -> bool:
    """Tells a note of several lines from rows that a stray quote has swallowed."""
    try:
        return bool(
            list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
        )
    except csv.Error:
        return False
