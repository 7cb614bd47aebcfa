"""What a query gives the network on one recording, in a search and in training alike."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from amr_cli.encoders.recording import LEVELS, Recording, Stream
from amr_cli.network.settings import NetworkSettings
from amr_cli.query.query import Blend, Query
from amr_cli.query.rules import combine, context
from amr_cli.query.surroundings import surroundings
from amr_cli.support.arrays import Bools, Floats
from amr_cli.support.errors import AmrError

FAINT_DBFS, STEADY_DB, STEADY_SECONDS = -45, 1.0, 10
FEATURELESS_LOG_ODDS = -15.0


@dataclass(frozen=True)
class QueryInputs:
    own: Stream
    """(L, phrases): the model's own log-odds."""
    query: Query
    recording: Recording
    settings: NetworkSettings

    @cached_property
    def alignment(self) -> Stream:
        """(L,): each frame's log-odds of a match."""
        combined = combine(self.query.rule, self._tracks, self._levels, self.own.frame_rate)
        return Stream(combined.astype(np.float32), self.own.frame_rate, self.own.first)

    @cached_property
    def for_memory(self) -> Floats:
        """(L, alignment_inputs): the alignment, a sentence's context, and the surroundings."""
        rule, tracks, rate = self.query.rule, self._tracks, self.own.frame_rate
        columns = [self.alignment.values]
        if self.settings.sentences:
            columns.append(context(rule, tracks, rate))
        if self.settings.surroundings:
            tagged = any(phrase.blend for phrase in self.query.phrases)
            own = self.own.values.T if tagged else None
            columns.append(surroundings(rule, tracks, own, self._levels, rate))
        return np.column_stack(columns).astype(np.float32)

    @cached_property
    def _tracks(self) -> Floats:
        """(phrases, L), with any tagger blended in."""
        tracks, levels = self.own.values.T.copy(), self.recording.streams.get(LEVELS)
        for track, phrase in zip(tracks, self.query.phrases, strict=False):
            if phrase.blend:
                tagged = tagger_log_odds(self.recording, phrase.blend)
                theirs = np.interp(self.own.centres, tagged.centres, tagged.values)
                track[:] = phrase.blend.mixed(track, theirs)
            # The encoder brings faint hum up to the level of music, which it then resembles.
            if phrase.is_event and levels:
                track[_featureless(levels)] = FEATURELESS_LOG_ODDS
        return tracks

    @property
    def _levels(self) -> Floats | None:
        levels = self.recording.streams.get(LEVELS)
        return levels.values if levels else None


def tagger_log_odds(recording: Recording, blend: Blend) -> Stream:
    if (tags := recording.streams.get(blend.stream)) is None:
        raise AmrError(
            f"{recording.name}: was encoded without this model's tagger; encode it again"
        )
    return Stream(blend.log_odds(tags.values), tags.frame_rate, tags.first)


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
