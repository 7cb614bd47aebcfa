"""A tagger is an audio encoder whose features can be read directly as scores of sounds."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from amr_cli.encoders.interface import AudioEncoder, Framing
from amr_cli.support.arrays import Floats

SEARCH_RATE = 2
"""A classifier's frames a second in a search."""
WINDOW_RMS = 0.05

SoundReader = Callable[[Floats], Floats]
"""A tagger's features (N, width) -> the log-odds of one sound (N,)."""


def stream_name(identity: str) -> str:
    """Each tagger has a stream of its own, so that no tagger is given another's scores."""
    return f"tags {identity}"


class Tagger(AudioEncoder, Protocol):
    labels: tuple[str, ...]

    def reader_for(self, text: str, tags: Sequence[str]) -> SoundReader | None:
        """For the sound that `text` describes, if it knows it. `tags` are its labels for that."""
        ...


class Classifier(ABC):
    """A tagger with fixed classes. Each frame gets the logits of the clip around it."""

    threads = 1

    def __init__(
        self, labels: Sequence[str], sample_rate: int, clip_samples: int, frame_rate: int, key: str
    ) -> None:
        self.labels = tuple(labels)
        self.framing = Framing(sample_rate, hop=sample_rate // frame_rate)
        self.identity = f"{key}-tags-{frame_rate}"
        self.stream = stream_name(self.identity)
        self._clip_samples = clip_samples

    @abstractmethod
    def _classify(self, clips: Floats) -> Floats:
        """(clips, samples) -> logits (clips, labels)"""

    def reader_for(self, text: str, tags: Sequence[str]) -> SoundReader | None:
        columns = [self.labels.index(tag) for tag in tags]
        return (lambda logits: logits[:, columns].max(1)) if tags else None

    def encode(self, window: Floats) -> Floats:
        # A tagger's scores depend on the gain, and a search's must not.
        window = window - window.mean()
        window = window / max(window.std() / WINDOW_RMS, np.abs(window).max(), 1e-8)
        size, hop = self._clip_samples, self.framing.hop
        starts = np.arange(hop // 2, len(window), hop) - size // 2
        starts = starts.clip(0, max(len(window) - size, 0))
        padded = np.pad(window, (0, max(size - len(window), 0))).astype(np.float32)
        return self._classify(np.stack([padded[start : start + size] for start in starts]))
