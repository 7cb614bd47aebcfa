"""What a person is shown beside the moments: curves, and the next best spans."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from amr_cli.search.find import Found, SearchSettings, find_moments
from amr_cli.search.moment import STANDARD_COUNT, Moment, apart
from amr_cli.search.results import CURVE_STEPS, SearchedFile
from amr_cli.support.arrays import Floats, peaks

PEAK_SECONDS = 10
"""The next best spans are sought around the best few stretches of this length."""


class Display(NamedTuple):
    """What to gather. It has no say in which moments are found."""

    curves: bool = False
    rows: int = 0
    """A query with fewer confident moments than this is made up to it with unsure ones."""


class Gatherer:
    def __init__(self, display: Display, settings: SearchSettings) -> None:
        self._display, self._settings = display, settings
        self.curves: dict[tuple[str, str], Floats] = {}
        self._guesses: dict[str, list[Moment]] = defaultdict(list)
        self._peaks: dict[str, list[float]] = defaultdict(list)

    def add(self, found: Found, files: Mapping[str, SearchedFile], confident: int) -> None:
        """`files` are those that have been read, and `confident` counts the query's hits so far."""
        if (evidence := found.evidence) is None:
            return
        file = files.get(found.recording.name)
        is_the_only_one = file and len(files) == 1 and file.timeline == evidence.timeline
        if self._display.curves and file and (found.moments or is_the_only_one):
            # An index may show a file in several stretches.
            whole, presence = file.timeline, evidence.presence
            empty = np.zeros(min(whole.length, CURVE_STEPS), np.float32)
            curve = self.curves.setdefault((file.name, found.query.name), empty)
            frames = evidence.timeline.first - whole.first + np.arange(len(presence))
            np.maximum.at(curve, frames * len(curve) // whole.length, presence.astype(np.float32))
        if self._settings.min_confidence and confident < self._display.rows:
            self._guess(found, evidence.alignment)

    def unsure(self, query: str, confident: Sequence[Moment]) -> list[Moment]:
        """The best spans under the threshold, none of which overlaps another or a hit."""
        guesses = sorted(self._guesses[query], key=lambda moment: -moment.confidence)
        return list(apart([*confident, *guesses]))[len(confident) : self._display.rows]

    def _guess(self, found: Found, alignment: Floats) -> None:
        rows, earlier = self._display.rows, self._peaks[found.query.name]
        # Only a recording that is among the best so far is worth decoding.
        if sum(peak >= alignment.max() for peak in earlier) >= rows:
            return
        earlier.append(alignment.max())
        size = PEAK_SECONDS * found.recording.timeline.frame_rate
        tops = np.sort(peaks(alignment, int(np.ceil(len(alignment) / size))))
        evidence = self._settings.evidence(found.recording, found.query, tops[-2 * rows :][0])
        anything = replace(self._settings, min_confidence=0, top_k=STANDARD_COUNT)
        spans = find_moments(found.recording, found.query, anything, evidence)
        least, lengths = self._settings.min_confidence, self._settings.lengths
        unsure = [span for span in spans if span.confidence < least]
        self._guesses[found.query.name] += replace(lengths, join=0).of_moments(unsure)
