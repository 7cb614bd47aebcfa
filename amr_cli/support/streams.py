"""Standard output and error, which may be closed, full or no longer read."""

import errno
import io
import os
import select
import stat
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, TextIO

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
            if _is_a_closed_pipe(error):  # The reader has had enough, as with `| head`.
                _Results.unread = True
                return memoryview(data).nbytes
            error.filename = "standard output"
            raise


def _is_a_closed_pipe(error: OSError) -> bool:
    return error.errno == errno.EPIPE or (sys.platform == "win32" and error.errno == errno.EINVAL)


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
    sys.stdout = _in_place_of(sys.stdout, _Results(STDOUT, "w", closefd=False))
    sys.stderr = _in_place_of(sys.stderr, _Messages(STDERR, "w", closefd=False))


def _in_place_of(stream: TextIO | None, raw: io.FileIO) -> TextIO:
    # Windows' console takes Unicode only through Python's own stream for it.
    if sys.platform == "win32" and isinstance(stream, io.TextIOWrapper) and stream.isatty():
        stream.reconfigure(errors="backslashreplace")
        return stream
    encoding = stream.encoding if stream else None
    buffer = io.BufferedWriter(raw)
    return io.TextIOWrapper(buffer, encoding, "backslashreplace", line_buffering=True)
