"""From several channels to one."""

import numpy as np

from amr_cli.support.arrays import Floats

CANCELLED_SHARE = 0.05
"""Of the energy that unrelated channels would leave in their mean."""
SHORTEST_BLOCK = 1000
UNMIXED = 0
"""A window's key for (samples, channels). Its other keys are the sample rates of its mono sound."""
OTHER_TRACKS = "choose another with --track"


def to_mono(block: Floats) -> Floats:
    """(samples, channels) -> (samples,)"""
    return loudest(block) if cancels(block) else mean(block)


def mean(block: Floats) -> Floats:
    # A product, because NumPy is slow at reducing along a short axis.
    mixed: Floats = block @ np.full(block.shape[1], 1 / block.shape[1], dtype=np.float32)
    return mixed


def loudest(block: Floats) -> Floats:
    """The first channel that is within 6 dB of the loudest, so that the choice does not flicker."""
    powers = block.var(0)
    return block[:, np.argmax(powers >= powers.max() / 4)]


def cancels(block: Floats) -> bool:
    """Whether the mean of (samples, channels) loses the sound, as when one lead is reversed."""
    samples, channels = block.shape
    if channels == 1 or samples < SHORTEST_BLOCK:
        return False
    # Without each channel's offset, which is no sound.
    centred = block - block[0]
    centred -= mean(centred.T)
    summed = mean(centred) * channels
    return bool(summed @ summed < CANCELLED_SHARE * np.vdot(centred, centred))
