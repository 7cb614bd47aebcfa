"""Results for a terminal: a timeline and a table for each query."""

import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from amr_cli.search.results import Results, SearchedFile, one_line
from amr_cli.support.arrays import Floats, peaks
from amr_cli.support.timeline import clock

LEVELS = "·▁▂▃▄▅▆▇█"
PLAIN_LEVELS = "..::-==##"
TIMELINE_WIDTH = 60
TIMES_WIDTH = 16
NAME_WIDTH = 20
MOST_TIMELINES = 5


def show(results: Results, console: Console, by_sound: bool = False) -> None:
    levels = PLAIN_LEVELS if console.options.ascii_only else LEVELS
    if by_sound:
        for file in results.files_with_hits():
            if len(results.files) > 1:
                console.print(Text(one_line(file.name), style="bold"))
            console.print(_sounds(results, file, levels, console.width))
        return
    margin = TIMES_WIDTH + NAME_WIDTH * (len(results.files) > 1)
    width = max(min(TIMELINE_WIDTH, console.width - margin), 10)
    for number, query in enumerate(filter(results.of, results.queries)):
        if number:
            console.print()
        for part in _parts(results, query, levels, width):
            console.print(part)


def as_text(results: Results, by_sound: bool) -> str:
    text = io.StringIO()
    show(results, Console(file=text, width=200, color_system=None), by_sound)
    return text.getvalue()


def _parts(results: Results, query: str, levels: str, width: int) -> Iterator[RenderableType]:
    # Text objects, because rich reads markup in plain strings.
    several = len(results.files) > 1
    yield Text(one_line(query), style="bold")
    for file in results.files_with_hits(query)[:MOST_TIMELINES]:
        line = _timeline(file, results.curves[file.name, query], levels, width)
        yield line.append(f"  {one_line(Path(file.name).name)}" * several)

    table = Table(box=None, pad_edge=False, header_style="dim")
    for heading in ("#", "start", "end", "length", "confidence"):
        table.add_column(heading, justify="right", no_wrap=True)
    if several:
        table.add_column("file", overflow="fold")
    for moment in results.of(query):
        times = clock(moment.start), clock(moment.end), f"{moment.end - moment.start:.1f} s"
        names = [Text(one_line(moment.file))] * several
        table.add_row(str(moment.rank), *times, f"{moment.confidence:.0%}", *names)
    yield table


def _sounds(results: Results, file: SearchedFile, levels: str, columns: int) -> Table:
    """A line for each sound: when it is heard, for how long, and the highest confidence."""
    heard = {name: found for name in results.queries if (found := results.of(name, file.name))}
    names_width = min(max(map(len, heard)), columns // 3)
    width = max(min(TIMELINE_WIDTH, columns - names_width - TIMES_WIDTH), 10)
    first, last = clock(file.timeline.start, 0), clock(file.timeline.end, 0)
    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column("sound", max_width=names_width, overflow="fold")
    table.add_column(first + last.rjust(width - len(first)), no_wrap=True)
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


def _timeline(file: SearchedFile, curve: Floats, levels: str, width: int) -> Text:
    start, end = (clock(edge, 0) for edge in (file.timeline.start, file.timeline.end))
    bars = _bars(peaks(curve, width), levels)
    return Text.assemble((f"{start} ", "dim"), bars, (f" {end}", "dim"))


def _bars(chances: Floats, levels: str) -> Text:
    heights = np.round(chances * (len(levels) - 1)).astype(int)
    return Text.assemble(*((levels[height], "green" if height else "dim") for height in heights))
