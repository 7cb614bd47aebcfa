"""A line for each query on a terminal, which shows how likely its sound is now."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from amr_cli.search.results import one_line
from amr_cli.support.timeline import clock

Show = Callable[[float, Mapping[str, float]], None]
"""Takes the seconds heard, and each query's chance."""
WIDTH = 24


@contextmanager
def meter() -> Iterator[Show]:
    if not sys.stderr.isatty():
        yield lambda seconds, chances: None
        return
    from rich.console import Console
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    def show(seconds: float, chances: Mapping[str, float]) -> None:
        table = Table.grid(padding=(0, 1))
        table.add_row(Text("listening", "dim"), Text(clock(seconds, 0), "dim"))
        for name, chance in chances.items():
            bar = ProgressBar(1, chance, WIDTH, complete_style="green", finished_style="green")
            table.add_row(Text(one_line(name), no_wrap=True), bar, f"{chance:4.0%}")
        live.update(table)

    # On a terminal, results are printed above the meter. A pipe gets them untouched.
    console, on_screen = Console(stderr=True, soft_wrap=True), sys.stdout.isatty()
    with Live(console=console, transient=True, redirect_stdout=on_screen) as live:
        yield show
