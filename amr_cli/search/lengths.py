"""Joining moments that are close together, and dropping short ones."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Real

from amr_cli.search.moment import Moment
from amr_cli.support.errors import AmrError
from amr_cli.support.timeline import Span, merge

ROUNDING = 1e-6


@dataclass(frozen=True)
class Lengths:
    """In seconds. Moments are joined first, so a run of short ones counts as a long one."""

    min_length: float = 0.0
    join: float = 0.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not (isinstance(value, Real) and 0 <= float(value) < math.inf):
                raise AmrError(f"{name} must be a number of seconds, 0 or more; not {value!r}")

    def __bool__(self) -> bool:
        return bool(self.min_length or self.join)

    def of_spans(self, spans: Iterable[Span]) -> list[Span]:
        joined = merge(spans, self.join - ROUNDING) if self.join else spans
        return [(start, end) for start, end in joined if end - start >= self.min_length - ROUNDING]

    def of_moments(self, moments: Sequence[Moment]) -> list[Moment]:
        """Of one query, best first. A joined moment is the best of its parts, widened."""
        if not self.join:
            return [moment for moment in moments if self.of_spans([(moment.start, moment.end)])]
        by_file: dict[str, list[Span]] = defaultdict(list)
        for moment in moments:
            by_file[moment.file].append((moment.start, moment.end))
        unclaimed = {file: self.of_spans(spans) for file, spans in by_file.items()}
        joined = []
        for moment in moments:
            spans = unclaimed[moment.file]
            if span := next((span for span in spans if span[0] <= moment.start <= span[1]), None):
                spans.remove(span)
                joined.append(replace(moment, start=span[0], end=span[1]))
        return joined


ANY_LENGTH = Lengths()
