"""Whether two indexed recordings hold the same audio, though their files differ.

It compares the levels and embeddings that the index stores, so neither file has to be there.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from amr_cli.encoders.recording import EMBEDDINGS, LEVELS, Recording
from amr_cli.index.packing import PART_BLOCKS
from amr_cli.index.recordings import IndexedFile
from amr_cli.support.arrays import Floats

RMS_TOLERANCE, RMS_FLOOR = 0.01, 2.0**-15
"""A frame's RMS may differ by this share, and by one step of 16-bit audio."""
AUDIBLE_DBFS = -70
"""Below this, rounding the samples changes the embeddings."""
SAME_COSINE, CUT_COSINE = 0.97, 0.9
CUT_LEVEL_SECONDS = 0.4
CUT_EMBEDDING_SECONDS = 12
"""Cutting a recording short changes this much of its end: the encoder's window, and a margin."""
STEADY_DB = 1


def is_copy(one: IndexedFile, other: IndexedFile) -> bool:
    """Allows for another container, bit depth or sample rate, but not for lossy compression."""
    return one.timeline.length == other.timeline.length and all(
        np.allclose(_rms(a), _rms(b), RMS_TOLERANCE, RMS_FLOOR)
        and _cosines(a, b).min() >= SAME_COSINE
        for a, b in _side_by_side(one, other)
    )


def begins_with(longer: IndexedFile, shorter: IndexedFile) -> bool:
    """Whether `longer` is `shorter` with more audio after it."""
    end = shorter.timeline.end
    for a, b in _side_by_side(longer, shorter):
        times = b.timeline.centres
        whole = times < end - CUT_LEVEL_SECONDS
        if not np.array_equal(a[LEVELS][: len(times)][whole], b[LEVELS][whole]):
            return False
        # Levels that vary are proof enough, but any two steady tones may have the same.
        steady = whole.any() and np.ptp(b[LEVELS][whole]) < STEADY_DB
        compared = whole if steady else times < end - CUT_EMBEDDING_SECONDS
        if compared.any() and _cosines(a, b)[compared].mean() < CUT_COSINE:
            return False
    return 2 * CUT_LEVEL_SECONDS < end < longer.timeline.end


def opening_rms(file: IndexedFile) -> float:
    """One number, by which most recordings are seen at once not to be copies."""
    return float(_rms(file.read(0, 1)).mean())


def may_be_copies(rms: float, other_rms: float) -> bool:
    return abs(rms - other_rms) <= RMS_TOLERANCE * other_rms + RMS_FLOOR


def _side_by_side(one: IndexedFile, other: IndexedFile) -> Iterator[tuple[Recording, Recording]]:
    """As far as `other` goes. The first piece is one block, which tells nearly any two apart."""
    for first, end in pairwise([0, *range(1, other.blocks, PART_BLOCKS), other.blocks]):
        yield one.read(first, end), other.read(first, end)


def _cosines(one: Recording, other: Recording) -> Floats:
    """(other's L,): of their embeddings, and 1 where there is nothing to hear."""
    embeddings = other[EMBEDDINGS]
    cosines = (one[EMBEDDINGS][: len(embeddings)] * embeddings).sum(1)
    return np.where(other[LEVELS] > AUDIBLE_DBFS, cosines, 1)


def _rms(recording: Recording) -> Floats:
    rms: Floats = 10 ** (recording[LEVELS].astype(np.float32) / 20)
    return rms
