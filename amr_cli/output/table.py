"""Results for a terminal: a timeline and a table for each query."""

import io
import math
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

import numpy as np
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from amr_cli.search.counts import Count, Period
from amr_cli.search.moment import Moment
from amr_cli.search.results import Results, SearchedFile, one_line
from amr_cli.support.arrays import Floats, peaks
from amr_cli.support.timeline import clock

LEVELS = "·▁▂▃▄▅▆▇█"
PLAIN_LEVELS = "..::-==##"
TIMELINE_WIDTH = 60
TIMES_WIDTH = 16
ROOMY_TIMELINE_WIDTH = 20
NARROW = 70
WALL_CLOCK_WIDTH, LEVEL_WIDTH = 10, 18
LEAST_TIMELINE_WIDTH = 10
MOST_TIMELINES = 5


def show(
    results: Results, console: Console, by_sound: bool = False, with_unsure: bool = False
) -> None:
    levels = PLAIN_LEVELS if console.options.ascii_only else LEVELS
    if by_sound:
        for file in results.files_with_hits():
            if len(results.files) > 1:
                console.print(Text(one_line(file.name), style="bold"))
            console.print(_sounds(results, file, levels, console.width))
        return
    unsure = results.unsure if with_unsure else {}
    shown = (query for query in results.queries if results.of(query) or unsure.get(query))
    for number, query in enumerate(shown):
        if number:
            console.print()
        console.print(_title(query, [*results.of(query), *unsure.get(query, ())][0].heard_as))
        for part in _hits(results, query, levels, console.width) if results.of(query) else ():
            console.print(part)
        if guesses := unsure.get(query):
            for part in _unsure(results, guesses):
                console.print(part, style="dim")


def as_text(results: Results, by_sound: bool) -> str:
    return _printed(lambda console: show(results, console, by_sound))


def counts_as_text(counts: Sequence[Count], by: Period) -> str:
    def show_counts(console: Console) -> None:
        for query, rows in groupby(counts, key=lambda row: row.query):
            table = Table(by, box=None, pad_edge=False)
            for heading in ("moments", "for", "recorded"):
                table.add_column(heading, justify="right")
            for row in rows:
                period = row.period or "no time"
                # An hour's minutes and seconds are all zero.
                name = period.replace("T", " ").replace(":00", "", 1) if by == "hour" else period
                totals = str(row.moments), clock(row.seconds, 0), clock(row.recorded, 0)
                table.add_row(Text(one_line(name)), *totals)
            console.print(Text(one_line(query)), table)

    return _printed(show_counts)


def _printed(write: Callable[[Console], None]) -> str:
    text = io.StringIO()
    write(Console(file=text, width=200, color_system=None))
    return text.getvalue()


def _title(query: str, heard_as: str) -> Text:
    # Text objects, because rich reads markup in plain strings.
    reading = f"  heard as: {heard_as}" * (heard_as.casefold() not in ("", query.casefold()))
    return Text.assemble((one_line(query), "bold"), (one_line(reading), "dim"))


def _unsure(results: Results, guesses: Sequence[Moment]) -> Iterator[RenderableType]:
    yield Text(f"unsure, under {results.min_confidence:.0%}:")
    table = Table(box=None, pad_edge=False, show_header=False)
    for _ in range(3):
        table.add_column(justify="right", no_wrap=True)
    for moment in guesses:
        name = [one_line(str(results.short_name(moment.file)))] * (len(results.files) > 1)
        table.add_row(*_cells(moment), *(Text(text, overflow="fold") for text in name))
    yield table
    least = math.floor(100 * guesses[-1].confidence) / 100
    yield Text(
        f"to hear or keep them, add --min-confidence {least:g} and --html FILE or --clips DIR"
    )


def _hits(results: Results, query: str, levels: str, columns: int) -> Iterator[RenderableType]:
    needed = NARROW + WALL_CLOCK_WIDTH * results.clocked + LEVEL_WIDTH * results.with_levels
    several, narrow = len(results.files) > 1, columns < needed
    files = results.files_with_hits(query)[:MOST_TIMELINES]
    names = [one_line(str(results.short_name(file.name))) for file in files]
    beside = max(map(cell_len, names)) + 2 if several else 0
    above = columns - TIMES_WIDTH - beside < ROOMY_TIMELINE_WIDTH
    for file, name in zip(files, names, strict=True):
        if several and above:
            yield Text(name, overflow="fold")
        room = columns if above else columns - beside
        line = _timeline(file, results.curve(file.name, query), levels, room)
        yield line.append(f"  {name}" * (several and not above))

    yield from _narrow_rows(results, query) if narrow else [_wide_rows(results, query)]


