"""The length and band of an example, and how much slower it must be heard."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from amr_cli.support.arrays import Floats, windows_around

HEARD_SHARE = 0.45
"""Of an encoder's sample rate: the highest frequency that it hears whole."""
BRIEF_SECONDS, SLOWED_SECONDS = 0.6, 0.7
"""A call up to the first is slowed until it lasts the second."""
MOST_SLOW_FOR_LENGTH, LOWEST_HERTZ = 16, 300
STEPS_A_SECOND = 500
ABOVE_BACKGROUND, UNDER_PEAK = 25, 0.01
"""Ratios of power: to the quietest fifth of the time, and to the loudest step."""


class Call(NamedTuple):
    """The part of an example that stands out from its background."""

    seconds: float
    low: float
    high: float
    """In hertz. Nine tenths of its energy lie between the two."""

    @classmethod
    def within(cls, samples: Floats, rate: int, example: slice) -> Self:
        """The samples on either side of the `example` only show its background."""
        hop = max(rate // STEPS_A_SECOND, 32)
        padded = np.pad(samples - samples.mean(), (hop, 2 * hop))
        frames = np.lib.stride_tricks.sliding_window_view(padded, 2 * hop)[::hop]
        power = np.abs(np.fft.rfft(frames * np.hanning(2 * hop))) ** 2
        quiet = np.percentile(power, 20, axis=0)
        # A tone that fills the clip is no background, and shows as a peak among its neighbours.
        quiet = np.minimum(quiet, 10 * np.median(windows_around(quiet, 17), axis=1))
        first = example.start // hop
        own = power[first : example.stop // hop + 1]
        excess = (own - ABOVE_BACKGROUND * quiet).clip(0)
        excess = excess if excess.sum() > own.sum() / 100 else own
        heard = np.flatnonzero(excess.sum(1) >= UNDER_PEAK * excess.sum(1).max())
        spectrum = np.cumsum(excess.sum(0))
        low, high = np.searchsorted(spectrum, spectrum[-1] * np.array([0.05, 0.95]))
        seconds, step = (heard[-1] - heard[0] + 2) * hop / rate, rate / (2 * hop)
        return cls(float(seconds), max(low - 0.5, 0) * step, (high + 0.5) * step)

    def is_heard(self, rate: int) -> bool:
        """Whether an encoder of that sample rate has the middle of its band."""
        return self.low + self.high < rate

    def slow_for(self, rate: int) -> int:
        """A power of two, so that one index serves many examples."""
        for_band = 1.0 if self.high <= rate / 2 else self.high / (HEARD_SHARE * rate)
        for_length = SLOWED_SECONDS / self.seconds if self.seconds <= BRIEF_SECONDS else 1
        deepest = 2 ** math.floor(math.log2(max(self.low / LOWEST_HERTZ, 1)))
        wanted = max(for_band, min(for_length, deepest, MOST_SLOW_FOR_LENGTH))
        return int(2 ** math.ceil(math.log2(wanted)))


def slow_for(calls: Sequence[Call], rate: int) -> int:
    """What suits the middle one."""
    return sorted(call.slow_for(rate) for call in calls)[len(calls) // 2] if calls else 1
