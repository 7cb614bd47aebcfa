"""Everything that a model says about one query on one recording, before any span is chosen."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from amr_cli.crf.overlap import Overlaps
from amr_cli.crf.posterior import Posterior
from amr_cli.crf.potentials import Potentials
from amr_cli.crf.spans import Ranked
from amr_cli.encoders.recording import LEVELS, Recording, Stream
from amr_cli.model.scorer import Scorer
from amr_cli.query.query import Blend, Query
from amr_cli.query.rules import combine
from amr_cli.support.arrays import Bools, Floats, sigmoid
from amr_cli.support.errors import AmrError
from amr_cli.support.timeline import Timeline

FAINT_DBFS, STEADY_DB, STEADY_SECONDS = -45, 1.0, 10
FEATURELESS_LOG_ODDS = -15.0


@dataclass(frozen=True)
class Evidence:
    """The network and the CRF run only when their results are asked for."""

    timeline: Timeline
    alignment: Floats
    """(L,): the log-odds that each frame, taken alone, matches."""
    run_network: Callable[[], Potentials | None]
    run_detr: Callable[[], Ranked]
    is_sentence: bool = False

    @cached_property
    def potentials(self) -> Potentials | None:
        """None if the model has no CRF."""
        return self.run_network()

    @cached_property
    def posterior(self) -> Posterior:
        if self.potentials is None:
            raise AmrError("this model has no CRF; use --decoder detr or --decoder threshold")
        return Posterior(self.potentials)

    @cached_property
    def overlaps(self) -> Overlaps:
        return Overlaps(self.posterior)

    @property
    def presence(self) -> Floats:
        """(L,): the chance that each frame is inside a moment."""
        return sigmoid(self.alignment) if self.potentials is None else self.posterior.foreground


def score(recording: Recording, query: Query, scorer: Scorer, floor: float | None) -> Evidence:
    """A part is scored with its context, as it would be in a search of the whole.

    With a `floor`, the network runs only around the frames whose alignment reaches it.
    """
    timeline, alignment = recording.timeline, align(recording, query, scorer)
    rows = alignment.rows(timeline.start, timeline.end)

    def run_network() -> Potentials | None:
        potentials = scorer.potentials(recording, alignment.values, query.tokens, floor)
        return potentials and _cropped(potentials, rows)

    return Evidence(
        timeline,
        alignment.values[rows, 0].astype(np.float64),
        run_network,
        run_detr=lambda: scorer.proposals(recording, alignment.values[rows], query.tokens),
        is_sentence=bool(query.rule),
    )


def align(recording: Recording, query: Query, scorer: Scorer) -> Stream:
    """(L, alignment_inputs): each frame's log-odds of a match, and then a sentence's context."""
    phrases = scorer.log_odds(recording, query.vectors, query.tokens)
    tracks, levels = phrases.values.T, recording.streams.get(LEVELS)
    for row, blend in enumerate(query.blends):
        if blend:
            tagged = tagger_log_odds(recording, blend)
            theirs = np.interp(phrases.centres, tagged.centres, tagged.values)
            tracks[row] = blend.mixed(tracks[row], theirs)
    # The encoder brings faint hum up to the level of music, which it then resembles.
    if query.events and levels and (featureless := _featureless(levels)).any():
        tracks[np.array(query.events)[:, None], featureless] = FEATURELESS_LOG_ODDS
    inputs, rate = scorer.settings.alignment_inputs, phrases.frame_rate
    combined = combine(query.rule, tracks, levels.values if levels else None, inputs, rate)
    return Stream(combined, rate, phrases.first)


def tagger_log_odds(recording: Recording, blend: Blend) -> Stream:
    if (tags := recording.streams.get(blend.stream)) is None:
        raise AmrError(
            f"{recording.name}: was encoded without this model's tagger; encode it again"
        )
    return Stream(blend.log_odds(tags.values), tags.frame_rate, tags.first)


def _cropped(potentials: Potentials, rows: slice) -> Potentials:
    """A sound that runs on past either end of the rows is cut there, not lost."""
    if (rows.start, rows.stop) == (0, len(potentials)):
        return potentials
    part = potentials.rows(rows)
    if part.separable:
        earlier, later = Overlaps(Posterior(potentials)).log_reach(rows.start, rows.stop)
        part.onset[0] += earlier
        part.offset[-1] += later
    return part


@lru_cache(maxsize=1)  # One recording is asked many queries in a row.
def _featureless(stream: Stream) -> Bools:
    """(L,): where the levels are faint, and as steady as only hum, hiss and silence are."""
    length = len(stream.values)
    if length < 2 or stream.values.min() >= FAINT_DBFS:
        return np.zeros(length, dtype=bool)
    # The last frame is padded, so its level means little.
    levels = np.append(stream.values[:-1], stream.values[-2]).astype(np.float32)
    size = min(round(STEADY_SECONDS * stream.frame_rate), length)
    stretches = sliding_window_view(levels, size)
    loudest = stretches.max(1)
    steady = (loudest < FAINT_DBFS) & (loudest - stretches.min(1) < STEADY_DB)
    return np.convolve(steady, np.ones(size)) > 0
