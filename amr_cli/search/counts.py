"""Totals of a search by file, or by the hour or day of the wall clock."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from math import inf
from typing import Literal

from amr_cli.search.moment import Moment
from amr_cli.search.results import Results, SearchedFile
from amr_cli.support.timeline import instant, local_time

Period = Literal["file", "hour", "day"]
Piece = tuple[str | None, float, float]
"""A period's name, its place in the order of periods, and some seconds in it."""

EDGE_SECONDS = 1.0
"""A moment this near to an end of its file may carry on in the next one."""
BACK_TO_BACK_SECONDS = 2.0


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
    zone, recorded = common_zone(results), defaultdict[str | None, float](float)
    places: dict[str | None, float] = {}
    for file in results.files.values():
        for period, place, seconds in (
            p for s in file.recorded for p in _split(file, *s, by, zone)
        ):
            recorded[period] += seconds
            places[period] = place
    rows: dict[tuple[str, str | None], Count] = {}
    joins = {} if by == "file" else continuations(results)
    continuing = set(joins.values())
    for moment in results.moments:
        file = results.files[moment.file]
        start = file.timeline.start if moment in continuing else moment.start
        end = file.timeline.end if moment in joins else min(moment.end, file.timeline.end)
        for number, (period, place, seconds) in enumerate(_split(file, start, end, by, zone)):
            places[period] = place
            row = rows.setdefault((moment.query, period), Count(moment.query, period))
            row.moments += number == 0 and moment not in continuing
            row.seconds = round(row.seconds + seconds, 3)
    table = []
    for query in results.queries:
        for period in sorted(places, key=lambda period: (places[period], period)):
            table.append(rows.get((query, period), Count(query, period)))
            table[-1].recorded = round(recorded[period], 3)
    return table


def common_zone(results: Results) -> tzinfo | None:
    """That of the earliest recording that has one, so that an instant has only one period."""
    zoned = [file.began for file in results.files.values() if file.began and file.began.tzinfo]
    return min(zoned).tzinfo if zoned else None


def _split(
    file: SearchedFile, start: float, end: float, by: Period, zone: tzinfo | None
) -> Iterator[Piece]:
    if by == "file" or file.began is None:
        yield file.name if by == "file" else None, inf, end - start
        return
    zone = zone if file.began.tzinfo else None
    for first, last, now in file.stretches(start, end):
        closing = now + last - first
        while now < closing - 1e-4:
            local = local_time(now, zone)
            if by == "hour":
                opening = local.replace(minute=0, second=0, microsecond=0)
                name, place = opening.isoformat(), instant(opening)
                following = now + 3600 - (local - opening).total_seconds()
            else:
                day = file.day_of(local)
                name, place = day.isoformat(), day.toordinal()
                following = instant(datetime.combine(day + timedelta(1), file.day_begins), zone)
            yield name, place, min(following, closing) - now
            now = following


def continuations(results: Results) -> dict[Moment, Moment]:
    """Each moment that runs on past the end of its file, and the rest of it in the next file."""
    ending, opening = [], defaultdict(list)
    for moment in results.moments:
        file = results.files[moment.file]
        if file.began and moment.start <= EDGE_SECONDS:
            opening[_series(moment)].append((moment, instant(file.began)))
        if (closed := file.time_at(file.length)) and moment.end >= file.length - EDGE_SECONDS:
            ending.append((moment, instant(closed)))
    joins = {}
    for moment, closed_at in ending:
        later = opening[_series(moment)]
        for place, (other, opened_at) in enumerate(later):
            if other.file != moment.file and abs(opened_at - closed_at) <= BACK_TO_BACK_SECONDS:
                joins[moment] = later.pop(place)[0]
                break
    return joins


def _series(moment: Moment) -> tuple[str, str]:
    """One recorder's files differ only in their digits."""
    return moment.query, re.sub(r"[0-9A-F]{8}|\d+|[AP]M", "", moment.file)
