"""Handing a file or a pipe to FFmpeg."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path

import av
from av.container import InputContainer

from amr_cli.audio.ogg_links import PAGE, ogg_links
from amr_cli.audio.pipes import Pipe, Source, file_chunks
from amr_cli.audio.wav_header import Warn, WithUnknownLength, with_true_length, wrong_size_at


def open_links(source: Source, warn: Warn) -> Generator[InputContainer | None, None, None]:
    """Each part that has a header of its own, or None where that is unreadable.

    Only a chained Ogg has more than one.
    """
    if isinstance(source, Pipe):
        source = source.as_file or source
    if isinstance(source, Pipe):
        chunks = with_true_length(source.chunks(), warn)
    elif source.is_file() and next(file_chunks(source), b"").startswith(PAGE):
        chunks = file_chunks(source)
    else:
        with open_file(source, warn) as container:
            yield container
        return
    head = next(chunks)
    chunks = chain([head], chunks)
    for link in ogg_links(chunks) if head.startswith(PAGE) else [chunks]:
        stream = _Stream(link)
        with _opened(stream, protocol="none") as container:
            stream.raise_what_ended_it()
            yield container
        stream.raise_what_ended_it()


@contextmanager
def open_file(path: Path, warn: Warn) -> Iterator[InputContainer | None]:
    with ExitStack() as resources:
        source: str | WithUnknownLength = f"file:{path}"
        if path.is_file() and (size_at := wrong_size_at(path, warn)):
            source = resources.enter_context(WithUnknownLength(path, size_at))
        yield resources.enter_context(_opened(source, protocol="file"))


@contextmanager
def _opened(source: object, protocol: str) -> Iterator[InputContainer | None]:
    # With a whitelist, neither a file's name nor a playlist inside it can reach the network.
    options = {"protocol_whitelist": protocol}
    try:
        container = av.open(source, "r", container_options=options, metadata_errors="replace")
    except av.FFmpegError:
        yield None
    else:
        with container:
            yield container


class _Stream:
    """Chunks as a file that cannot seek. FFmpeg's own reader of pipes sleeps through Ctrl-C."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._held = b""
        self._failure: BaseException | None = None

    def read(self, size: int) -> bytes:
        try:
            self._held = self._held or next(self._chunks, b"")
            data, self._held = self._held[:size], self._held[size:]
        except BaseException as failure:
            # PyAV cannot carry an interrupt through FFmpeg, so it is told that the file ended.
            self._failure, self._chunks, data = failure, filter(None, ()), b""
        return data

    def raise_what_ended_it(self) -> None:
        if self._failure:
            raise self._failure
