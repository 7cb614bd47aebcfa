"""Laying a brief example over noise, among other calls, to show how it will be heard.

One clean call tells little of how the same call scores over a background, or of what sets it apart
from others. These scenes give a fit many right and wrong examples of both.
"""

from collections.abc import Iterator, Sequence
from itertools import count, cycle

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from amr_cli.audio.calls import Call
from amr_cli.encoders.interface import WINDOW_SECONDS
from amr_cli.support.arrays import Floats, unit_rows
from amr_cli.support.timeline import Span

SCENES = 18
GAP_SECONDS = 0.5, 1.2
LEVEL_DB = 6, 32
"""Of a call, above the noise in its own band."""
SAME_SPEEDS, OTHER_SPEEDS = (0.95, 1.05), (0.6, 0.78, 1.28, 1.65)
BAND_MARGIN = 1.4
ALIKE = 0.6
"""The likeness of spectrograms from which a decoy would pass for the call itself."""

Planted = tuple[Span, bool]
"""Seconds of the slowed scene, and whether the call is there."""


def scenes(calls: Sequence[Call], rate: int, slow: int) -> Iterator[tuple[Floats, list[Planted]]]:
    """One window each, as an encoder of that `rate` hears it `slow` times slower."""
    rng, hertz = np.random.default_rng(0), np.fft.rfftfreq(WINDOW_SECONDS * rate, 1 / (rate * slow))
    for number, call in zip(range(SCENES), cycle(calls)):
        spectrum = _noise(call, hertz, number // len(calls) % 3, rng)
        samples = np.fft.irfft(spectrum)
        in_band = np.fft.irfft(spectrum * ((call.low <= hertz) & (hertz <= call.high))).std()
        planted: list[Planted] = []
        position = round(rng.uniform(*GAP_SECONDS) * rate)
        for turn in count(number):
            is_right = turn % 3 == 0
            if is_right:
                take = _played(call, rate * slow / rng.uniform(*SAME_SPEEDS))
            else:
                take = _decoy(call, rate * slow, rng)
            end, gap = position + len(take), round(rng.uniform(*GAP_SECONDS) * rate)
            if end + gap > len(samples):
                break
            gain = in_band * 10 ** (rng.uniform(*LEVEL_DB) / 20)
            samples[position:end] += take * gain / (take.std() + 1e-12)
            middle = (end + gap / 2) / rate
            planted += [((position / rate, end / rate), is_right)]
            planted += [((middle - 0.01, middle + 0.01), False)] * is_right
            position = end + gap
        yield (0.5 * samples / np.abs(samples).max()).astype(np.float32), planted


def _noise(call: Call, hertz: Floats, kind: int, rng: Generator) -> NDArray[np.complex128]:
    """The spectrum of noise that is like the call's own background, or pink, or white."""
    own = np.interp(hertz, np.linspace(0, call.rate / 2, len(call.background)), call.background)
    pink = 1 / np.sqrt(np.maximum(hertz, hertz[-1] / 400))
    shape = (own / (own.max() + 1e-30) + 1e-3 * pink / pink.max(), pink, np.ones_like(pink))[kind]
    top = call.rate / 2 if kind < 2 else np.inf  # Its recorder has nothing above that.
    return np.asarray(shape * (hertz <= top) * (rng.standard_normal((len(hertz), 2)) @ [1, 1j]))


def _played(call: Call, rate: float) -> Floats:
    """At another sample rate, and without what lies far outside its band."""
    spectrum, length = np.fft.rfft(call.samples), max(round(call.seconds * rate), 12)
    hertz = np.fft.rfftfreq(len(call.samples), 1 / call.rate)
    near = (call.low / BAND_MARGIN <= hertz) & (hertz <= call.high * BAND_MARGIN)
    return np.fft.irfft(spectrum * near, length)


def _decoy(call: Call, rate: int, rng: Generator) -> Floats:
    """Another call: this one at another speed or backwards, or a whistle of a random shape."""
    own = _played(call, rate)
    if (kind := rng.random()) < 0.15:
        decoy = own[::-1]
    elif kind < 0.8:
        time = np.linspace(-1, 1, round(len(own) * 2 ** rng.uniform(-0.7, 0.7)))
        shapes = np.stack([time, time**2 - 0.5, np.sin(rng.uniform(4, 14) * time) / 2])
        octaves = rng.normal(0, 0.4, 3) * (rng.random(3) < 0.5) @ shapes + rng.normal(0, 0.3)
        pitch = np.minimum((call.low + call.high) / 2 * 2**octaves, rate / 2)
        decoy = np.sin(2 * np.pi * np.cumsum(pitch) / rate) * np.minimum(5 - 5 * abs(time), 1)
    else:
        decoy = own
    if _pattern(decoy) @ _pattern(own) > ALIKE:
        return _played(call, rate / rng.choice(OTHER_SPEEDS))
    return decoy


def _pattern(samples: Floats) -> Floats:
    """A coarse spectrogram of unit length, whatever the call's own length."""
    bands = np.geomspace(2**6, 2**13, 60).astype(int)
    spectra = (np.abs(np.fft.rfft(part, 2**14)) ** 2 for part in np.array_split(samples, 6))
    return unit_rows(np.sqrt([np.add.reduceat(power, bands) for power in spectra]).ravel())
