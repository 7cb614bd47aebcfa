"""How far a query's scores and the audio's level stand out from the seconds before them."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from amr_cli.network.settings import SURROUNDINGS_SECONDS, SURROUNDINGS_WIDTH
from amr_cli.query.rules import HEARD, Rule, combine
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


def surroundings(
    rule: Rule | None, tracks: Floats, own: Floats | None, levels: Floats | None, frame_rate: float
) -> Floats:
    """(L, SURROUNDINGS_WIDTH), from each phrase's log-odds (phrases, L) and the levels (L,).

    With a tagger, `own` are the log-odds before it was blended in. They have the sharper edges.
    """
    rows = rule.wanted() if rule else list(range(len(tracks)))
    columns = np.zeros((SURROUNDINGS_WIDTH, tracks.shape[1]), dtype=np.float32)
    if not rows:
        return columns.T
    background = usual(tracks[rows], frame_rate)
    discounted = tracks.copy()
    discounted[rows] -= np.clip(background - UNHEARD_LOG_ODDS, 0, LARGEST_DISCOUNT)
    columns[0] = 1  # Without it, zeros would say that nothing stands out.
    columns[1] = (tracks[rows] - np.maximum(background, UNHEARD_LOG_ODDS - 2)).max(0) / 3
    columns[2] = (discounted[rows].max(0) - HEARD) / 3
    columns[3] = (combine(rule, discounted, levels, frame_rate) - HEARD) / 3
    if levels is not None:
        levels = levels.astype(np.float32)
        columns[4] = 2 * np.tanh((levels - usual(levels, frame_rate)) / 12)
    if own is not None:
        columns[5], columns[6] = 1, (own[rows].max(0) - tracks[rows].max(0)) / 2
    return columns.T
