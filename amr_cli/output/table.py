"""Results for a terminal: a timeline and a table for each query."""

import io
from collections.abc import Iterator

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


def show(results: Results, console: Console) -> None:
    levels = PLAIN_LEVELS if console.options.ascii_only else LEVELS
    margin = TIMES_WIDTH + NAME_WIDTH * (len(results.files) > 1)
    width = max(min(TIMELINE_WIDTH, console.width - margin), 10)
    for number, query in enumerate(filter(results.of, results.queries)):
        if number:
            console.print()
        for part in _parts(results, query, levels, width):
            console.print(part)


def as_text(results: Results) -> str:
    text = io.StringIO()
    show(results, Console(file=text, width=200, color_system=None))
    return text.getvalue()


def _parts(results: Results, query: str, levels: str, width: int) -> Iterator[RenderableType]:
    # Text objects, because rich reads markup in plain strings.
    several = len(results.files) > 1
    yield Text(one_line(query), style="bold")
    for file in results.files_with_hits(query)[:MOST_TIMELINES]:
        line = _timeline(file, results.curves[file.name, query], levels, width)
        yield line.append(f"  {one_line(file.path.name)}" * several)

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


def _timeline(file: SearchedFile, curve: Floats, levels: str, width: int) -> Text:
    heights = np.round(peaks(curve, width) * (len(levels) - 1)).astype(int)
    line = Text()
    line.append(f"{clock(file.timeline.start, 0)} ", "dim")
    for height in heights:
        line.append(levels[height], "green" if height else "dim")
    return line.append(f" {clock(file.timeline.end, 0)}", "dim")
