"""What a search returns."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from amr_cli.support.timeline import Span

STANDARD_COUNT = 10


@dataclass(frozen=True)
class Moment:
    file: str
    query: str
    rank: int
    start: float
    """Seconds from the start of the file."""
    end: float
    score: float
    """What the decoder ranked by."""
    confidence: float
    """The chance that this span has an IoU of 0.5 or more with a real occurrence."""
    time: datetime | None = None
    """When it starts by the wall clock, if its recording says. It has a zone if that does."""
    heard_as: str = ""
    """The query as the model understood it, in the names of its sounds."""
    text: str | None = None
    """The words that are spoken in and around it, if its query has words."""


class Candidate(NamedTuple):
    """A moment that has yet to be named and ranked."""

    start: float
    end: float
    score: float
    confidence: float


def confident(moments: Iterable[Moment], min_confidence: float) -> list[Moment]:
    """Those that are worth reporting. At 0, nothing is filtered."""
    if not min_confidence:
        return list(moments)
    return list(apart(moment for moment in moments if moment.confidence >= min_confidence))


def best(moments: Iterable[Moment], count: int | None) -> list[Moment]:
    """The first `count`, ranked afresh."""
    return [replace(moment, rank=rank) for rank, moment in enumerate(islice(moments, count), 1)]


def apart(moments: Iterable[Moment]) -> Iterator[Moment]:
    """Drops each span that overlaps a better one, since both are the same sound."""
    taken: dict[str, list[Span]] = defaultdict(list)
    for moment in moments:
        spans = taken[moment.file]
        place = bisect(spans, (moment.start, moment.end))
        beside = spans[max(place - 1, 0) : place + 1]
        if not any(start < moment.end and moment.start < end for start, end in beside):
            spans.insert(place, (moment.start, moment.end))
            yield moment
