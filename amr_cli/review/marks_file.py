"""Adding marks to a spreadsheet that its owner, and other reviews, may be changing too."""

import logging
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from amr_cli.search.marks import COLUMNS, Mark, Sheet, is_blank, read_sheet, stamp_after
from amr_cli.support.errors import AmrError
from amr_cli.support.files import append_text, read_text
from amr_cli.support.tables import BYTE_ORDER_MARK, csv_row

log = logging.getLogger(__name__)

LOCK_TIMEOUT_SECONDS = 10


class MarksFile:
    """Rows are only ever appended, so an older copy of the file differs only by lacking some."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.restored = 0
        """How many rows had to be written again after an older copy replaced the file."""
        self._seen: dict[tuple[str, str], Mark] = {}
        self._before: list[Mark] = []
        """For each change that this object has made, the row that would undo it."""
        real = path.resolve()
        real.parent.mkdir(parents=True, exist_ok=True)
        self._threads = threading.Lock()
        self._processes = FileLock(real.with_name(f".{real.name}.lock"), LOCK_TIMEOUT_SECONDS)
        with self._locked():
            # If it cannot be written, that is best known at once.
            self._whole(self._append(self._read(), []))

    def read(self) -> Sheet:
        with self._locked():
            sheet = self._read()
            # A spreadsheet empties or removes the file for a moment while it saves.
            return sheet if is_blank(sheet.text) else self._whole(sheet)

    def add(self, mark: Mark) -> None:
        """It takes the place of any earlier mark with its id."""
        with self._locked():
            sheet = self._whole(self._read())
            self._write(sheet, mark)
            self._before.append(sheet.newest.get(mark.id, replace(mark, right=None)))

    def can_undo(self, query: str) -> bool:
        return any(mark.answers(query) for mark in self._before)

    def undo(self, query: str) -> Mark | None:
        """Takes back this object's last change for a query, and returns the mark as it now is."""
        with self._locked():
            places = [n for n, mark in enumerate(self._before) if mark.answers(query)]
            if not places:
                return None
            self._write(self._whole(self._read()), self._before[places[-1]])
            return self._before.pop(places[-1])

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            with self._threads, self._processes:
                yield
        except Timeout as error:
            raise AmrError(f"{self.path}: another review has it locked; try again") from error

    def _read(self) -> Sheet:
        return read_sheet(self.path, read_text(self.path, exact=True) if self.path.exists() else "")

    def _write(self, sheet: Sheet, mark: Mark) -> None:
        made = stamp_after(max((row.made for row in sheet.rows), default=""))
        self._whole(self._append(sheet, [replace(mark, made=made)]))

    def _append(self, sheet: Sheet, marks: Iterable[Mark]) -> Sheet:
        rows = "".join(map(sheet.format_row, marks))
        if is_blank(sheet.text):
            opening = BYTE_ORDER_MARK * (not sheet.text) + csv_row(COLUMNS)
        else:
            unended = rows and not sheet.text.endswith(("\n", "\r"))
            opening = sheet.table.line_ending if unended else ""
        append_text(self.path, opening + rows)
        return self._read()

    def _whole(self, sheet: Sheet) -> Sheet:
        """With every row that it has held since this object was made."""
        if lost := [mark for key, mark in self._seen.items() if key not in sheet.stamps]:
            sheet = self._append(sheet, lost)
            self.restored += len(lost)
            log.warning("%s", restored_note(self.path, self.restored))
        self._seen |= {(mark.id, mark.made): mark for mark in sheet.rows if mark.made}
        return sheet


def restored_note(path: Path, count: int) -> str:
    marks = "1 mark was" if count == 1 else f"{count} marks were"
    return (
        f"{marks} restored after a copy of {path.name} that lacked them was saved; "
        "to drop a mark there, clear its verdict"
    )
