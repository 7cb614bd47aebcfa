"""Results as the text that other programs read."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, astuple, fields
from itertools import accumulate
from pathlib import Path
from typing import Literal

from amr_cli.moments.moment import Moment
from amr_cli.output.subtitles import srt, vtt
from amr_cli.search.results import Results, one_line

Format = Literal["table", "jsonl", "csv", "audacity", "raven", "vtt", "srt"]

BY_EXTENSION: dict[str, Format] = {
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl"),
    ".csv": "csv",
    ".vtt": "vtt",
    ".srt": "srt",
    ".txt": "audacity",
}
FOR_ONE_FILE = frozenset({"audacity", "vtt", "srt"})
RAVEN_COLUMNS = (
    *("Selection", "View", "Channel", "Begin Time (s)", "End Time (s)"),
    *("Low Freq (Hz)", "High Freq (Hz)", "Begin Path", "File Offset (s)"),
    *("Confidence", "Annotation"),
)


def format_for(path: Path) -> Format | None:
    if path.name.lower().endswith(".selections.txt"):
        return "raven"
    return BY_EXTENSION.get(path.suffix.lower())


def render(results: Results, form: Format, by_sound: bool = False) -> str:
    if form == "table":
        from amr_cli.output.table import as_text

        return as_text(results, by_sound)
    return _WRITERS[form](results)


def _jsonl(results: Results) -> str:
    return "".join(json.dumps(asdict(moment)) + "\n" for moment in results.moments)


def _csv(results: Results) -> str:
    return _delimited([field.name for field in fields(Moment)], map(astuple, results.moments), ",")


def _audacity(results: Results) -> str:
    rows = (f"{m.start:.6f}\t{m.end:.6f}\t{one_line(m.query)}\n" for m in _in_time_order(results))
    return "".join(rows)


def _raven(results: Results) -> str:
    """Raven opens the files that a table names end to end, so times run on across them."""
    from amr_cli.audio.reading import AudioFile, exact_duration

    files = sorted(results.files_with_hits(), key=lambda file: file.name)
    # A pipe may be endless, so it counts for as much as was heard.
    lengths = (
        exact_duration(file.path, results.track)
        if isinstance(file.path, Path)
        else file.timeline.end
        for file in files[:-1]
    )
    offsets = accumulate(lengths, initial=0.0)
    rows: list[Sequence[object]] = []
    for file, offset in zip(files, offsets, strict=False):
        with AudioFile(file.path, track=results.track) as audio:
            band = 0.0, audio.sample_rate / 2
        path = one_line(str(file.path.absolute())) if isinstance(file.path, Path) else ""
        for moment in _in_time_order(results):
            if moment.file == file.name:
                times = round(offset + moment.start, 6), round(offset + moment.end, 6)
                view = len(rows) + 1, "Spectrogram 1", results.channel or 1
                about = moment.confidence, one_line(moment.query)
                rows.append((*view, *times, *band, path, moment.start, *about))
    return _delimited(RAVEN_COLUMNS, rows, "\t")


def _in_time_order(results: Results) -> list[Moment]:
    return sorted(results.moments, key=lambda moment: (moment.start, moment.end))


def _delimited(header: Sequence[str], rows: Iterable[Sequence[object]], delimiter: str) -> str:
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
    writer.writerow(header)
    writer.writerows([_never_a_formula(cell) for cell in row] for row in rows)
    return text.getvalue()


def _never_a_formula(cell: object) -> object:
    if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{cell}"
    return cell


_WRITERS: dict[Format, Callable[[Results], str]] = {
    "jsonl": _jsonl,
    "csv": _csv,
    "audacity": _audacity,
    "raven": _raven,
    "vtt": lambda results: vtt(_in_time_order(results)),
    "srt": lambda results: srt(_in_time_order(results)),
}
