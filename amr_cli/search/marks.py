"""A CSV of spans that a listener has marked right or wrong. A spreadsheet may edit it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from amr_cli.support.errors import AmrError
from amr_cli.support.files import read_text, real_path, write_text
from amr_cli.support.tables import Row, as_written, delimited, find_table, tidy

FORMAT_VERSION = 1
COLUMNS = "file", "start", "end", "verdict", "query", "format"
REQUIRED = COLUMNS[:4]
VERDICTS = {
    **dict.fromkeys(["right", "yes", "y", "true", "1"], True),
    **dict.fromkeys(["wrong", "no", "n", "false", "0"], False),
}


@dataclass(frozen=True)
class Mark:
    path: Path
    start: float
    end: float
    right: bool | None
    """None if its verdict is blank, and then it counts for nothing."""
    query: str = ""
    """Empty if the search was by example alone."""
    others: dict[str, str] = field(default_factory=dict, compare=False)
    """Columns that someone has added."""

    def answers(self, query: str) -> bool:
        return self.right is not None and tidy(self.query) == tidy(query)


def read_marks(path: Path) -> list[Mark]:
    rows = find_table(path, REQUIRED)
    if rows is None and read_text(path).strip():
        raise AmrError(f"{path}: not a file of marks; it needs the columns {', '.join(REQUIRED)}")
    folder = path.parent.resolve()
    return [_mark(row, folder) for row in rows or ()]


def write_marks(path: Path, marks: Sequence[Mark]) -> None:
    """Recordings are named from the file's own folder, so that both can be moved together."""
    others, folder = (
        list({name: 0 for mark in marks for name in mark.others}),
        path.parent.resolve(),
    )
    rows = [
        (
            Path(os.path.relpath(mark.path, folder)).as_posix(),
            *(mark.start, mark.end, {True: "right", False: "wrong", None: ""}[mark.right]),
            *(mark.query, FORMAT_VERSION, *(mark.others.get(name, "") for name in others)),
        )
        for mark in marks
    ]
    # Without the byte order mark, Excel would misread every name that is not ASCII.
    write_text(path, "\N{BYTE ORDER MARK}" + delimited([*COLUMNS, *others], rows))


def _mark(row: Row, folder: Path) -> Mark:
    if row.get("format") and row.seconds("format") > FORMAT_VERSION:
        raise AmrError(f"{row.place}: written by a newer amr; upgrade to read it")
    start, end, verdict = row.seconds("start"), row.seconds("end"), tidy(row.get("verdict"))
    if end <= start:
        raise AmrError(f"{row.place}: the end must come after the start")
    if verdict and verdict not in VERDICTS:
        raise AmrError(f"{row.place}: the verdict is {verdict!r}; write right or wrong")
    others = {name: as_written(cell) for name, cell in row.cells.items() if name not in COLUMNS}
    path = real_path(folder / as_written(row.text("file")))
    return Mark(path, start, end, VERDICTS.get(verdict), as_written(row.get("query")), others)
