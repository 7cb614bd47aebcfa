"""A pipe or a growing file, read in a thread so that a stall or a signal is noticed at once."""

import logging
import os
import threading
import time
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from queue import Empty, Queue
from typing import NamedTuple

from amr_cli.audio.pipes import Pipe, is_pipe
from amr_cli.audio.reading import AudioFile
from amr_cli.support.arrays import Floats
from amr_cli.support.errors import BadAudio

log = logging.getLogger(__name__)

BLOCKS_A_SECOND = 10
WAITING_BLOCKS = 100
SECONDS_BETWEEN_LOOKS = 0.2


class Block(NamedTuple):
    samples: Floats
    """(samples, channels), as they were recorded."""
    mono: Floats
    rate: int
    arrived: datetime


class _GrowingFile(Pipe):
    """It has ended when it has not been written to for `idle` seconds."""

    def __init__(self, path: Path, copy: Path, idle: float) -> None:
        super().__init__(path, copy, False, ExitStack())
        self.idle = idle

    def _draw(self, size: int) -> bytes:
        while not (chunk := super()._draw(size)):
            status = os.fstat(self._stream.fileno())
            if status.st_size < self._stream.tell():
                raise BadAudio(
                    f"{self.path}: was cut short while it was being read; run this again"
                )
            if time.time() - status.st_mtime >= self.idle:
                log.info("%s: has not grown for %g s, so this is its end", self.path, self.idle)
                break
            time.sleep(SECONDS_BETWEEN_LOOKS)
        return chunk


class LiveSource:
    def __init__(
        self, path: Path, channel: int | None, track: int | None, idle: float, scratch: Path
    ) -> None:
        if not (is_pipe(path) or path.is_file()):
            raise BadAudio(f"{path}: {'is not a file' if path.exists() else 'no such file'}")
        # The thread may be inside FFmpeg when the program ends, so nothing of its is closed.
        copy = scratch / "copy"
        pipe = (
            Pipe(path, copy, False, ExitStack())
            if is_pipe(path)
            else _GrowingFile(path, copy, idle)
        )
        self._blocks: Queue[Block | BaseException] = Queue(WAITING_BLOCKS)
        threading.Thread(target=self._read, args=(pipe, channel, track), daemon=True).start()

    def take(self, patience: float) -> Block | None:
        """None if none came in time. Raises EOFError at the end, or what stopped the reading."""
        try:
            item = self._blocks.get(timeout=patience)
        except Empty:
            return None
        if isinstance(item, BaseException):
            raise item
        return item

    def _read(self, pipe: Pipe, channel: int | None, track: int | None) -> None:
        try:
            with AudioFile(pipe, track=track) as audio:
                rate, seconds, warned = audio.sample_rate, 0.0, set()
                for samples in audio.endless_blocks(max(rate // BLOCKS_A_SECOND, 1)):
                    mono = audio.mixed(samples, channel, seconds)
                    self._blocks.put(Block(samples, mono, rate, datetime.now().astimezone()))
                    seconds += len(samples) / rate
                    # A stream may last for months, so each kind of fault is told once.
                    for warning in audio.warnings:
                        if (kind := "".join(filter(str.isalpha, warning))[:24]) not in warned:
                            warned.add(kind)
                            log.warning("%s: %s", audio.name, warning)
            raise EOFError
        except BaseException as error:
            self._blocks.put(error)
