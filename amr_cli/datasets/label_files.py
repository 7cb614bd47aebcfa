"""Audacity, Raven, BirdNET and DCASE label files that lie beside their recordings."""

import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from amr_cli.audio.discovery import audio_files, files_under
from amr_cli.datasets.recording_names import Recordings
from amr_cli.support.errors import AmrError
from amr_cli.support.files import read_text
from amr_cli.support.tables import (
    Line,
    Row,
    column_key,
    find_table,
    parse_seconds,
    plain_rows,
    tidy,
)

log = logging.getLogger(__name__)

EXTENSIONS = frozenset({".txt", ".tsv", ".csv", ".ann"})
RAVEN_COLUMNS = "Begin Time (s)", "End Time (s)"
BIRDNET_COLUMNS = ("Start (s)", "End (s)"), ("start", "end", "common_name")
"""Of its CSV, and of its table for R."""
NAME_COLUMNS = "Annotation", "Label", "Species", "Class", "Tags", "Common Name"
FILE_COLUMNS = "Begin Path", "Begin File", "File", "filepath"
BIRDNET_NOTHING = "nocall"
POINT_SECONDS = 0.5
TIME = r'"?-?[.,]?\d[\d.,:]*(?:[eE][-+]?\d+)?"?'
STARTS_WITH_TIMES = re.compile(rf"^[ \t]*{TIME}[\t;, ]+{TIME}", re.MULTILINE)


class Label(NamedTuple):
    start: float
    end: float
    sound: str
    place: str


Entry = tuple[Path, Label | None]
"""A recording and one of its labels; None only says that it has been listened to."""


def read_label_folder(folder: Path) -> dict[Path, list[Label]]:
    recordings = Recordings(audio_files(folder))
    labels: dict[Path, list[Label]] = {}
    for path in files_under(folder, EXTENSIONS):
        for recording, label in _entries(path, recordings):
            labels.setdefault(recording, []).extend([_named(label)] if label else [])
    if not any(labels.values()):
        raise AmrError(f"{folder}: found no labels; put NAME.txt beside each NAME.wav")
    if unlabelled := [path for path in recordings.paths if path not in labels]:
        log.warning("leaving out %d with no label file, such as %s", len(unlabelled), unlabelled[0])
    return labels


def _entries(path: Path, recordings: Recordings) -> Iterator[Entry]:
    own = recordings.beside(path)
    try:
        text = read_text(path)
    except AmrError as error:
        if own:
            raise
        log.warning("passing over %s", error)
        return
    if (rows := find_table(path, ["filename", "onset", "offset", "event_label"])) is not None:
        for row in rows:
            cells = [row.get(column) for column in ("onset", "offset", "event_label")]
            recording = recordings.named(row.text("filename"), path, row.place)
            yield recording, _label(cells, row.place) if any(cells) else None
        return
    for columns in (RAVEN_COLUMNS, *BIRDNET_COLUMNS):
        if (rows := find_table(path, columns)) is not None:
            yield from [(own, None)] if own else []
            for name, label in selections(rows, columns[:2]):
                named = recordings.named(name, path, label.place) if name else own
                if named is None:
                    raise AmrError(
                        f"{path}: no recording has its name, and it has no Begin Path column"
                    )
                yield named, None if tidy(label.sound) == BIRDNET_NOTHING else label
            return
    lines = plain_rows(path)
    if any(_is_dcase_event(line.cells, recordings) for line in lines):
        yield from _dcase(lines, path, recordings)
    elif own and (STARTS_WITH_TIMES.search(text) or all(_is_header(line.cells) for line in lines)):
        yield own, None
        yield from ((own, label) for label in audacity(lines))
    elif own:
        log.warning("passing over %s: no line of it starts with two times, as a label does", path)
    else:
        log.warning("passing over %s: no recording has its name, and it has no known header", path)


def selections(rows: Sequence[Row], times: Sequence[str]) -> Iterator[tuple[str, Label]]:
    """Each with its file's name, if it has one. One that repeats for each view is merged later."""
    # Raven's times run on from file to file; in BirdNET's CSV each file starts at 0.
    run_on = times == RAVEN_COLUMNS and len({row.first(FILE_COLUMNS) for row in rows}) > 1
    for row in rows:
        start, end = map(row.seconds, times)
        if row.get("File Offset (s)"):
            offset = row.seconds("File Offset (s)")
            start, end = offset, offset + end - start
        elif run_on:
            raise AmrError(f"{row.place}: a table over many files needs File Offset (s)")
        yield row.first(FILE_COLUMNS), _checked(start, end, row.first(NAME_COLUMNS), row.place)


def _dcase(lines: Sequence[Line], path: Path, recordings: Recordings) -> Iterator[Entry]:
    """File, perhaps a scene, onset, offset and label; TUT's then go on. No events, no times."""
    for place, (name, *cells), _ in lines:
        if not recordings.could_be(name):
            raise AmrError(f"{place}: expected a recording's name, as the other lines start with")
        if has_scene := bool(cells) and not _is_time(cells[0]):
            del cells[0]
        # Between commas, a further cell may be half of a time.
        if 0 < len(cells) < 3 or (len(cells) > 3 and _is_time(cells[2])):
            scene = "scene, " * has_scene
            raise AmrError(f"{place}: expected file, {scene}onset, offset and label, between tabs")
        yield recordings.named(name, path, place), _label(cells[:3], place) if cells else None


def audacity(lines: Sequence[Line]) -> Iterator[Label]:
    for place, cells, delimiter in lines:
        if cells[0].startswith("\\") or _is_header(cells):
            continue
        # BirdNET adds its confidence.
        if len(cells) == 4 and _is_time(cells[3]) and not _is_time(cells[2]):
            cells = cells[:3]
        # Between commas, a third number may be half of a time and not a label.
        if not 2 <= len(cells) <= 3 or (delimiter == "," and cells[-1].isdecimal()):
            raise AmrError(f"{place}: expected start, end and label, with a tab between them")
        yield _label([*cells, ""][:3], place)


def _is_dcase_event(cells: Sequence[str], recordings: Recordings) -> bool:
    times = [_is_time(cell) for cell in cells[:4]]
    after_a_name = times[:3] == [False, True, True] or times == [False, False, True, True]
    return after_a_name and recordings.could_be(cells[0])


def _is_header(cells: Sequence[str]) -> bool:
    return [column_key(cell) for cell in cells[:2]] in (["start", "end"], ["onset", "offset"])


def _is_time(cell: str) -> bool:
    return re.fullmatch(TIME, cell) is not None


def _label(cells: Sequence[str], place: str) -> Label:
    start, end, sound = cells
    return _checked(parse_seconds(start, place), parse_seconds(end, place), sound, place)


def _checked(start: float, end: float, sound: str, place: str) -> Label:
    if end < start:
        raise AmrError(f"{place}: the label ends at {end:g} s, before it starts")
    if start == end:
        start, end = max(start - POINT_SECONDS / 2, 0), end + POINT_SECONDS / 2
    return Label(start, end, sound, place)


def _named(label: Label) -> Label:
    if not (sound := tidy(label.sound.replace("_", " "))):
        raise AmrError(f"{label.place}: the label has no text; name the sound")
    return label._replace(sound=sound)
