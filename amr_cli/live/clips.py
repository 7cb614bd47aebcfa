"""Clips of a stream, from its last few minutes."""

import logging
from collections import deque
from datetime import datetime
from pathlib import Path

import numpy as np

from amr_cli.live.source import Block
from amr_cli.output.clips import clip_name, slug, write_clip
from amr_cli.search.moment import Moment
from amr_cli.support.arrays import Floats
from amr_cli.support.files import require_absent
from amr_cli.support.timeline import shifted

log = logging.getLogger(__name__)

HELD_SECONDS = 125


class LiveClips:
    """A moment that is longer than what is held loses its beginning."""

    def __init__(self, folder: Path, pad: float, overwrite: bool) -> None:
        if not overwrite:
            require_absent(folder, "choose another folder, or add --overwrite")
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._pad = folder, pad
        self._blocks: deque[Floats] = deque()
        self._rate, self._first, self._end, self._written = 0, 0, 0, 0

    def add(self, block: Block) -> None:
        self._blocks.append(block.samples)
        self._rate, self._end = block.rate, self._end + len(block.samples)
        while self._end - self._first > HELD_SECONDS * block.rate:
            self._first += len(self._blocks.popleft())

    def write(self, moment: Moment, began: datetime | None) -> Path | None:
        """None if it cannot be written, which must not stop the listening."""
        self._written += 1
        edges = moment.start - self._pad, moment.end + self._pad
        first, end = (max(round(edge * self._rate) - self._first, 0) for edge in edges)
        path = self._folder / clip_name(self._written, moment, slug(Path(moment.file).stem))
        began = began and shifted(began, (self._first + first) / self._rate - moment.start)
        try:
            write_clip(path, np.concatenate(self._blocks)[first:end], self._rate, began)
        except OSError as error:
            log.warning("%s: not written (%s)", path, error.strerror)
            return None
        return path