def _wide_rows(results: Results, query: str) -> Table:
    several = len(results.files) > 1
    table = Table(box=None, pad_edge=False, header_style="dim")
    extras = ["time"] * results.clocked + ["RMS, peak"] * results.with_levels
    for heading in ("start", "end", "length", "confidence", *extras):
        table.add_column(heading, justify="right", no_wrap=True)
    if several:
        table.add_column("file", overflow="fold")
    if spoken := results.of(query)[0].text is not None:
        table.add_column("text", overflow="fold")
    for moment in _most_confident_first(results, query):
        start, end, confidence = _cells(moment)
        others = _extras(results, moment) + [one_line(moment.file)] * several
        others += [one_line(moment.text or "")] * spoken
        length = f"{moment.end - moment.start:.1f} s"
        table.add_row(start, end, length, confidence, *map(Text, others))
    return table


def _narrow_rows(results: Results, query: str) -> Iterator[Text]:
    """With no lengths, and each file's name above its moments and not beside them."""
    moments, headings = _most_confident_first(results, query), ("start", "end", "confidence")
    widths = [max(map(len, column)) for column in zip(headings, *map(_cells, moments), strict=True)]
    yield Text("  ".join(map(str.rjust, headings, widths)), style="dim")
    for name, together in groupby(moments, key=lambda moment: moment.file):
        if len(results.files) > 1:
            yield Text(one_line(str(results.short_name(name))), overflow="fold")
        for moment in together:
            yield Text("  ".join(map(str.rjust, _cells(moment), widths)))
            for extra in filter(None, [*_extras(results, moment), one_line(moment.text or "")]):
                yield Text(f"  {extra}", style="dim")


def _extras(results: Results, moment: Moment) -> list[str]:
    level = "{}, {} dBFS".format(*results.levels.get(moment, "??"))
    return [results.shown_time(moment)] * results.clocked + [level] * results.with_levels


def _most_confident_first(results: Results, query: str) -> list[Moment]:
    """Within a file, `rank` goes by the decoder's score, which the table does not show."""
    return sorted(results.of(query), key=lambda moment: -moment.confidence)


def _cells(moment: Moment) -> tuple[str, str, str]:
    return clock(moment.start), clock(moment.end), f"{moment.confidence:.0%}"


def _sounds(results: Results, file: SearchedFile, levels: str, columns: int) -> Table:
    """A line for each sound: when it is heard, for how long, and the highest confidence."""
    heard = {name: found for name in results.queries if (found := results.of(name, file.name))}
    names_width = min(max(map(len, heard)), columns // 3)
    totals_width = len(clock(file.timeline.end - file.timeline.start, 0)) + len("      sure")
    width = max(min(TIMELINE_WIDTH, columns - names_width - totals_width), LEAST_TIMELINE_WIDTH)
    first, last = clock(file.timeline.start, 0), clock(file.timeline.end, 0)
    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column("sound", max_width=names_width, overflow="fold")
    scale = first + last.rjust(width - len(first)) if len(first + last) < width else first
    table.add_column(scale, no_wrap=True)
    for heading in ("for", "sure"):
        table.add_column(heading, justify="right", no_wrap=True)
    edges = np.linspace(file.timeline.start, file.timeline.end, width + 1)
    for name, moments in heard.items():
        steps = np.any([(edges[1:] > m.start) & (edges[:-1] < m.end) for m in moments], axis=0)
        seconds = sum(moment.end - moment.start for moment in moments)
        surest = max(moment.confidence for moment in moments)
        bars = _bars(steps.astype(float), levels)
        table.add_row(Text(one_line(name)), bars, clock(max(seconds, 1), 0), f"{surest:.0%}")
    return table


def _timeline(file: SearchedFile, curve: Floats, levels: str, columns: int) -> Text:
    start, end = (clock(edge, 0) for edge in (file.timeline.start, file.timeline.end))
    width = max(min(TIMELINE_WIDTH, columns - len(start + end) - 2), LEAST_TIMELINE_WIDTH)
    bars = _bars(peaks(curve, width), levels)
    return Text.assemble((f"{start} ", "dim"), bars, (f" {end}", "dim"))


def _bars(chances: Floats, levels: str) -> Text:
    heights = np.round(chances * (len(levels) - 1)).astype(int)
    return Text.assemble(*((levels[height], "green" if height else "dim") for height in heights))
