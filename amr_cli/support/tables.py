"""Delimited text as spreadsheets and editors save it."""

import csv
import io
import math
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from amr_cli.support.errors import AmrError
from amr_cli.support.files import read_text

DELIMITERS = "\t,;|"
MAX_TITLE_ROWS = 10
FORMULA = re.compile(r"\s*[-=+@]")


@dataclass(frozen=True)
class Row:
    place: str
    """`file:line`, for messages."""
    cells: dict[str, str]
    """By `column_key`, and stripped."""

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
    """The rows under the first header that has the required columns, if there is one."""
    lines = io.StringIO(read_text(path)).readlines()
    wanted = {column_key(name) for name in required}
    for top, line in enumerate(lines[:MAX_TITLE_ROWS]):
        for delimiter in DELIMITERS:
            header = [column_key(name) for name in line.split(delimiter)]
            if wanted <= set(header):
                if any(header.count(name) > 1 for name in wanted):
                    raise AmrError(f"{path}:{top + 1}: a column appears twice")
                return _rows(path, header, lines, top + 1, delimiter)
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
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
    writer.writerow(header)
    for row in rows:
        writer.writerow(f"'{c}" if isinstance(c, str) and FORMULA.match(c) else c for c in row)
    return text.getvalue()


def as_written(cell: str) -> str:
    """Without the apostrophe that `delimited` gave it."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell[1:]) else cell


def _rows(path: Path, header: list[str], lines: list[str], top: int, delimiter: str) -> list[Row]:
    rows = []
    reader = csv.reader(lines[top:], delimiter=delimiter, skipinitialspace=True)
    try:
        for raw in reader:
            place = f"{path}:{top + reader.line_num}"
            cells = [cell.strip() for cell in raw]
            if any(cells[len(header) :]):
                raise AmrError(f"{place}: more cells than columns; quote any with {delimiter!r}")
            if any("\n" in cell for cell in cells):
                raise AmrError(f"{place}: a cell runs over several lines; is a quote left open?")
            if any(cells) and [column_key(cell) for cell in cells] != header:
                rows.append(Row(place, dict(zip(header, cells, strict=False))))
    except csv.Error as error:
        raise AmrError(f"{path}:{top + reader.line_num}: {error}") from error
    return rows
