"""Searching many recordings for many queries, holding one recording at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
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
from amr_cli.search.pipeline import Answer, Match
from amr_cli.search.results import Results, SearchedFile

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
    """Whether to note what is not shown: the best span where none is confident, and how many."""

    def run(self, recordings: Iterable[Recording], paths: Mapping[str, Source]) -> Results:
        """`paths` says where a recording of each name can be read again."""
        results, moments = Results([query.name for query in self.queries]), []
        for recording in recordings:
            name = recording.name
            results.files[name] = SearchedFile(
                name, paths.get(name, Path(name)), recording.timeline
            )
            moments += self._moments(recording, results)
        results.failures = len(paths.keys() - results.files.keys())
        return self.ranked(results, moments)

    def floor(self, query: Query) -> float | None:
        """No span is confident enough without a frame whose alignment reaches this."""
        return self.calibration.floor(self.min_confidence, bool(query.rule))

    def collect(
        self,
        answered: Answer,
        file: str,
        query: str,
        results: Results,
        wanted: Callable[[Moment], bool] | None = None,
    ) -> list[Moment]:
        """An answer's confident moments. What they leave out, and its curve, go in `results`."""

        def moments(count: int | None) -> list[Moment]:
            candidates = answered.candidates(self.decoding, count)
            return list(filter(wanted, candidates.moments(file, query, self.calibration)))

        found = moments(self.top_k)
        kept = confident(found, self.min_confidence)
        looks_further = self.top_k is not None and (self.near_misses or self.min_confidence)
        if looks_further and self._count_confident(found):
            every = moments(None) if results.exhaustive else found
            results.hidden[query] += self._count_confident(every)  # Less those shown, later.
            if self.min_confidence:
                # Files are ranked by confidence, and the surest need not be the decoder's first.
                kept = confident([*found, *every], self.min_confidence)
        if found:
            rivals = [results.near_misses.get(query, found[0]), *found]
            results.near_misses[query] = max(rivals, key=lambda moment: moment.confidence)
        # Only what can be drawn is kept: a collection may hold thousands of files.
        if kept or len(results.files) == 1:
            whole = results.files[file].timeline
            empty = np.zeros(min(whole.length, CURVE_STEPS), np.float32)
            curve, presence = (
                results.curves.setdefault((file, query), empty),
                answered.evidence.presence,
            )
            frames = answered.timeline.first - whole.first + np.arange(len(presence))
            np.maximum.at(curve, frames * len(curve) // whole.length, presence.astype(np.float32))
        return kept

    def ranked(self, results: Results, moments: Iterable[Moment]) -> Results:
        """With the best of each query's `moments`, which are in the decoder's order."""
        kept: dict[str, list[Moment]] = defaultdict(list)
        for moment in moments:
            kept[moment.query].append(moment)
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
        match, floor = Match(self.scorer, recording, query), self.floor(query)
        peak, record = match.alignment[:, 0].max(), results.best_log_odds.get(query.name, -np.inf)
        results.best_log_odds[query.name] = max(float(peak), record)
        # Below the floor, a recording can only hold the nearest miss.
        if floor is not None and peak < floor and not (self.near_misses and peak > record):
            return []
        return self.collect(match.answer(floor), recording.name, query.name, results)

    def _count_confident(self, moments: Iterable[Moment]) -> int:
        return len(confident(moments, self.min_confidence or self.calibration.min_confidence))
