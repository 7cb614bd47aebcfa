"""How far a query's scores and the audio's level stand out from the seconds before them."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from amr_cli.encoders.recording import Stream
from amr_cli.network.settings import SURROUNDINGS_SECONDS, SURROUNDINGS_WIDTH
from amr_cli.query.evaluator import HEARD, Evaluator, Tracks
from amr_cli.support.arrays import Floats

USUAL_QUANTILE = 0.3
SAMPLES_A_WINDOW = 50
UNHEARD_LOG_ODDS = -8.0
"""A phrase that usually scores less than this does not resemble the background."""
LARGEST_DISCOUNT = 4.0


def usual(values: Floats, frame_rate: float) -> Floats:
    """(..., L) -> a low quantile of the window that ends at each frame.

    The window looks back, so that live audio has all of it. The first frames share the first one.
    """
    length = values.shape[-1]
    size = min(round(SURROUNDINGS_SECONDS * frame_rate), length)
    windows = sliding_window_view(values, size, axis=-1)[..., :: -(-size // SAMPLES_A_WINDOW)]
    quantiles = np.sort(windows, axis=-1)[..., int(USUAL_QUANTILE * windows.shape[-1])]
    return np.asarray(quantiles[..., np.maximum(np.arange(length) - size + 1, 0)])


def surroundings(evaluator: Evaluator, own: Tracks | None, levels: Stream | None) -> Floats:
    """(L, SURROUNDINGS_WIDTH)

    With a tagger, `own` are the log-odds before it was blended in. They have the sharper edges.
    """
    sounds, frame_rate = evaluator.query.wanted_sounds, evaluator.frame_rate
    columns = np.zeros((SURROUNDINGS_WIDTH, evaluator.length), dtype=np.float32)
    if not sounds:
        return columns.T
    tracks = np.array([evaluator.tracks[sound] for sound in sounds])
    background = usual(tracks, frame_rate)
    discounted = tracks - np.clip(background - UNHEARD_LOG_ODDS, 0, LARGEST_DISCOUNT)
    changed = dict(evaluator.tracks)
    changed.update(zip(sounds, discounted, strict=True))
    columns[0] = 1  # Without it, zeros would say that nothing stands out.
    columns[1] = (tracks - np.maximum(background, UNHEARD_LOG_ODDS - 2)).max(0) / 3
    columns[2] = (discounted.max(0) - HEARD) / 3
    columns[3] = (replace(evaluator, tracks=changed).alignment() - HEARD) / 3
    if levels:
        decibels = levels.values.astype(np.float32)
        columns[4] = 2 * np.tanh((decibels - usual(decibels, frame_rate)) / 12)
    if own:
        columns[5], columns[6] = 1, (np.max([own[s] for s in sounds], axis=0) - tracks.max(0)) / 2
    return columns.T
