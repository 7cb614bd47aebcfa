"""Live audio, read in a thread so that a stall or a signal is noticed at once."""

import logging
import threading
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from queue import Empty, Queue
from typing import NamedTuple

from amr_cli.audio.pipes import Pipe
from amr_cli.audio.reading import AudioFile
from amr_cli.support.arrays import Floats
from amr_cli.support.errors import BadAudio

log = logging.getLogger(__name__)

BLOCKS_A_SECOND = 10
WAITING_BLOCKS = 100


class Block(NamedTuple):
    samples: Floats
    """(samples, channels), at the rate and with the channels that the source began with."""
    mono: Floats
    rate: int
    arrived: datetime
    opens: Path | None
    """The file or pipe of which it is the first block."""


class LiveSource:
    def __init__(
        self, pieces: Iterable[Pipe], channel: int | None, track: int | None, segments: bool
    ) -> None:
        """`pieces` are heard in turn. A bad first one is an error, except in `segments`."""
        self._channel, self._track, self._segments = channel, track, segments
        self._first: AudioFile | None = None
        self._warned: set[str] = set()
        self._blocks: Queue[Block | BaseException] = Queue(WAITING_BLOCKS)
        threading.Thread(target=self._read, args=(pieces,), daemon=True).start()

    def take(self, patience: float) -> Block | None:
        """None if none came in time. Raises EOFError at the end, or what stopped the reading."""
        try:
            item = self._blocks.get(timeout=patience)
        except Empty:
            return None
        if isinstance(item, BaseException):
            raise item
        return item

    def _read(self, pieces: Iterable[Pipe]) -> None:
        try:
            for piece in pieces:
                try:
                    self._read_piece(piece)
                except (BadAudio, FileNotFoundError) as error:
                    if not (self._first or self._segments):
                        raise
                    log.warning("%s", error)
            raise EOFError
        except BaseException as error:
            self._blocks.put(error)

    def _read_piece(self, piece: Pipe) -> None:
        with AudioFile(piece, track=self._track) as audio:
            first, seconds = self._first or audio, 0.0
            rate = first.sample_rate
            for samples in audio.endless_blocks(max(rate // BLOCKS_A_SECOND, 1), like=first):
                mono, now = (
                    audio.mixed(samples, self._channel, seconds),
                    datetime.now().astimezone(),
                )
                self._blocks.put(Block(samples, mono, rate, now, None if seconds else piece.path))
                self._first, seconds = first, seconds + len(samples) / rate
                # A stream may last for months, so each kind of fault is told once.
                for warning in audio.warnings:
                    if (kind := "".join(filter(str.isalpha, warning))[:24]) not in self._warned:
                        self._warned.add(kind)
                        log.warning("%s: %s", audio.name, warning)
