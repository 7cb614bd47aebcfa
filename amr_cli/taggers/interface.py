"""A tagger is an audio encoder whose features are the log-odds of named classes."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from amr_cli.encoders.interface import Framing
from amr_cli.support.arrays import Floats

WINDOW_SECONDS = 10
WINDOW_RMS = 0.05


class Tagger(ABC):
    """Each frame gets the scores of the clip around it."""

    threads = 1

    def __init__(
        self, labels: Sequence[str], sample_rate: int, clip_samples: int, frame_rate: int, key: str
    ) -> None:
        self.labels = tuple(labels)
        self.framing = Framing(sample_rate, WINDOW_SECONDS, frame_rate)
        self.identity = f"{key}-tags-{frame_rate}"
        self._clip_samples = clip_samples

    @abstractmethod
    def _classify(self, clips: Floats) -> Floats:
        """(clips, samples) -> logits (clips, labels)"""

    def encode(self, window: Floats) -> Floats:
        # Taggers hear gain, and a search must not.
        window = window - window.mean()
        window = window / max(window.std() / WINDOW_RMS, np.abs(window).max(), 1e-8)
        size, hop = self._clip_samples, self.framing.hop
        starts = np.arange(hop // 2, len(window), hop) - size // 2
        starts = starts.clip(0, max(len(window) - size, 0))
        padded = np.pad(window, (0, max(size - len(window), 0))).astype(np.float32)
        return self._classify(np.stack([padded[start : start + size] for start in starts]))
