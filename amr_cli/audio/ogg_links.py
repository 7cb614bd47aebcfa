"""Cutting a chained Ogg into its links. FFmpeg stops at the first that differs from the last."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

PAGE = b"OggS\0"
# The group is set for the first page of a stream, whose flags are 2 and whose position is 0.
PAGE_HEADER = re.compile(rb"OggS\0(\x02\0{8})?")
HEADER_BYTES = 14


def ogg_links(chunks: Iterable[bytes]) -> Iterator[Iterator[bytes]]:
    for _, link in groupby(_numbered(chunks), key=lambda piece: piece[0]):
        yield (data for _, data in link)


def _numbered(chunks: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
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
