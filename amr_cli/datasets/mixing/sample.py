"""A recording to try the search on, made from arithmetic alone."""

import numpy as np

from amr_cli.support.arrays import Floats

RATE = 16_000
SECONDS = 20
SIREN = (6, 13)
HARMONICS = np.arange(1, 5)


def sample_recording() -> Floats:
    """A distant hiss, and a wailing siren with its echo during `SIREN`."""
    rng = np.random.default_rng(0)
    time = np.arange((SIREN[1] - SIREN[0]) * RATE) / RATE
    phase = 2 * np.pi * np.cumsum(1000 + 350 * np.sin(2 * np.pi * 0.4 * time)) / RATE
    wail = np.sin(phase[:, None] * HARMONICS) @ HARMONICS**-2.0
    echo = rng.standard_normal(len(time)) * 10 ** (-4 * time)
    siren = wail + 0.5 * _filtered(wail, np.fft.rfft(echo))
    siren *= np.sqrt(np.minimum(time, time[::-1]).clip(max=0.1))

    pink = np.maximum(np.fft.rfftfreq(SECONDS * RATE, 1 / RATE), 30) ** -0.5
    samples = 0.02 * _filtered(rng.standard_normal(SECONDS * RATE), pink)
    samples[SIREN[0] * RATE : SIREN[1] * RATE] += 0.1 * siren / siren.std()
    return samples.astype(np.float32)


def _filtered(samples: Floats, response: np.ndarray) -> Floats:
    """At an RMS of one."""
    filtered = np.fft.irfft(np.fft.rfft(samples) * response)
    return np.asarray(filtered / filtered.std())
