"""The clips of one side of a split, drawn at random by sound."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.random import Generator

from amr_cli.audio.reading import read_mono
from amr_cli.datasets.clips import Clip
from amr_cli.datasets.mixing.effects import RATE
from amr_cli.support.arrays import Floats

Option = TypeVar("Option")


def pick(options: Sequence[Option], rng: Generator) -> Option:
    return options[int(rng.integers(len(options)))]


class Bank:
    def __init__(self, clips: Sequence[Clip]) -> None:
        self.backgrounds = [clip for clip in clips if clip.background]
        groups: dict[str, dict[str, list[Clip]]] = defaultdict(lambda: defaultdict(list))
        for clip in clips:
            groups[clip.label][clip.group].append(clip)
        self._groups = {sound: list(groups[sound].values()) for sound in groups}
        self.sounds = sorted(groups)
        # Rare sounds get more than their share, but not so much that they are memorised.
        weights = np.array([min(len(groups[sound]), 150) ** 0.7 for sound in self.sounds])
        self._chances = weights / weights.sum()
        self._decode = lru_cache(maxsize=16_384)(_decode)

    def draw_sounds(self, count: int, rng: Generator) -> list[str]:
        """Different sounds, as many as asked or as there are."""
        count = min(count, len(self.sounds))
        chosen = rng.choice(len(self.sounds), count, replace=False, p=self._chances)
        return [self.sounds[index] for index in chosen]

    def draw_group(self, sound: str, rng: Generator) -> list[Clip]:
        return pick(self._groups[sound], rng)

    def samples(self, clip: Clip) -> Floats:
        return self._decode(clip.path).astype(np.float32)


def _decode(path: Path) -> Floats:
    samples = read_mono(path, RATE)
    normalised: Floats = samples / max(np.abs(samples).max(), 1e-9)
    return normalised.astype(np.float16)  # Ten hours of clips then fit in about a gigabyte.
