"""What a WAV header claims about its length, which recorders often get wrong."""

import io
import os
import re
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import BinaryIO

UNKNOWN_SIZE = 0xFFFFFFFF
SIZE_BYTES = 4
FOLLOWING_BYTES = 4096
LONGEST_METADATA, LONGEST_CHUNK = 1 << 16, 1 << 26
OF_THE_SAMPLES = b"fmt ", b"data", b"fact", b"ds64", b"JUNK", b"PAD ", b"PEAK", b"levl", b"MD5 "

Warn = Callable[[str], None]


def wrong_size_at(path: Path, warn: Warn) -> int | None:
    """Where a WAV's header gives a size that is not the file's. None for any other kind of file."""
    with path.open("rb") as file:
        if (claimed := _claimed_size(file)) is None:
            return None
        contents_at = file.tell()
        file.seek(claimed + claimed % 2, io.SEEK_CUR)
        present, following = path.stat().st_size - contents_at, file.read(FOLLOWING_BYTES)
    return contents_at - SIZE_BYTES if _is_wrong(claimed, present, following, warn) else None


def with_true_length(chunks: Iterator[bytes], warn: Warn) -> Iterator[bytes]:
    """A stream in which a WAV's samples run on past the size that it claims, if they do."""
    opening = next(chunks, b"")
    while len(opening) < FOLLOWING_BYTES and (more := next(chunks, None)) is not None:
        opening += more
    head = io.BytesIO(opening)
    claimed = _claimed_size(head)
    if not claimed or claimed == UNKNOWN_SIZE:
        yield from chain([head.getvalue()], chunks)
        return
    left = head.tell() + claimed
    head.seek(-SIZE_BYTES, io.SEEK_CUR)
    head.write(UNKNOWN_SIZE.to_bytes(SIZE_BYTES))
    for chunk in chain([head.getvalue()], chunks):
        if 0 <= left < len(chunk):
            while len(chunk) <= left + FOLLOWING_BYTES and (more := next(chunks, None)) is not None:
                chunk += more
            following = chunk[left + claimed % 2 :][:FOLLOWING_BYTES]
            if not _is_wrong(claimed, claimed, following, warn):
                yield chunk[:left]
                return
        left -= len(chunk)
        yield chunk


def wav_chunks(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """Each chunk's name and the size that it claims, with the file at its contents."""
    opening = file.read(12)
    if opening[:4] not in (b"RIFF", b"RF64") or opening[8:] != b"WAVE":
        return
    # A name is in plain letters. Anything else is audio that the header does not count.
    while len(header := file.read(8)) == 8 and header[:4].isascii() and any(header[:4]):
        name, claimed = struct.unpack("<4sI", header)
        following = file.tell() + claimed + claimed % 2
        yield name, claimed
        file.seek(following)


def metadata_chunks(path: Path) -> dict[bytes, bytes]:
    """A WAV's GUANO, BWF and comment chunks, by name. Any other file has none."""
    chunks: dict[bytes, bytes] = {}
    if os.path.isfile(path):
        with suppress(OSError), path.open("rb") as file:
            for name, size in wav_chunks(file):
                if name in (b"guan", b"bext", b"LIST"):
                    chunks[name] = chunks.get(name, b"") + file.read(min(size, LONGEST_METADATA))
    return chunks


def other_chunks(path: Path) -> list[tuple[bytes, bytes]]:
    """The name and contents of each chunk of a WAV that does not depend on its samples."""
    with path.open("rb") as file:
        return [
            (name, file.read(size))
            for name, size in wav_chunks(file)
            if name[:3].isalnum() and name not in OF_THE_SAMPLES and size <= LONGEST_CHUNK
        ]


def append_chunks(path: Path, chunks: Iterable[tuple[bytes, bytes]]) -> None:
    with path.open("r+b") as file:
        is_rf64 = file.read(4) == b"RF64"
        file.seek(0, io.SEEK_END)
        for name, data in chunks:
            file.write(b"\0" * (file.tell() % 2) + struct.pack("<4sI", name, len(data)) + data)
        size = file.tell() + file.write(b"\0" * (file.tell() % 2)) - 8
        file.seek(20 if is_rf64 else 4)
        file.write(struct.pack("<Q" if is_rf64 else "<I", size))


def _claimed_size(file: BinaryIO) -> int | None:
    """The bytes of samples that a WAV claims. The file is left at the first of them."""
    return next((size for name, size in wav_chunks(file) if name == b"data"), None)


def _is_wrong(claimed: int, present: int, following: bytes, warn: Warn) -> bool:
    if cause := _cause(claimed, present, following):
        warn(f"{cause}; using all the audio that is there")
    elif re.search(rb"RIFF....WAVEfmt ", following, re.DOTALL):
        warn("another WAV is joined to its end, and was not heard; search them as separate files")
    return cause is not None


def _cause(claimed: int, present: int, following: bytes) -> str | None:
    if claimed == UNKNOWN_SIZE:
        return None
    if present > UNKNOWN_SIZE:
        return "it is longer than a WAV header can say"
    if claimed > present:
        return "it is shorter than its header says"
    # After the samples comes nothing, or a chunk of metadata whose name is in plain letters.
    if len(following) >= 8 and not following[:3].isalnum():
        return "its header was never finished"
    return None


class WithUnknownLength(io.FileIO):
    """The file as it would be with "unknown" for its size, which FFmpeg reads to the end.

    FFmpeg's own `ignore_length` first parses the samples as chunks, for minutes if they are zeros.
    """

    def __init__(self, path: Path, size_at: int) -> None:
        super().__init__(path)
        self._size_at = size_at

    def read(self, size: int | None = -1, /) -> bytes:
        offset = self._size_at - self.tell()
        block = bytearray(super().read(size))
        for index in range(max(offset, 0), min(offset + SIZE_BYTES, len(block))):
            block[index] = 0xFF
        return bytes(block)
