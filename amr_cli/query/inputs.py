"""What a query gives the network on one recording, in a search and in training alike."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from amr_cli.encoders.recording import LEVELS, Recording, Stream
from amr_cli.network.settings import NetworkSettings
from amr_cli.query.evaluator import Evaluator
from amr_cli.query.query import Query
from amr_cli.query.surroundings import surroundings
from amr_cli.query.tracks import audio_tracks, own_tracks, word_tracks
from amr_cli.support.arrays import Floats
from amr_cli.support.timeline import Timeline


@dataclass(frozen=True)
class QueryInputs:
    own: Stream
    """(L, rows): the model's log-odds for each of the query's vectors."""
    query: Query
    recording: Recording
    settings: NetworkSettings

    @cached_property
    def evaluator(self) -> Evaluator:
        query, recording, own = self.query, self.recording, self.own
        grid = Timeline(own.frame_rate, (own.first + len(own.values)) / own.frame_rate, own.first)
        tracks = {**audio_tracks(query, recording, own), **word_tracks(query, recording, grid)}
        return Evaluator(query, tracks, own.frame_rate / query.slow)

    @cached_property
    def alignment(self) -> Stream:
        """(L,): each frame's log-odds of a match."""
        values = self.evaluator.alignment().astype(np.float32)
        return Stream(values, self.own.frame_rate, self.own.first)

    @cached_property
    def for_memory(self) -> Floats:
        """(L, alignment_inputs): the alignment, a sentence's context, and the surroundings."""
        columns = [self.alignment.values]
        if self.settings.sentences:
            columns.append(self.evaluator.context())
        if self.settings.surroundings:
            tagged = any(sound.blend for sound in self.query.sounds)
            own = own_tracks(self.query, self.own.values.T) if tagged else None
            columns.append(surroundings(self.evaluator, own, self.recording.streams.get(LEVELS)))
        return np.column_stack(columns).astype(np.float32)
