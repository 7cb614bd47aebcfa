"""Handing a file or a pipe to FFmpeg."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from io import RawIOBase
from itertools import chain
from pathlib import Path

import av
from av.container import InputContainer

from amr_cli.audio.callbacks import Callbacks
from amr_cli.audio.links import PAGE, WAV_HEADER, ogg_links, wav_links
from amr_cli.audio.pipes import Pipe, Source, file_chunks
from amr_cli.audio.wav_header import Warn, WithUnknownLength, with_true_length, wrong_size_at


def open_links(source: Source, warn: Warn) -> Generator[InputContainer | None, None, None]:
    """Each part that has a header of its own, or None where that is unreadable.

    Only a chained Ogg, or a pipe of WAVs, has more than one.
    """
    if isinstance(source, Pipe):
        source = source.as_file or source
    if isinstance(source, Pipe):
        chunks = source.chunks()
    elif source.is_file() and next(file_chunks(source), b"").startswith(PAGE):
        chunks = file_chunks(source)
    else:
        with open_file(source, warn) as container:
            yield container
        return
    head = next(chunks)
    chunks = chain([head], chunks)
    split = ogg_links if head.startswith(PAGE) else wav_links if WAV_HEADER.match(head) else None
    for link in split(chunks) if split else [chunks]:
        with _called_back(_Stream(with_true_length(link, warn))) as container:
            yield container


@contextmanager
def open_file(path: Path, warn: Warn) -> Iterator[InputContainer | None]:
    if path.is_file() and (size_at := wrong_size_at(path, warn)):
        with WithUnknownLength(path, size_at) as file, _called_back(file) as container:
            yield container
    else:
        with _opened(f"file:{path}", protocol="file") as container:
            yield container


@contextmanager
def _called_back(file: RawIOBase) -> Iterator[InputContainer | None]:
    callbacks = Callbacks(file)
    with _opened(callbacks, protocol="none") as container:
        callbacks.raise_what_ended_it()
        try:
            yield container
        finally:
            callbacks.raise_what_ended_it()


@contextmanager
def _opened(source: str | Callbacks, protocol: str) -> Iterator[InputContainer | None]:
    # With a whitelist, neither a file's name nor a playlist inside it can reach the network.
    options = {"protocol_whitelist": protocol}
    try:
        container = av.open(source, "r", container_options=options, metadata_errors="replace")
    except av.FFmpegError:
        yield None
    else:
        with container:
            yield container


class _Stream(RawIOBase):
    """Chunks as a file that cannot seek. FFmpeg's own reader of pipes ignores Ctrl-C."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._held = b""

    def read(self, size: int = -1, /) -> bytes:
        self._held = self._held or next(self._chunks, b"")
        data, self._held = self._held[:size], self._held[size:]
        return data
