"""Adding marks to a spreadsheet that its owner, and other reviews, may be changing too."""

import logging
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from amr_cli.search.marks import COLUMNS, Mark, Sheet, is_blank, read_sheet, same_hit
from amr_cli.support.errors import AmrError
from amr_cli.support.files import append_text, read_text, write_text
from amr_cli.support.tables import BYTE_ORDER_MARK, Row, as_written, csv_row
from amr_cli.support.timeline import Span

log = logging.getLogger(__name__)

LOCK_TIMEOUT_SECONDS = 10


class _Written(NamedTuple):
    mark: Mark
    needs_recording: bool


class MarksFile:
    """Rows are only appended. The only rows that are ever removed are this object's own."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.restored = 0
        """How many marks had to be written again after an older copy replaced the file."""
        self._written: list[_Written] = []
        self._seen = read_sheet(path, "")
        real = path.resolve()
        real.parent.mkdir(parents=True, exist_ok=True)
        self._threads = threading.Lock()
        self._processes = FileLock(real.with_name(f".{real.name}.lock"), LOCK_TIMEOUT_SECONDS)
        with self._locked():
            self._append(self._read(), [])  # If it cannot be written, that is best known at once.

    @property
    def own_marks(self) -> list[Mark]:
        return [written.mark for written in self._written]

    def read(self) -> Sheet:
        with self._locked():
            sheet = self._read()
            # A spreadsheet empties or removes the file for a moment while it saves.
            return sheet if is_blank(sheet.text) else self._with_lost_marks(sheet)

    def add(self, mark: Mark, needs_recording: bool) -> None:
        """With `needs_recording`, the path alone would be taken for another recording."""
        with self._locked():
            written = _Written(mark, needs_recording)
            self._append(self._with_lost_marks(self._read()), [written])
            self._written.append(written)

    def remove(self, mark: Mark) -> None:
        """Removes the row of one of `own_marks`, wherever a sort has put it."""
        with self._locked():
            sheet = self._with_lost_marks(self._read())
            if mark not in self.own_marks:
                raise AmrError("that mark has been changed in the spreadsheet; remove it there")
            rows = [row for found, row in sheet.rows if _is_same(found, mark) and _is_bare(row)]
            if rows:
                first, end = rows[-1].extent
                write_text(self.path, sheet.text[:first] + sheet.text[end:])
                self._seen = self._read()
            del self._written[max(n for n, own in enumerate(self.own_marks) if own == mark)]
            if not rows:
                raise AmrError("that mark has a note in the spreadsheet; remove it there")

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            with self._threads, self._processes:
                yield
        except Timeout as error:
            raise AmrError(f"{self.path}: another review has it locked; try again") from error

    def _read(self) -> Sheet:
        return read_sheet(self.path, read_text(self.path, exact=True) if self.path.exists() else "")

    def _append(self, sheet: Sheet, marks: Sequence[_Written]) -> Sheet:
        if is_blank(sheet.text):
            opening = BYTE_ORDER_MARK * (not sheet.text) + csv_row(COLUMNS)
        else:
            unended = marks and not sheet.text.endswith(("\n", "\r"))
            opening = sheet.table.line_ending if unended else ""
        append_text(self.path, opening + "".join(sheet.format_row(*mark) for mark in marks))
        sheet = self._read()
        self._seen = sheet
        return sheet

    def _with_lost_marks(self, sheet: Sheet) -> Sheet:
        """Restores the marks that were lost when an older copy was saved over the file.

        An older copy lacks every mark from some time on. A mark that is missing while a later one
        is there was deleted on purpose, and one whose hit has a new row was edited.
        """
        missing = Counter(map(_key, self._seen.marks)) - Counter(map(_key, sheet.marks))
        new_rows = _judged_spans(sheet) - _judged_spans(self._seen)
        kept: list[_Written] = []
        lost: list[_Written] = []
        for written in reversed(self._written):
            mark = written.mark
            if not missing[_key(mark)]:
                kept.insert(0, written)
                continue
            missing[_key(mark)] -= 1
            edited = any(
                span == mark.span or (name == mark.path.name and same_hit(span, mark.span))
                for name, span, *_ in new_rows
            )
            if not (kept or edited):
                lost.insert(0, written)
        if lost:
            sheet = self._append(sheet, lost)
            self.restored += len(lost)
            log.warning("%s", restored_note(self.path, self.restored))
        self._written, self._seen = kept + lost, sheet
        return sheet


def restored_note(path: Path, count: int) -> str:
    marks = "1 mark was" if count == 1 else f"{count} marks were"
    return f"{marks} restored after an older copy of {path.name} was saved over it"


def _key(mark: Mark) -> tuple[object, ...]:
    """What every sheet holds of a mark. A name that is not UTF-8 is written escaped."""
    path = str(mark.path).encode(errors="backslashreplace")
    return path, mark.span, mark.right, mark.query


def _is_same(found: Mark, mark: Mark) -> bool:
    return _key(found) == _key(mark) and found.recording in ("", mark.recording)


def _is_bare(row: Row) -> bool:
    """Whether the row holds nothing but what a review writes."""
    own = sum(bool(row.get(column)) for column in COLUMNS)
    named = sum(cell.startswith(("query: ", "recording: ")) for cell in row.unheaded + row.surplus)
    return row.filled == own + named


def _judged_spans(sheet: Sheet) -> Counter[tuple[str, Span, str, str]]:
    """Each row's file name, span, verdict and query, even if its verdict is blank or "maybe"."""
    spans: Counter[tuple[str, Span, str, str]] = Counter()
    for row in sheet.table.rows:
        with suppress(AmrError):
            span = row.seconds("start"), row.seconds("end")
            name = Path(as_written(row.get("file"))).name
            spans[name, span, row.get("verdict"), row.get("query")] += 1
    return spans
