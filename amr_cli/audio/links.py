"""Cutting a stream into links, each of which starts with a header of its own.

FFmpeg stops at the first link of a chained Ogg that differs from the last, and hears a second WAV
header as samples.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

PAGE = b"OggS\0"
# The group is set for the first page of a stream, whose flags are 2 and whose position is 0.
PAGE_HEADER = re.compile(rb"OggS\0(\x02\0{8})?")
HEADER_BYTES = 14
WAV_HEADER = re.compile(rb"RIFF....WAVE", re.DOTALL)
WAV_HEADER_BYTES = 12


def ogg_links(chunks: Iterable[bytes]) -> Iterator[Iterator[bytes]]:
    return _grouped(_numbered_ogg(chunks))


def wav_links(chunks: Iterable[bytes]) -> Iterator[Iterator[bytes]]:
    """A recorder may start a new WAV in the same pipe at any byte."""
    return _grouped(_numbered_wav(chunks))


def _grouped(pieces: Iterable[tuple[int, bytes]]) -> Iterator[Iterator[bytes]]:
    for _, link in groupby((piece for piece in pieces if piece[1]), key=lambda piece: piece[0]):
        yield (data for _, data in link)


def _numbered_wav(chunks: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    link, held = 0, b""
    for chunk in chunks:
        held += chunk
        given, settled = 0, max(len(held) - WAV_HEADER_BYTES + 1, 0)
        for header in WAV_HEADER.finditer(held):
            if header.start():
                yield link, held[given : header.start()]
            link, given = link + 1, header.start()
        yield link, held[given:settled]
        held = held[settled:]
    yield link, held


def _numbered_ogg(chunks: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    link, in_first_pages, held = 0, True, b""
    for chunk in chunks:
        held += chunk
        # A header may straddle two chunks, so the last bytes wait for the next one.
        given, settled = 0, max(len(held) - HEADER_BYTES, 0)
        for page in PAGE_HEADER.finditer(held):
            if page.start() >= settled:
                break
            # A link opens with one first page for each of its tracks.
            if page[1] and not in_first_pages:
                yield link, held[given : page.start()]
                link, given = link + 1, page.start()
            in_first_pages = bool(page[1])
        yield link, held[given:settled]
        held = held[settled:]
    yield link, held
