"""Saying what is heard, with no query: a search for every known sound, told only once each."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress

import numpy as np

from amr_cli.audio.pipes import Source
from amr_cli.features.recording import Recording
from amr_cli.moments.moment import Moment
from amr_cli.query.query import Query
from amr_cli.search.collection import Search
from amr_cli.search.results import Results
from amr_cli.support.arrays import Floats

SHORTLIST_LOG_ODDS = -2.0
CHUNK_FRAMES = 10_000
SAME_SOUND_OVERLAP = 0.5
"""The share of a moment that others must cover to be another name for it."""

Parents = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Description(Search):
    parents: Parents = field(default_factory=dict)

    def run(self, recordings: Iterable[Recording], paths: Mapping[str, Source]) -> Results:
        """Its `queries` are the sounds that were heard, the surest first."""
        results = super().run(recordings, paths)
        surest = sorted(results.moments, key=lambda moment: -moment.confidence)
        heard = list(dict.fromkeys(moment.query for moment in surest))
        moments = sorted(results.moments, key=lambda moment: heard.index(moment.query))
        return replace(results, queries=heard, moments=moments, near_misses={})

    def _moments(self, recording: Recording, results: Results) -> list[Moment]:
        shortlist = self._shortlist(recording.surroundings or recording)
        found = [
            moment for query in shortlist for moment in self._search(recording, query, results)
        ]
        return most_specific(found, self.parents)

    def _shortlist(self, recording: Recording) -> list[Query]:
        """The sounds that match some frame well enough for the CRF to be worth running."""
        embeddings, vectors = self.scorer.embedded(recording).embeddings, self._vectors
        chunks = np.split(embeddings, range(CHUNK_FRAMES, len(embeddings), CHUNK_FRAMES))
        peaks = np.max([(chunk @ vectors[:, :-1].T).max(0) for chunk in chunks], axis=0)
        peaks += vectors[:, -1]
        for row, query in enumerate(self.queries):
            if recording.tags and query.blends and (blend := query.blends[0]):
                peaks[row] = blend.mixed(peaks[row], blend.opinion(recording.tags.frames).max())
        return list(compress(self.queries, peaks >= SHORTLIST_LOG_ODDS))

    @cached_property
    def _vectors(self) -> Floats:
        return np.stack([query.vectors[0] for query in self.queries])


def most_specific(moments: Sequence[Moment], parents: Parents) -> list[Moment]:
    """One name for one sound: the surest of several kindred ones, and no broader term beside it."""
    names = {moment.query for moment in moments}
    broader = {name: set(parents.get(name, ())) for name in names}
    spans = np.array([(moment.start, moment.end) for moment in moments])
    kept = np.zeros(len(moments), dtype=bool)

    def covered(index: int, sounds: set[str], longest: float = np.inf) -> bool:
        """By moments of those sounds that are at most `longest` times its length."""
        start, end = spans[index]
        rivals = kept & (spans[:, 1] - spans[:, 0] <= longest * (end - start))
        overlaps = np.minimum(end, spans[:, 1]) - np.maximum(start, spans[:, 0])
        others = np.flatnonzero(rivals & (overlaps > 0)).tolist()
        shared = sum(overlaps[other] for other in others if moments[other].query in sounds)
        return bool(shared >= SAME_SOUND_OVERLAP * (end - start))

    narrower = {name: {other for other in names if name in broader[other]} for name in names}
    kindred = {
        name: {other for other in names if broader[other] & broader[name]}
        - (broader[name] | narrower[name])
        for name in names
    }
    for index in sorted(range(len(moments)), key=lambda index: -moments[index].confidence):
        # Insects that sing all night are no other name for one bark.
        kept[index] = not covered(index, kindred[moments[index].query], 1 / SAME_SOUND_OVERLAP)
    return [
        moment
        for index, moment in enumerate(moments)
        if kept[index] and not covered(index, narrower[moment.query])
    ]
