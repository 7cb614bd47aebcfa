"""Standard output and error, which may be closed, full or no longer read."""

import io
import os
import select
import stat
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

STDOUT, STDERR = 1, 2


class _Messages(io.FileIO):
    """A message that cannot be shown is no reason to lose the results."""

    def write(self, data: "ReadableBuffer", /) -> int:
        with suppress(OSError):
            super().write(data)
        return memoryview(data).nbytes


class _Results(io.FileIO):
    unread = False

    def write(self, data: "ReadableBuffer", /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            # Python flushes again at exit, and would fail again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), STDOUT)
            if isinstance(error, BrokenPipeError):  # The reader has had enough, as with `| head`.
                _Results.unread = True
                return memoryview(data).nbytes
            error.filename = "standard output"
            raise


def reader_has_left() -> bool:
    """Whether standard output is a pipe that no one reads. Windows tells only after a write."""
    if hasattr(select, "poll") and not _Results.unread:
        watch = select.poll()
        watch.register(STDOUT, 0)
        return any(events & (select.POLLERR | select.POLLHUP) for _, events in watch.poll(0))
    return _Results.unread


def stdout_is_a_new_file() -> bool:
    """As after `> FILE`. An unlinked file is only another program's buffer."""
    status = os.fstat(STDOUT)
    return stat.S_ISREG(status.st_mode) and status.st_nlink > 0 and status.st_size == 0


def take_over_streams() -> None:
    # The next file to be opened would take a closed stream's number, and with it its text.
    # These stand-ins can't be written, as the closed stream could not.
    while (descriptor := os.open(os.devnull, os.O_RDONLY)) <= STDERR:
        pass
    os.close(descriptor)
    encoding = sys.stdout.encoding if sys.stdout else None
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(io.BufferedWriter(raw), encoding, "backslashreplace", line_buffering=True)
        for raw in (_Results(STDOUT, "w", closefd=False), _Messages(STDERR, "w", closefd=False))
    )
