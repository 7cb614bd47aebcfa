"""What a search notes for its display, apart from the moments: curves, and near misses."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from amr_cli.encoders.recording import Recording
from amr_cli.query.query import Query
from amr_cli.search.evidence import Evidence
from amr_cli.search.find import SearchSettings, find_moments
from amr_cli.search.moment import STANDARD_COUNT, Moment
from amr_cli.search.results import CURVE_STEPS, Results


@dataclass
class Curves:
    """Fills in `results.curves`: for files with a hit, or for the only file."""

    results: Results

    def __call__(
        self, recording: Recording, query: Query, evidence: Evidence, found: Sequence[Moment]
    ) -> None:
        files = self.results.files
        if not found and [file.timeline for file in islice(files.values(), 2)] != [
            evidence.timeline
        ]:
            return
        # An index may show a file in several stretches.
        whole, presence = files[recording.name].timeline, evidence.presence
        empty = np.zeros(min(whole.length, CURVE_STEPS), np.float32)
        curve = self.results.curves.setdefault((recording.name, query.name), empty)
        frames = evidence.timeline.first - whole.first + np.arange(len(presence))
        np.maximum.at(curve, frames * len(curve) // whole.length, presence.astype(np.float32))


@dataclass
class NearMisses:
    """For each query that finds nothing, the best span below the threshold."""

    settings: SearchSettings
    best: dict[str, Moment] = field(default_factory=dict)
    _peaks: dict[str, float] = field(default_factory=dict)

    def __call__(
        self, recording: Recording, query: Query, evidence: Evidence, found: Sequence[Moment]
    ) -> None:
        peak = np.inf if found else evidence.alignment.max()
        # Only a recording that matches better than all before it is worth decoding.
        if peak > self._peaks.get(query.name, -np.inf):
            self._peaks[query.name] = peak
            if not found:
                anything = replace(self.settings, min_confidence=0, top_k=STANDARD_COUNT)
                spans = find_moments(recording, query, anything, evidence)
                spans += [self.best[query.name]] if query.name in self.best else []
                if spans:
                    self.best[query.name] = max(spans, key=lambda moment: moment.confidence)
