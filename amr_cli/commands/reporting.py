"""Where the results of `search` and `describe` go."""

import logging
import sys
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated

from typer import Option

from amr_cli.audio.discovery import EXTENSIONS
from amr_cli.audio.pipes import is_pipe
from amr_cli.audio.start_time import why_no_time
from amr_cli.commands import options
from amr_cli.output.formats import (
    BY_EXTENSION,
    FOR_COUNTS,
    FOR_ONE_FILE,
    TIMELINES,
    Format,
    format_for,
    render,
    render_counts,
    require_writer,
)
from amr_cli.search.counts import Period, count
from amr_cli.search.display import Display
from amr_cli.search.results import Results
from amr_cli.support.errors import AmrError, counted, warn_about
from amr_cli.support.files import write_text
from amr_cli.support.streams import stdout_is_a_new_file
from amr_cli.support.tables import BYTE_ORDER_MARK
from amr_cli.support.timeline import clock

log = logging.getLogger(__name__)

TERMINAL_ROWS = 3


@dataclass(frozen=True)
class Outputs:
    named_format: Annotated[
        Format | None,
        Option("--format", help="By default a table on a terminal, and jsonl in a pipe."),
    ] = None
    as_json: Annotated[bool, Option("--json", help="The same as --format jsonl.")] = False
    path: Annotated[
        Path | None,
        Option("--output", "-o", help="Write to this file, in the format of its extension."),
    ] = None
    overwrite: options.Overwrite = False
    clips: options.Clips = None
    pad: options.Pad = 0.0
    plot: Annotated[Path | None, Option(help="Draw the spectrogram and spans, or the totals.")] = (
        None
    )
    html: Annotated[Path | None, Option(help="Write a page that plays each hit.")] = None
    clock: Annotated[
        bool, Option("--clock", help="Add wall-clock times, from files' names or metadata.")
    ] = False
    count_by: Annotated[
        Period | None, Option(help="Give totals instead of listing the moments.")
    ] = None
    level: Annotated[bool, Option("--level", help="Add each moment's RMS and peak in dBFS.")] = (
        False
    )
    fps: options.Fps = None

    @cached_property
    def form(self) -> Format:
        named, path = self.named_format, self.path
        if self.as_json and named not in (None, "jsonl"):
            raise AmrError(f"--json and --format {named} disagree; give one")
        if self.as_json or named:
            return named or "jsonl"
        if path is None:
            return "table" if sys.stdout.isatty() else "jsonl"
        # A recording's name has a message of its own, in `check`.
        if path.suffix and not format_for(path) and path.suffix.lower() not in EXTENSIONS:
            known = ", ".join(BY_EXTENSION)
            raise AmrError(f"{path}: amr writes no {path.suffix}; use {known}, or add --format")
        return format_for(path) or "jsonl"

    @property
    def is_on_a_terminal(self) -> bool:
        return self.form == "table" and sys.stdout.isatty() and not (self.path or self.count_by)

    @property
    def is_a_record(self) -> bool:
        """Whether it is kept as a record of all that was heard, and not glanced at for the best."""
        return bool(self.path or (self.html and self.clock))

    @property
    def needs_times(self) -> bool:
        return self.clock or self.count_by in ("hour", "day") or bool(self.count_by and self.plot)

    @property
    def reread_audio(self) -> bool:
        spectrogram = self.plot and not self.count_by
        return bool(self.clips or spectrogram or self.html or self.level or self.form == "raven")

    @property
    def display(self) -> Display:
        """Elsewhere than on a terminal, the best unsure span is only named in a hint."""
        drawn = not self.count_by and (self.plot or self.form == "table")
        curves = bool(drawn or (self.html and not self.clock))
        return Display(curves, rows=TERMINAL_ROWS if self.is_on_a_terminal else 1)

    def check(self, files: Collection[Path]) -> None:
        if self.form in FOR_ONE_FILE and len(files) > 1:
            raise AmrError(
                f"the {self.form} format cannot name files; search one, or use raven or csv"
            )
        if self.count_by and self.form not in FOR_COUNTS:
            raise AmrError(f"the {self.form} format cannot hold totals; use csv, jsonl or table")
        if (self.clock or self.level) and self.form in FOR_ONE_FILE:
            option = "--clock" if self.clock else "--level"
            raise AmrError(f"the {self.form} format has no place for {option}; use raven or csv")
        if self.level and self.count_by:
            raise AmrError("totals have no place for --level; leave out one of the two")
        if options.frame_rate(self.fps) and self.form not in TIMELINES:
            raise AmrError("--fps is for an editor's timeline; add one, as in -o markers.edl")
        if self.form in TIMELINES and any(map(is_pipe, files)):
            raise AmrError("a timeline must name its recording; save the pipe to a file")
        require_writer(self.form)
        options.check_picture(self.plot)
        options.check_outputs([self.path, self.plot, self.html], self.overwrite, files)
        # A recording that comes through a pipe cannot be told by its name.
        for path in filter(None, [self.path, self.html]):
            if path.suffix.lower() in EXTENSIONS:
                raise AmrError(f"{path}: is a recording's name, but this is text; choose another")

    def keep_out_of(self, index: Path) -> None:
        for path in filter(None, [self.path, self.plot, self.html]):
            if path.exists() and path.resolve().is_relative_to(index.resolve()):
                raise AmrError(f"{path}: is a part of the index; choose another name")

    def report(self, results: Results, hints: Iterable[str], by_sound: bool = False) -> int:
        """Writes everything, and returns the exit status, as grep's.

        `by_sound` gives a table one line for each query, and not one for each moment.
        """
        fps = options.frame_rate(self.fps)
        results = replace(results, clocked=self.clock, with_levels=self.level, fps=fps)
        if self.level or (self.html and self.clock):
            from amr_cli.output.levels import measure_levels

            results = replace(results, levels=measure_levels(results))
        if results.files:
            self.print(results, by_sound)
            for hint in hints:
                log.info("%s", hint)
            self._write_extras(results)
        elif results.filters and not (results.failures or results.refused):
            log.info("nothing was recorded %s", results.filters)
        self._name_files_without_a_time(results)
        short_totals = self.count_by and results.unfinished
        return (
            2
            if results.failures or results.refused or short_totals
            else 0
            if results.moments
            else 1
        )

    def print(self, results: Results, by_sound: bool) -> None:
        form = self.form
        if self.count_by:
            text = render_counts(count(results, self.count_by), self.count_by, form)
        elif self.is_on_a_terminal:
            from rich.console import Console

            from amr_cli.output.table import show

            return show(results, Console(), by_sound, with_unsure=True)
        else:
            text = render(results, form, by_sound)
        if form == "csv" and (self.path or stdout_is_a_new_file()):
            text = BYTE_ORDER_MARK + text
        if self.path:
            return write_text(self.path, text)
        sys.stdout.buffer.write(text.encode(errors="backslashreplace"))
        sys.stdout.flush()

    def _name_files_without_a_time(self, results: Results) -> None:
        files = results.files.values() if self.count_by else results.files_with_hits()
        names = [file.name for file in files if file.began is None and self.needs_times]
        names += results.timeless
        skipped = "not searched, since it " * bool(results.filters)
        for name in names:
            warn_about(name, skipped + why_no_time(Path(name), results.clock_format))

    def _write_extras(self, results: Results) -> None:
        if self.plot and self.count_by:
            from amr_cli.output.plot import write_calendar

            write_calendar(results, self.plot)
        elif self.plot:
            from amr_cli.output.plot import write_plot

            write_plot(results, self.plot)
        if self.html:
            from amr_cli.output.page import write_page

            write_page(results, self.html, self.pad)
        if self.clips:
            from amr_cli.output.clips import write_clips

            write_clips(results, self.clips, self.pad, self.overwrite)


def search_hints(results: Results, names_the_best_span: bool) -> Iterator[str]:
    """What the results leave out."""
    for query in results.queries:
        name, shown = query if '"' in query else f'"{query}"', len(results.of(query))
        if not shown and results.unsure[query] and names_the_best_span:
            best = results.unsure[query][0]
            where = f" of {best.file}" * (len(results.files) > 1)
            yield (
                f"nothing found for {name}; the best span was {clock(best.start)} to "
                f"{clock(best.end)}{where}, with confidence {best.confidence:.2f} "
                f"(--min-confidence is {results.min_confidence:g})"
            )
        elif not shown:
            yield f"nothing found for {name}"
        elif (count := results.left_out[query]) and results.min_confidence:
            more = "at least " * (not results.exhaustive) + counted(count, "more confident moment")
            yield f"{more} of {name} not shown (-k is {shown}); --all shows every one"
