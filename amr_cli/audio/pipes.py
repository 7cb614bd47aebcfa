"""Standard input and named pipes, which give each byte only once."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import BinaryIO

from amr_cli.support.files import naming

STDIN = Path("-")
CHUNK_BYTES = 1 << 16
HEAD_BYTES = 1 << 13
MP4_BOXES = b"ftyp", b"moov", b"mdat", b"free", b"wide"


class Pipe:
    """Read only as far as is needed, so it may be endless."""

    def __init__(self, path: Path, copy: Path, read_twice: bool, resources: ExitStack) -> None:
        self.path = path
        self._copy = copy
        self._keeps_copy = read_twice
        self._resources = resources

    def __str__(self) -> str:
        return str(self.path)

    def chunks(self) -> Iterator[bytes]:
        """From the first byte on; a second time only if it was made to be read twice."""
        yield self._head
        if self._copy.exists():
            yield from file_chunks(self._copy, len(self._head))
        yield from iter(partial(self._draw, CHUNK_BYTES), b"")

    @cached_property
    def as_file(self) -> Path | None:
        """A whole copy, if it is of a kind whose index may come after its sound."""
        mp4 = self._head[4:8] in MP4_BOXES and b"mvex" not in self._head  # A stream has mvex.
        if not (mp4 or (self._head.startswith(b"caff") and b"lpcm" not in self._head)):
            return None
        self._keeps_copy = True
        with naming(self._copy):
            self._copy.write_bytes(self._head)
        while self._draw(CHUNK_BYTES):
            pass
        return self._copy

    @cached_property
    def _head(self) -> bytes:
        head = b""
        while len(head) < HEAD_BYTES and (more := self._draw(HEAD_BYTES)):
            head += more
        return head

    @cached_property
    def _stream(self) -> BinaryIO:
        named = self.path != STDIN
        return self._resources.enter_context(
            open(self.path if named else 0, "rb", 0, closefd=named)
        )

    def _draw(self, size: int) -> bytes:
        chunk = os.read(self._stream.fileno(), size)
        if self._keeps_copy:
            with naming(self._copy), self._copy.open("ab") as copy:
                copy.write(chunk)
        return chunk


Source = Path | Pipe
"""Where a recording can be read."""


def is_pipe(path: Path) -> bool:
    with suppress(OSError):
        return path == STDIN or path.is_fifo()
    return False


def file_chunks(path: Path, offset: int = 0) -> Iterator[bytes]:
    with path.open("rb") as file:
        file.seek(offset)
        yield from iter(partial(file.read, CHUNK_BYTES), b"")
