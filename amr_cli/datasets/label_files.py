"""Audacity, Raven and DCASE label files that lie beside their recordings."""

import csv
import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from amr_cli.audio.discovery import audio_files, files_under
from amr_cli.datasets.tables import Row, column_key, find_table, parse_seconds, tidy
from amr_cli.support.errors import AmrError
from amr_cli.support.files import read_text

log = logging.getLogger(__name__)

EXTENSIONS = frozenset({".txt", ".tsv", ".csv", ".ann"})
RAVEN_NAME_COLUMNS = ("Annotation", "Label", "Species", "Class", "Tags")
POINT_SECONDS = 0.5


class Label(NamedTuple):
    start: float
    end: float
    sound: str
    place: str


Entry = tuple[Path, Label | None]
"""A recording and one of its labels; None only says that it has been listened to."""


def read_label_folder(folder: Path) -> dict[Path, list[Label]]:
    recordings = _Recordings(audio_files(folder))
    labels: dict[Path, list[Label]] = {}
    for path in files_under(folder, EXTENSIONS):
        for recording, label in _entries(path, recordings):
            labels.setdefault(recording, []).extend([label] if label else [])
    if not any(labels.values()):
        raise AmrError(f"{folder}: found no labels; put NAME.txt beside each NAME.wav")
    if unlabelled := [path for path in recordings.paths if path not in labels]:
        log.warning("leaving out %d with no label file, such as %s", len(unlabelled), unlabelled[0])
    return labels


class _Recordings:
    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = paths
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for path in paths:
            for name in (path.name, path.stem):
                self._by_name[name.casefold()].append(path)

    def named(self, name: str, table: Path, place: str) -> Path:
        """By its last name alone, since a table's paths are those of another computer."""
        found = self._by_name[PureWindowsPath(name).name.casefold()]
        found = [path for path in found if path.parent == table.parent] or found
        if len(found) != 1:
            raise AmrError(f"{place}: {len(found) or 'no'} recordings are named {name!r}")
        return found[0]

    def beside(self, table: Path) -> Path | None:
        """`a.b.wav` for `a.b.txt`, `a.b.wav.txt` or `a.b.Table.1.selections.txt`."""
        name = table.stem
        while not any(path.parent == table.parent for path in self._by_name[name.casefold()]):
            if not (name := name.rpartition(".")[0]):
                return None
        return self.named(name, table, str(table))


def _entries(path: Path, recordings: _Recordings) -> Iterator[Entry]:
    own = recordings.beside(path)
    if (rows := find_table(path, ["filename", "onset", "offset", "event_label"])) is not None:
        for row in rows:
            cells = [row.get(column) for column in ("onset", "offset", "event_label")]
            recording = recordings.named(row.text("filename"), path, row.place)
            yield recording, _label(cells, row.place) if any(cells) else None
    elif (rows := find_table(path, ["Begin Time (s)", "End Time (s)"])) is not None:
        yield from [(own, None)] if own else []
        yield from _raven(rows, path, own, recordings)
    elif own:
        yield own, None
        yield from ((own, label) for label in _audacity(path))
    else:
        log.warning("passing over %s: no recording has its name, and it has no known header", path)


def _raven(
    rows: Sequence[Row], path: Path, own: Path | None, recordings: _Recordings
) -> Iterator[Entry]:
    """A selection that repeats for each view is merged later, like any overlap."""
    named_files = {row.get("Begin Path") or row.get("Begin File") for row in rows}
    for row in rows:
        start, end = row.seconds("Begin Time (s)"), row.seconds("End Time (s)")
        name = row.get("Begin Path") or row.get("Begin File")
        if row.get("File Offset (s)"):
            offset = row.seconds("File Offset (s)")
            start, end = offset, offset + end - start
        elif len(named_files) > 1:
            raise AmrError(f"{row.place}: a table over many files needs File Offset (s)")
        recording = recordings.named(name, path, row.place) if name else own
        if recording is None:
            raise AmrError(f"{path}: no recording has its name, and it has no Begin Path column")
        sound = next(filter(None, map(row.get, RAVEN_NAME_COLUMNS)), "")
        yield recording, _checked(start, end, sound, row.place)


def _audacity(path: Path) -> Iterator[Label]:
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        place = f"{path}:{number}"
        delimiter = next((mark for mark in "\t;" if mark in line), ",")
        # Audacity itself quotes nothing; a spreadsheet that saved the file again does.
        reader = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
        cells = [cell.strip() for cell in next(reader, [])]
        while cells and not cells[-1]:
            cells.pop()
        is_header = [column_key(cell) for cell in cells[:2]] in (
            ["start", "end"],
            ["onset", "offset"],
        )
        if not cells or cells[0].startswith("\\") or is_header:
            continue
        # Between commas, a third number may be half of a time and not a label.
        if not 2 <= len(cells) <= 3 or (delimiter == "," and cells[-1].isdecimal()):
            raise AmrError(f"{place}: expected start, end and label, with a tab between them")
        yield _label([*cells, ""][:3], place)


def _label(cells: Sequence[str], place: str) -> Label:
    start, end, sound = cells
    return _checked(parse_seconds(start, place), parse_seconds(end, place), sound, place)


def _checked(start: float, end: float, sound: str, place: str) -> Label:
    if end < start:
        raise AmrError(f"{place}: the label ends at {end:g} s, before it starts")
    if not (sound := tidy(sound.replace("_", " "))):
        raise AmrError(f"{place}: the label has no text; name the sound")
    if start == end:
        start, end = max(start - POINT_SECONDS / 2, 0), end + POINT_SECONDS / 2
    return Label(start, end, sound, place)
