"""Results as the text that other programs read."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple, fields
from importlib import import_module
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from amr_cli.search.counts import Count, Period
from amr_cli.search.moment import Moment
from amr_cli.search.results import Level, Results, SearchedFile, one_line
from amr_cli.support.extras import require_extra
from amr_cli.support.tables import delimited
from amr_cli.support.timeline import clock

if TYPE_CHECKING:
    from amr_cli.output.timelines.edit import Edit

FileFormat = Literal[
    "jsonl", "csv", "audacity", "raven", "vtt", "srt", "reaper", "edl", "xml", "fcpxml", "otio"
]
Format = Literal["table", FileFormat]

TIMELINES: dict[Format, str] = {"edl": "edl", "xml": "premiere", "fcpxml": "fcpxml", "otio": "otio"}
"""The module in `timelines` that writes each."""

BY_EXTENSION: dict[str, Format] = {
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl"),
    ".csv": "csv",
    ".vtt": "vtt",
    ".srt": "srt",
    ".txt": "audacity",
    **{f".{form}": form for form in TIMELINES},
}
FOR_COUNTS = frozenset({"table", "jsonl", "csv"})
FOR_ONE_FILE = frozenset({"audacity", "vtt", "srt", "reaper", *TIMELINES})
LATER_COLUMNS = "time", "heard_as", "text"
RAVEN_COLUMNS = (
    *("Selection", "View", "Channel", "Begin Time (s)", "End Time (s)"),
    *("Low Freq (Hz)", "High Freq (Hz)", "Begin Path", "File Offset (s)"),
    "Confidence",
)


def format_for(path: Path) -> Format | None:
    if path.name.lower().endswith(".selections.txt"):
        return "raven"
    return BY_EXTENSION.get(path.suffix.lower())


def render(results: Results, form: Format, by_sound: bool = False) -> str:
    if form == "table":
        from amr_cli.output.table import as_text

        return as_text(results, by_sound)
    if form in TIMELINES:
        return render_timeline(_marked(results), form)
    return _WRITERS[form](results)


def require_writer(form: Format) -> None:
    if form == "otio":
        require_extra("timeline", "an .otio file")


def render_timeline(edit: "Edit", form: Format) -> str:
    require_writer(form)
    return str(import_module(f"amr_cli.output.timelines.{TIMELINES[form]}").write(edit))


def render_counts(counts: Sequence[Count], by: Period, form: Format) -> str:
    if form == "table":
        from amr_cli.output.table import counts_as_text

        return counts_as_text(counts, by)
    header = [by if field.name == "period" else field.name for field in fields(Count)]
    return _records(header, map(astuple, counts), form)


def _moments(results: Results, form: Format) -> str:
    # A program may read CSV by position, so new columns go last.
    names = [field.name for field in fields(Moment) if field.name not in LATER_COLUMNS]
    header = [*names, *["time"] * results.clocked, "heard_as", *Level._fields * results.with_levels]
    header += ["text"] * results.with_text
    rows = (
        (
            *(getattr(moment, name) for name in names),
            *_time(results, moment),
            moment.heard_as,
            *_level(results, moment),
            *[moment.text] * results.with_text,
        )
        for moment in results.moments
    )
    return _records(header, rows, form)


def _time(results: Results, moment: Moment) -> list[str | None]:
    """A cell, if there is a column for it."""
    time = moment.time
    return [time.isoformat(timespec="milliseconds") if time else None] * results.clocked


def _level(results: Results, moment: Moment) -> Sequence[float | None]:
    return results.levels.get(moment, (None, None)) if results.with_levels else ()


def _records(header: Sequence[str], rows: Iterable[Sequence[object]], form: Format) -> str:
    if form == "csv":
        return delimited(header, rows)
    return "".join(json.dumps(dict(zip(header, row, strict=True))) + "\n" for row in rows)


def _audacity(results: Results) -> str:
    rows = (f"{m.start:.6f}\t{m.end:.6f}\t{one_line(m.query)}\n" for m in _in_time_order(results))
    return "".join(rows)


def _reaper(results: Results) -> str:
    """As its Region/Marker Manager imports and exports them."""
    rows = (
        (f"R{number}", one_line(m.query), *(clock(t, 3) for t in (m.start, m.end, m.end - m.start)))
        for number, m in enumerate(_in_time_order(results), 1)
    )
    return delimited(["#", "Name", "Start", "End", "Length"], rows)


def _subtitles(results: Results, form: Literal["srt", "vtt"]) -> str:
    from amr_cli.support.cues import Cue, written

    return written([Cue(m.start, m.end, one_line(m.query)) for m in _in_time_order(results)], form)


def _marked(results: Results) -> "Edit":
    from amr_cli.audio.media import probe
    from amr_cli.output.timelines.edit import Edit

    (file,) = results.files_with_hits() or results.files.values()
    path = file.audio()
    assert isinstance(path, Path)  # A pipe is refused before the search.
    return Edit.marked(probe(path, results.track, results.fps), _in_time_order(results))


def _raven(results: Results) -> str:
    """Raven opens the files that a table names end to end, so times run on across them."""
    files = sorted(results.files_with_hits(), key=lambda file: file.name)
    offsets = accumulate((_length(file, results.track) for file in files[:-1]), initial=0.0)
    rows: list[Sequence[object]] = []
    for file, offset in zip(files, offsets, strict=False):
        band = 0.0, _sample_rate(file, results.track) / 2
        path = one_line(str(file.path.absolute())) if isinstance(file.path, Path) else ""
        for moment in _in_time_order(results):
            if moment.file == file.name:
                times = round(offset + moment.start, 6), round(offset + moment.end, 6)
                view = len(rows) + 1, "Spectrogram 1", results.channel or 1
                about = moment.confidence, *_time(results, moment), one_line(moment.query)
                last = *_level(results, moment), *[one_line(moment.text or "")] * results.with_text
                rows.append((*view, *times, *band, path, moment.start, *about, *last))
    levels = ["RMS (dBFS)", "Peak (dBFS)"] * results.with_levels
    header = [*RAVEN_COLUMNS, *["Time"] * results.clocked, "Annotation", *levels]
    header += ["Text"] * results.with_text
    return delimited(header, rows, "\t")


def _length(file: SearchedFile, track: int | None) -> float:
    """Of the whole file, of which only a part may have been searched."""
    from amr_cli.audio.reading import exact_duration

    if file.indexed:
        return file.indexed.seconds
    # A pipe may be endless, so it counts for as much as was heard.
    return exact_duration(file.path, track) if isinstance(file.path, Path) else file.timeline.end


def _sample_rate(file: SearchedFile, track: int | None) -> int:
    from amr_cli.audio.reading import AudioFile

    if file.indexed:
        return file.indexed.sample_rate
    with AudioFile(file.path, track=track) as audio:
        return audio.sample_rate


def _in_time_order(results: Results) -> list[Moment]:
    return sorted(results.moments, key=lambda moment: (moment.start, moment.end))


_WRITERS: dict[Format, Callable[[Results], str]] = {
    "jsonl": lambda results: _moments(results, "jsonl"),
    "csv": lambda results: _moments(results, "csv"),
    "audacity": _audacity,
    "raven": _raven,
    "reaper": _reaper,
    "vtt": lambda results: _subtitles(results, "vtt"),
    "srt": lambda results: _subtitles(results, "srt"),
}
