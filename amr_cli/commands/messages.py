"""Messages on standard error."""

import logging
import shutil
import sys
import textwrap
from collections import defaultdict

from amr_cli.search.results import one_line

MOST_NAMED = 3


class Messages(logging.Handler):
    """One line each, and no warning twice.

    Warnings about files wait for `flush`, so that one which many files share is given once.
    """

    def __init__(self) -> None:
        super().__init__()
        self._warned: set[str] = set()
        self._files_by_warning: dict[str, dict[str, None]] = defaultdict(dict)

    def emit(self, record: logging.LogRecord) -> None:
        if file := getattr(record, "about_file", None):
            self._files_by_warning[record.getMessage().removeprefix(f"{file}: ")][file] = None
        else:
            self._print(record.levelno, record.getMessage())

    def flush(self) -> None:
        while self._files_by_warning:
            warning = next(iter(self._files_by_warning))
            names = list(self._files_by_warning.pop(warning))
            if len(names) > MOST_NAMED:
                names = [f"{len(names)} files, such as {names[0]}"]
            for name in names:
                self._print(logging.WARNING, f"{name}: {warning}")

    def _print(self, level: int, message: str) -> None:
        kind = f"{logging.getLevelName(level).lower()}: " if level > logging.INFO else ""
        line = f"amr: {kind}{one_line(message)}"
        if line in self._warned:
            return
        if level == logging.WARNING:
            self._warned.add(line)
        # Looked up each time, because a progress bar stands in for it while it is shown.
        if sys.stderr.isatty():
            width = shutil.get_terminal_size().columns
            line = textwrap.fill(
                line, width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
            )
        print(line, file=sys.stderr, flush=True)


def flush_warnings() -> None:
    for handler in logging.getLogger("amr_cli").handlers:
        handler.flush()
