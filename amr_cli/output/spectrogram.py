"""A spectrogram of any length of audio, in bounded memory."""

import numpy as np

from amr_cli.audio.pipes import Source
from amr_cli.audio.reading import AudioFile, rechunk
from amr_cli.support.arrays import Floats
from amr_cli.support.timeline import Span

RATE = 16_000
TRANSFORM_SIZE = 512
COLUMNS = 1600
RANGE_DB = 70
COLOURS = "#000004", "#4a1079", "#b0357b", "#fa8460", "#fcfbbd"
"""From the faintest to the loudest."""


def spectrogram(
    source: Source, span: Span, channel: int | None, track: int | None, slow: int = 1
) -> Floats:
    """(frequencies, columns) in decibels below the peak, up to half of `slow` times `RATE`.

    A column keeps its stretch's peaks.
    """
    samples = round((span[1] - span[0]) * RATE * slow)
    step = max(samples // COLUMNS, TRANSFORM_SIZE // 2)
    size = min(step, TRANSFORM_SIZE)
    window, columns = np.hanning(size).astype(np.float32), []
    with AudioFile(source, track=track) as audio:
        blocks = rechunk(audio.mono(RATE * slow, channel, span[0]), step)
        for _, block in zip(range(-(-samples // step)), blocks, strict=False):
            pieces = np.pad(block, (0, -len(block) % size)).reshape(-1, size)
            columns.append(np.abs(np.fft.rfft(pieces * window, TRANSFORM_SIZE)).max(0))
    decibels: Floats = 20 * np.log10(np.column_stack(columns) + 1e-9)
    return np.asarray(decibels - decibels.max())
