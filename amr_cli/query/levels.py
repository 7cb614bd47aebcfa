"""What a recording's levels settle by themselves: where it is silent, and where it only hums."""

from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from amr_cli.encoders.recording import Stream
from amr_cli.support.arrays import Bools, Floats, windows_around, without_dips

QUIET_DB, SILENT_DBFS = 18, -70
"""Quiet is this far under the recording's loud parts, and anything under that level is."""
ABOVE_TROUGHS_DB = 6
"""It is also this near to the lowest level around it, which a faint voice is not."""
BREATH_SECONDS = 0.6
"""A shorter gap is not quiet."""
FAINT_DBFS, STEADY_DB = -45, 1.0
WINDOW_SECONDS = 4
"""Over which troughs and steadiness are judged."""


def quietness(stream: Stream) -> Floats:
    """(L,): decibels under the limit of "quiet"."""
    levels, rate = stream.values.astype(np.float64), stream.frame_rate
    troughs = windows_around(levels, WINDOW_SECONDS * rate).min(1) + ABOVE_TROUGHS_DB
    limit = np.minimum(np.percentile(levels, 98) - QUIET_DB, troughs).clip(SILENT_DBFS)
    return -without_dips(levels - limit, BREATH_SECONDS * rate)


@lru_cache(maxsize=1)  # One recording is asked many queries in a row.
def featureless(stream: Stream) -> Bools:
    """(L,): where the levels are faint, and as steady as only hum, hiss and silence are."""
    length = len(stream.values)
    if length < 2 or stream.values.min() >= FAINT_DBFS:
        return np.zeros(length, dtype=bool)
    # The last frame is padded, so its level means little.
    levels = np.append(stream.values[:-1], stream.values[-2]).astype(np.float32)
    size = min(round(WINDOW_SECONDS * stream.frame_rate), length)
    stretches = sliding_window_view(levels, size)
    loudest = stretches.max(1)
    steady = (loudest < FAINT_DBFS) & (loudest - stretches.min(1) < STEADY_DB)
    return np.convolve(steady, np.ones(size)) > 0
