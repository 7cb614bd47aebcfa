"""A recording to try the search on, made from arithmetic alone."""

import numpy as np

from amr_cli.datasets.mixing import effects
from amr_cli.datasets.mixing.effects import RATE
from amr_cli.support.arrays import Floats

SECONDS = 20
SIREN = (6, 13)
HARMONICS = np.arange(1, 5)


def sample_recording() -> Floats:
    """A distant hiss, and a wailing siren during `SIREN`."""
    rng = np.random.default_rng(0)
    time = np.arange((SIREN[1] - SIREN[0]) * RATE) / RATE
    phase = 2 * np.pi * np.cumsum(1000 + 350 * np.sin(2 * np.pi * 0.4 * time)) / RATE
    wail = (np.sin(phase[:, None] * HARMONICS) @ HARMONICS**-2.0).astype(np.float32)
    siren = effects.fade(effects.reverberate(wail, rng)[: len(wail)], 0.1, 0.1)
    samples = 0.02 * effects.noise(SECONDS * RATE, rng)
    effects.add(samples, 0.1 * effects.unit_level(siren), SIREN[0] * RATE)
    return samples
