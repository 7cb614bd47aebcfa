"""A stream's recent frames, without waiting for the encoder's window to fill."""

import numpy as np

from amr_cli.features.extraction import Extractor
from amr_cli.features.recording import Recording
from amr_cli.support.arrays import Floats
from amr_cli.support.timeline import Timeline


class LiveFrames:
    """Whole windows give the frames that a file would. Those after them are provisional."""

    def __init__(self, name: str, extractor: Extractor) -> None:
        self._name, self._extractor = name, extractor
        self._framing = extractor.encoder.framing
        self._size = self._framing.window_seconds * self._framing.sample_rate
        self._samples: Floats = np.empty(0, np.float32)
        """The last window's worth."""
        self._count = 0
        self._settled: list[tuple[Floats, Floats]] = []
        """The frames and levels of whole windows, from window `_first` on."""
        self._first = 0

    @property
    def seconds(self) -> float:
        return self._count / self._framing.sample_rate

    def add(self, samples: Floats) -> None:
        while len(samples):
            taken, samples = np.split(samples, [self._size - self._count % self._size])
            self._samples = np.concatenate([self._samples, taken])[-self._size :]
            self._count += len(taken)
            if self._count % self._size == 0:
                self._settled.append(self._encode(self._samples))

    def since(self, frame: int, ended: bool) -> Recording:
        """From `frame` on. Earlier ones are let go, and cannot be asked for again."""
        _, window_seconds, rate = self._framing
        dropped = frame // (window_seconds * rate) - self._first
        self._settled, self._first = self._settled[dropped:], self._first + dropped
        pieces, rest = list(self._settled), self._count % self._size
        if rest:
            # The encoder hears a few seconds best after what came before. A file's end has none.
            hop = self._framing.hop
            before = 0 if ended else (len(self._samples) - rest) // hop
            frames, levels = self._encode(self._samples[-rest - before * hop :])
            pieces.append((frames[before:], levels[before:]))
        frames, levels = (np.concatenate(column) for column in zip(*pieces, strict=True))
        timeline = Timeline(rate, self.seconds, self._first * window_seconds * rate)
        return Recording(self._name, frames, timeline, levels=levels).part(frame / rate, None)

    def _encode(self, window: Floats) -> tuple[Floats, Floats]:
        return self._extractor.frames(iter([window]))[:2]
