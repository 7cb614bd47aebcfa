"""The synthetic clips, made once and kept in the cache."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile

from amr_cli.datasets.clips import Clip, read_clips
from amr_cli.datasets.mixing.effects import RATE
from amr_cli.datasets.synthesis.instruments import INSTRUMENTS, render
from amr_cli.datasets.synthesis.signals import SIGNALS
from amr_cli.support.arrays import Floats
from amr_cli.support.files import atomic, cache_folder, digest
from amr_cli.support.progress import progress

SYNTHESIS_VERSION = 1
"""Raise this when the same settings come to give other clips."""
CLIPS_PER_SIGNAL, CLIPS_PER_INSTRUMENT = 32, 14


def synthetic_clips(soundfont: Path) -> list[Clip]:
    """Each is labelled with the name of its sound."""
    folder = cache_folder() / "mixtures" / digest(soundfont, SYNTHESIS_VERSION)
    if not folder.is_dir():
        with atomic(folder) as scratch:
            for sound, takes in _takes(soundfont):
                (scratch / sound).mkdir(parents=True)
                for number, take in enumerate(takes):
                    path = scratch / sound / f"{number:03}.flac"
                    soundfile.write(path, 0.9 * take / np.abs(take).max(), RATE)
    return read_clips(folder)


def _takes(soundfont: Path) -> Iterator[tuple[str, list[Floats]]]:
    sounds = [*INSTRUMENTS, *SIGNALS]
    with progress(f"synthesising {len(sounds)} sounds", len(sounds)) as advance:
        for sound in sounds:
            rng = np.random.default_rng(list(sound.encode()))
            if sound in INSTRUMENTS:
                yield sound, render(INSTRUMENTS[sound], CLIPS_PER_INSTRUMENT, soundfont, rng)
            else:
                yield sound, [SIGNALS[sound](rng) for _ in range(CLIPS_PER_SIGNAL)]
            advance(1)
