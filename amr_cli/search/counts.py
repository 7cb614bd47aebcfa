"""Totals of a search by file, or by the hour or day of the wall clock."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from amr_cli.search.results import Results, SearchedFile

Period = Literal["file", "hour", "day"]
LENGTHS = {"hour": timedelta(hours=1), "day": timedelta(days=1)}


@dataclass
class Count:
    query: str
    period: str | None
    """A file's name, or an hour or a day in ISO 8601. None for recordings that have no time."""
    moments: int = 0
    """How many start in the period."""
    seconds: float = 0.0
    """The time that moments cover within the period."""
    recorded: float = 0.0


def count(results: Results, by: Period) -> list[Count]:
    """A row for each query in each period in which anything was recorded."""
    recorded: dict[str | None, float] = {}
    for file in results.files.values():
        for period, seconds in _split(file, file.timeline.start, file.timeline.end, by):
            recorded[period] = recorded.get(period, 0.0) + seconds
    periods = sorted(recorded, key=lambda period: (period is None, period))
    rows = {
        (query, period): Count(query, period, recorded=round(recorded[period], 3))
        for query in results.queries
        for period in periods
    }
    for moment in results.moments:
        file = results.files[moment.file]
        pieces = _split(file, moment.start, min(moment.end, file.timeline.end), by)
        for number, (period, seconds) in enumerate(pieces):
            row = rows[moment.query, period]
            row.moments += number == 0
            row.seconds = round(row.seconds + seconds, 3)
    return list(rows.values())


def _split(
    file: SearchedFile, start: float, end: float, by: Period
) -> Iterator[tuple[str | None, float]]:
    """The periods that a stretch of a file falls in, and its seconds in each."""
    if by == "file" or file.began is None:
        yield file.name if by == "file" else None, end - start
        return
    first, last = (file.began + timedelta(seconds=seconds) for seconds in (start, end))
    period = _period_of(first, by)
    while period < last:
        name = period.isoformat() if by == "hour" else period.date().isoformat()
        yield name, (min(period + LENGTHS[by], last) - max(period, first)).total_seconds()
        period += LENGTHS[by]


def _period_of(time: datetime, by: Period) -> datetime:
    return time.replace(hour=time.hour if by == "hour" else 0, minute=0, second=0, microsecond=0)
