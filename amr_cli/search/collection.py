"""Searching many files for many queries, holding one file at a time."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from amr_cli.features.extraction import Extractor, Selection
from amr_cli.features.recording import Recording
from amr_cli.moments.decoders import DecodingSettings
from amr_cli.moments.moment import Moment, best, confident, find_moments
from amr_cli.search.model import Model
from amr_cli.search.results import Results, SearchedFile
from amr_cli.support.arrays import peaks
from amr_cli.support.errors import BadAudio
from amr_cli.support.progress import progress

log = logging.getLogger(__name__)

CURVE_STEPS = 1500


def each_recording(
    extractor: Extractor, files: Mapping[str, Path], selection: Selection, verb: str
) -> Iterator[Recording]:
    """The files that can be read, under the given names. The others are reported."""
    several = len(files) > 1
    with progress(f"{verb} {len(files)} files", len(files), several) as advance:
        for name, path in files.items():
            try:
                yield replace(extractor.recording(path, selection, not several), name=name)
            except BadAudio as error:
                log.error("%s", error)
            advance(1)


@dataclass(frozen=True)
class Search:
    model: Model
    queries: Sequence[str]
    decoding: DecodingSettings
    top_k: int | None
    min_confidence: float

    def run(self, files: Mapping[str, Path], selection: Selection) -> Results:
        results = Results(list(self.queries), channel=selection.channel)
        candidates: dict[str, list[Moment]] = defaultdict(list)
        for recording in each_recording(self.model.extractor, files, selection, "searching"):
            name = recording.name
            results.files[name] = SearchedFile(name, files[name], recording.timeline)
            self._search(recording, candidates, results)
        results.failures = len(files) - len(results.files)

        for query in self.queries:
            found = candidates[query]
            # Scores are the decoder's own within a file; only confidence compares across files.
            if len(files) > 1:
                found.sort(key=lambda moment: -moment.confidence)
            results.moments += best(found, self.top_k)
            if found:
                results.near_misses.pop(query, None)
        return results

    def _search(
        self, recording: Recording, candidates: dict[str, list[Moment]], results: Results
    ) -> None:
        calibration = self.model.manifest.calibration
        every_evidence = self.model.evidence(recording, self.queries, self.decoding)
        for query, evidence in zip(self.queries, every_evidence, strict=True):
            found = find_moments(recording, query, evidence, self.decoding, calibration, self.top_k)
            kept = confident(found, self.min_confidence)
            candidates[query] += kept
            if found:
                rivals = [results.near_misses.get(query, found[0]), *found]
                results.near_misses[query] = max(rivals, key=lambda moment: moment.confidence)
            # Only what can be drawn is kept: a collection may hold thousands of files.
            if kept or len(results.files) == 1:
                curve = peaks(evidence.presence, min(len(evidence.presence), CURVE_STEPS))
                results.curves[recording.name, query] = curve.astype(np.float32)
