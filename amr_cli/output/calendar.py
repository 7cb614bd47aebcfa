"""When a sound is heard, as days against hours. The page and the plot both draw this."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta

import numpy as np

from amr_cli.search.counts import Count, count
from amr_cli.search.results import Results
from amr_cli.support.arrays import Floats

MOST_DAYS_IN_A_ROW = 400
MOST_LABELS = 20
COLOURS = "#fffbd1", "#fdb04f", "#e3311f", "#7d0424"
"""From no moments to the most."""
UNRECORDED = "#d9d9d9"


@dataclass(frozen=True)
class Calendar:
    query: str
    days: list[date]
    rates: Floats
    """(days, 24): moments for each recorded hour, or NaN where nothing was recorded."""

    @property
    def highest_rate(self) -> float:
        return max(float(np.nanmax(self.rates)), 1)

    @property
    def labelled_rows(self) -> range:
        return range(0, len(self.days), -(-len(self.days) // MOST_LABELS))


def calendars(results: Results) -> list[Calendar]:
    """One for each query, or none if nothing was counted at a known time."""
    rows = [row for row in count(results, "hour") if row.period]
    if not rows:
        return []
    days = _days(rows)
    places = {day: place for place, day in enumerate(days)}
    totals = {query: np.zeros((len(days), 24, 2)) for query in results.queries}
    for row in rows:
        cell = places[_hour(row).date()], _hour(row).hour
        totals[row.query][cell] += row.moments, row.recorded / 3600
    return [
        Calendar(query, days, own[..., 0] / np.where(own[..., 1], own[..., 1], np.nan))
        for query, own in totals.items()
    ]


def _hour(row: Count) -> datetime:
    return datetime.fromisoformat(str(row.period))


def _days(rows: Sequence[Count]) -> list[date]:
    """With the days between, unless a recorder's clock that was never set makes those decades."""
    days = sorted({_hour(row).date() for row in rows})
    between = (days[-1] - days[0]).days + 1
    return (
        days if between > MOST_DAYS_IN_A_ROW else [days[0] + timedelta(n) for n in range(between)]
    )
