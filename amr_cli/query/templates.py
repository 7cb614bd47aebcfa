"""Finding a brief call by the likeness of its spectrogram.

The network knows kinds of sound, and hears one whistle much as another. What tells two calls apart
is the path of their pitch, which a normalised cross-correlation sees directly.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from amr_cli.encoders.recording import STEPS_A_FRAME, Stream
from amr_cli.support.arrays import Floats, windows_around

LONGEST_FRAMES = 20
BACKGROUND_STEPS = 600
ABOVE_BACKGROUND, COMPRESSION = 3.0, 0.25
"""Power counts from this many times the background's, and is raised to this power."""
EXAMPLE_RANGE_DB, SEARCH_RANGE_DB = 30, 70
MARGIN_SHARE, MARGIN_BANDS = 0.3, 5
"""Of what lies around a call. Sound there makes a match worse."""
ALIKE, SLOPE = 0.68, 25.0
"""The likeness at which the odds of a hit are even, and the nats for each unit of it."""
NO_CALL = -15.0


class Template(NamedTuple):
    pattern: Floats
    """(steps, bands), of unit length, with `margin` steps on either side of the call."""
    bands: slice
    margin: int
    right: bool

    @classmethod
    def cut(cls, spectrum: Stream, start: float, end: float, right: bool) -> Self | None:
        """None if nothing stands out between those seconds."""
        steps, rate = _steps(spectrum), STEPS_A_FRAME * spectrum.frame_rate
        first, last = (
            max(round(t * rate) - STEPS_A_FRAME * spectrum.first, 0) for t in (start, end)
        )
        own, around = (
            steps[first : last + 1],
            steps[max(first - BACKGROUND_STEPS, 0) : last + BACKGROUND_STEPS],
        )
        salience = _salience(own, around, own.max(initial=-np.inf) - EXAMPLE_RANGE_DB)
        if not salience.any():
            return None
        energies = (np.square(salience).sum(axis) for axis in (1, 0))
        times, bands = (np.flatnonzero(energy > energy.max() / 30) for energy in energies)
        call = salience[times[0] : times[-1] + 1]
        near = slice(max(int(bands[0]) - MARGIN_BANDS, 0), int(bands[-1]) + 1 + MARGIN_BANDS)
        margin = max(round(MARGIN_SHARE * len(call)), 1)
        pattern = np.pad(call[:, near], ((margin, margin), (0, 0)))
        return cls(pattern / np.linalg.norm(pattern), near, margin, right)

    @property
    def steps(self) -> int:
        return len(self.pattern) - 2 * self.margin

    def likeness(self, salience: Floats) -> Floats:
        """(steps,): the cosine with what is around each step, as the middle of a call."""
        size, length = len(self.pattern), len(salience)
        padded = np.pad(salience[:, self.bands], ((size // 2, size), (0, 0)))
        products = sum(padded[n : n + length] @ row for n, row in enumerate(self.pattern))
        energies = np.convolve(np.square(padded).sum(1), np.ones(size), "valid")[:length]
        return np.asarray(products / np.sqrt(energies + 1e-6))


def call_log_odds(spectrum: Stream, templates: Sequence[Template]) -> Floats:
    """(L,). Each best match holds its log-odds for as long as the examples last."""
    steps = _steps(spectrum)
    blocks = np.array_split(steps, max(len(steps) // BACKGROUND_STEPS, 1))
    salience = np.concatenate([_salience(b, b, b.max() - SEARCH_RANGE_DB) for b in blocks])
    best = {True: np.zeros(len(steps)), False: np.zeros(len(steps))}
    for template in templates:
        best[template.right] = np.maximum(best[template.right], template.likeness(salience))
    size = float(np.median([template.steps for template in templates if template.right]))
    right, wrong = best[True], windows_around(best[False], size).max(1)
    # A call that is more like a wrong example than any right one is no hit.
    log_odds = SLOPE * np.minimum(right - ALIKE, 4 * (right - wrong))
    is_a_peak = (right == windows_around(right, 2 * size).max(1)) & (log_odds > NO_CALL / 2)
    track = np.full(len(spectrum.values), NO_CALL, np.float32)
    for step in np.flatnonzero(is_a_peak).tolist():
        first, end = (round((step + side * size / 2) / STEPS_A_FRAME) for side in (-1, 1))
        first = min(max(first, 0), len(track) - 1)
        frames = track[first : max(end, first + 1)]
        np.maximum(frames, log_odds[step], out=frames)
    return track


def _steps(spectrum: Stream) -> Floats:
    return spectrum.values.reshape(STEPS_A_FRAME * len(spectrum.values), -1)


def _salience(decibels: Floats, around: Floats, floor: float) -> Floats:
    """(steps, bands): how far each cell stands out, blurred so that pitch may vary a little."""
    usual = np.median(around.astype(np.float32), axis=0)
    # A tone that is there most of the time is no background, and shows above its neighbours.
    usual = np.minimum(usual, np.median(windows_around(usual, 11), axis=1) + 5).clip(floor)
    excess = 10 ** (COMPRESSION * (decibels - usual) / 10) - ABOVE_BACKGROUND**COMPRESSION
    padded = np.pad(excess.clip(0), ((0, 0), (1, 1)))
    return np.asarray(padded[:, 1:-1] + (padded[:, :-2] + padded[:, 2:]) / 2)
