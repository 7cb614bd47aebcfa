"""Progress on standard error: a bar on a terminal, and an occasional line in a log."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from amr_cli.support.timeline import clock

log = logging.getLogger(__name__)

Advance = Callable[[float], None]
SECONDS_BETWEEN_LINES = 60


@contextmanager
def progress(description: str, total: float | None, shown: bool = True) -> Iterator[Advance]:
    """Yield a function to call with each amount of work done."""
    if not (shown and log.isEnabledFor(logging.INFO) and sys.stderr.isatty()):
        yield _logged(description, total if shown else None)
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeRemainingColumn()
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=total)
        yield lambda amount: bar.advance(task, amount)


def _logged(description: str, total: float | None) -> Advance:
    began = last_line = time.monotonic()
    done = 0.0

    def advance(amount: float) -> None:
        nonlocal done, last_line
        done += amount
        now = time.monotonic()
        if total and 0 < done < total and now - last_line > SECONDS_BETWEEN_LINES:
            remaining = (now - began) * (total - done) / done
            log.info("%s: %.0f%%, ETA %s", description, 100 * done / total, clock(remaining, 0))
            last_line = now

    return advance
