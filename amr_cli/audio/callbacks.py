"""Python's files as FFmpeg calls back into them, without losing a Ctrl-C on the way."""

from collections.abc import Callable, Generator
from io import RawIOBase


class Callbacks:
    """A file for `av.open`. Whatever a read raises ends the file, and is kept for later.

    PyAV drops an interrupt and takes it for the end, so part of a file would pass for the whole.
    """

    def __init__(self, file: RawIOBase) -> None:
        self._failures: list[BaseException] = []
        reads = _reads(file.read, self._failures.append)
        next(reads)
        self.read = reads.send
        self.seek, self.tell, self.seekable = file.seek, file.tell, file.seekable

    def raise_what_ended_it(self) -> None:
        if self._failures:
            raise self._failures.pop()


def _reads(
    read: Callable[[int], bytes | None], keep: Callable[[BaseException], None]
) -> Generator[bytes | None, int, None]:
    # A signal that came while FFmpeg worked is raised where Python is next entered. A function
    # is entered before its `try`, but a generator is entered inside it.
    data = None
    try:
        while True:
            data = read((yield data))
    except GeneratorExit:
        return
    except BaseException as failure:
        keep(failure)
    while True:
        yield b""
