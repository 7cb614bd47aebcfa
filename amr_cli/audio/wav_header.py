"""What a WAV header claims about its length, which recorders often get wrong."""

import io
import struct
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple

UNKNOWN_SIZE = 0xFFFFFFFF
SIZE_BYTES = 4
REMEDY = "using all the audio that is there"


class LengthFault(NamedTuple):
    message: str
    size_at: int
    """Where the wrong size is in the file."""


def length_fault(path: Path) -> LengthFault | None:
    """How the header of a WAV file disagrees with its size. None for any other kind of file."""
    with path.open("rb") as file:
        if (claimed := _claimed_size(file)) is None:
            return None
        contents_at = file.tell()
        file.seek(claimed + claimed % 2, io.SEEK_CUR)
        cause = _cause(claimed, path.stat().st_size - contents_at, following=file.read(8))
    return LengthFault(f"{cause}; {REMEDY}", contents_at - SIZE_BYTES) if cause else None


def with_true_length(chunks: Iterator[bytes], warn: Callable[[str], None]) -> Iterator[bytes]:
    """A stream in which a WAV's samples run on past the size that it claims, if they do."""
    head = io.BytesIO(next(chunks))
    claimed = _claimed_size(head)
    if not claimed or claimed == UNKNOWN_SIZE:
        yield from chain([head.getvalue()], chunks)
        return
    left = head.tell() + claimed
    head.seek(-SIZE_BYTES, io.SEEK_CUR)
    head.write(UNKNOWN_SIZE.to_bytes(SIZE_BYTES))
    for chunk in chain([head.getvalue()], chunks):
        if 0 <= left < len(chunk):
            while len(chunk) <= left + 8 and (more := next(chunks, b"")):
                chunk += more
            if not (cause := _cause(claimed, claimed, chunk[left + claimed % 2 :][:8])):
                yield chunk[:left]
                return
            warn(f"{cause}; {REMEDY}")
        left -= len(chunk)
        yield chunk


def _claimed_size(file: BinaryIO) -> int | None:
    """The bytes of samples that a WAV claims. The file is left at the first of them."""
    opening = file.read(12)
    if opening[:4] != b"RIFF" or opening[8:] != b"WAVE":
        return None
    while len(header := file.read(8)) == 8:
        name, claimed = struct.unpack("<4sI", header)
        if name == b"data":
            return int(claimed)
        file.seek(claimed + claimed % 2, io.SEEK_CUR)
    return None


def _cause(claimed: int, present: int, following: bytes) -> str | None:
    if claimed == UNKNOWN_SIZE:
        return None
    if present > UNKNOWN_SIZE:
        return "it is longer than a WAV header can say"
    if claimed > present:
        return "it is shorter than its header says"
    # After the samples comes nothing, or a chunk of metadata whose name is in plain letters.
    if len(following) == 8 and not following[:3].isalnum():
        return "its header was never finished"
    return None


class WithUnknownLength(io.FileIO):
    """The file as it would be with "unknown" for its size, which FFmpeg reads to the end.

    FFmpeg's own `ignore_length` first parses the samples as chunks, for minutes if they are zeros.
    """

    def __init__(self, path: Path, fault: LengthFault) -> None:
        super().__init__(path)
        self._size_at = fault.size_at

    def read(self, size: int | None = -1, /) -> bytes:
        offset = self._size_at - self.tell()
        block = bytearray(super().read(size))
        for index in range(max(offset, 0), min(offset + SIZE_BYTES, len(block))):
            block[index] = 0xFF
        return bytes(block)
