"""Which channels have speech of their own, as in a call with one speaker on each side."""

import numpy as np

from amr_cli.encoders.transcript import SPEECH_RATE
from amr_cli.speech.utterances import speech_spans
from amr_cli.support.arrays import Bools, Floats, unit_rows

FRAME, FRAMES_A_STEP = 400, 40
STEP = FRAME * FRAMES_A_STEP
"""The samples that are compared at a time: one second."""
SPEECH_BAND = slice(5, 100)
"""200 to 4,000 Hz, in a frame's spectrum."""
ALIKE = 0.5
"""The correlation of two spectrograms from which they hold the same speech."""


def distinct_voices(channels: Floats) -> list[Floats]:
    """(samples, channels) -> the loudest channel, and each that says something the others do not.

    Spectrograms are compared, since two microphones in a room record unlike waveforms.
    """
    loudest_first = [channels[:, n] for n in np.argsort(-channels.var(0), kind="stable")]
    if len(loudest_first) == 1:
        return loudest_first
    kept, patterns = loudest_first[:1], [_patterns(loudest_first[0])]
    for samples in loudest_first[1:]:
        own = _patterns(samples)
        unlike = (np.vecdot(own, patterns).max(0) < ALIKE) & own.any(1)
        if unlike.any() and (unlike & _is_spoken(samples, len(own))).any():
            kept.append(samples)
            patterns.append(own)
    return kept


def _patterns(samples: Floats) -> Floats:
    """(steps, values): how each step's spectrum changes, whatever its level and steady noise."""
    frames = np.pad(samples, (0, -len(samples) % STEP)).reshape(-1, FRAMES_A_STEP, FRAME)
    spectra = np.abs(np.fft.rfft(frames * np.hanning(FRAME).astype(np.float32))[..., SPEECH_BAND])
    changes = np.sqrt(spectra) - np.sqrt(spectra).mean(1, keepdims=True)
    return unit_rows(changes.reshape(len(frames), -1))


def _is_spoken(samples: Floats, steps: int) -> Bools:
    """(steps,): whether a quarter of each step or more is speech."""
    edges, seconds = np.arange(steps + 1) * STEP / SPEECH_RATE, np.zeros(steps)
    for start, end in speech_spans(samples):
        seconds += np.diff(edges.clip(start, end))
    return seconds >= STEP / SPEECH_RATE / 4
