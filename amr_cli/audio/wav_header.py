"""What a WAV header claims about its length, which recorders often get wrong."""

import io
import struct
from pathlib import Path
from typing import NamedTuple

UNKNOWN_SIZE = 0xFFFFFFFF
SIZE_BYTES = 4


class LengthFault(NamedTuple):
    message: str
    size_at: int
    """Where the wrong size is in the file."""


def length_fault(path: Path) -> LengthFault | None:
    """How the header of a WAV file disagrees with its size. None for any other kind of file."""
    with path.open("rb") as file:
        opening = file.read(12)
        if opening[:4] != b"RIFF" or opening[8:] != b"WAVE":
            return None
        while len(header := file.read(8)) == 8:
            name, claimed = struct.unpack("<4sI", header)
            contents_at = file.tell()
            file.seek(claimed + claimed % 2, io.SEEK_CUR)
            if name == b"data":
                cause = _cause(claimed, path.stat().st_size - contents_at, following=file.read(8))
                message = f"{cause}; using all the audio that is there"
                return LengthFault(message, contents_at - SIZE_BYTES) if cause else None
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
