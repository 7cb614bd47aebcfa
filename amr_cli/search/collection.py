"""Searching many recordings for many queries, holding one recording at a time."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from amr_cli.audio.pipes import Source
from amr_cli.engines.scorer import Scorer
from amr_cli.features.recording import Recording
from amr_cli.moments.confidence import Calibration
from amr_cli.moments.decoders import DecodingSettings
from amr_cli.moments.moment import Moment, best, confident
from amr_cli.query.query import Query
from amr_cli.search.pipeline import Match
from amr_cli.search.results import Results, SearchedFile
from amr_cli.support.arrays import peaks

CURVE_STEPS = 1500


@dataclass(frozen=True)
class Search:
    scorer: Scorer
    queries: Sequence[Query]
    decoding: DecodingSettings
    calibration: Calibration
    top_k: int | None
    min_confidence: float
    near_misses: bool = True
    """Whether to find what is left out: the best span where none is confident, and how many
    confident ones lie past `top_k`."""

    def run(self, recordings: Iterable[Recording], paths: Mapping[str, Source]) -> Results:
        """`paths` says where a recording of each name can be read again."""
        results = Results([query.name for query in self.queries])
        kept: dict[str, list[Moment]] = defaultdict(list)
        for recording in recordings:
            name = recording.name
            results.files[name] = SearchedFile(
                name, paths.get(name, Path(name)), recording.timeline
            )
            for moment in self._moments(recording, results):
                kept[moment.query].append(moment)
        results.failures = len(paths.keys() - results.files.keys())

        for name in results.queries:
            # Scores are the decoder's own within a file; only confidence compares across files.
            if len(results.files) > 1:
                kept[name].sort(key=lambda moment: -moment.confidence)
            shown = best(kept[name], self.top_k)
            results.moments += shown
            results.hidden[name] = max(results.hidden[name] - self._count_confident(shown), 0)
            if kept[name]:
                results.near_misses.pop(name, None)
        return results

    def _moments(self, recording: Recording, results: Results) -> list[Moment]:
        return [
            found for query in self.queries for found in self._search(recording, query, results)
        ]

    def _search(self, recording: Recording, query: Query, results: Results) -> list[Moment]:
        match, calibration = Match(self.scorer, recording, query), self.calibration
        # The floor was measured at the model's own threshold, and says nothing of a lower one.
        floor = calibration.floor if self.min_confidence >= calibration.min_confidence else None
        if floor is not None and not self.near_misses and match.alignment[:, 0].max() < floor:
            return []
        answered = match.answer(floor)
        candidates = answered.candidates(self.decoding, self.top_k)
        found = candidates.moments(recording.name, query.name, self.calibration)
        kept = confident(found, self.min_confidence)
        if self.near_misses and self.top_k is not None and self._count_confident(found):
            every = answered.candidates(self.decoding, None)
            moments = every.moments(recording.name, query.name, self.calibration)
            results.hidden[query.name] += self._count_confident(moments)  # Less those shown, later.
        if found:
            rivals = [results.near_misses.get(query.name, found[0]), *found]
            results.near_misses[query.name] = max(rivals, key=lambda moment: moment.confidence)
        # Only what can be drawn is kept: a collection may hold thousands of files.
        if kept or len(results.files) == 1:
            presence = answered.evidence.presence
            curve = peaks(presence, min(len(presence), CURVE_STEPS))
            results.curves[recording.name, query.name] = curve.astype(np.float32)
        return kept

    def _count_confident(self, moments: Iterable[Moment]) -> int:
        return len(confident(moments, self.min_confidence or self.calibration.min_confidence))
