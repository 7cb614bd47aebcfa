"""A picture of when a sound is heard: days against hours."""

import logging
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from amr_cli.output.plot import MOST_QUERIES, save_figure, set_title
from amr_cli.search.counts import Count, count
from amr_cli.search.results import Results
from amr_cli.support.errors import AmrError

log = logging.getLogger(__name__)

MOST_DAYS_IN_A_ROW = 400
MOST_LABELS = 20


def write_calendar(results: Results, path: Path) -> None:
    if not (results.queries and any(file.began for file in results.files.values())):
        raise AmrError(f"{path}: not drawn, since nothing was counted at a known time")
    save_figure(draw_calendar(results), path)


def draw_calendar(results: Results) -> Figure:
    rows = [row for row in count(results, "hour") if row.period]
    if len(results.queries) > MOST_QUERIES:
        log.info("the plot shows at most %d queries", MOST_QUERIES)
    queries, days = results.queries[:MOST_QUERIES], _days(rows)
    height = min(1.3 + 0.22 * len(days), 6)
    figure = Figure(figsize=(10, height * len(queries)), layout="constrained")
    for query, axes in zip(queries, figure.subplots(len(queries), squeeze=False).flat, strict=True):
        _draw(axes, [row for row in rows if row.query == query], days)
        set_title(axes, query)
    return figure


def _hour(row: Count) -> datetime:
    return datetime.fromisoformat(str(row.period))


def _days(rows: Sequence[Count]) -> list[date]:
    """With the days between, unless a recorder's clock that was never set makes those decades."""
    days = sorted({_hour(row).date() for row in rows})
    between = (days[-1] - days[0]).days + 1
    return (
        days if between > MOST_DAYS_IN_A_ROW else [days[0] + timedelta(n) for n in range(between)]
    )


def _draw(axes: Axes, rows: Sequence[Count], days: Sequence[date]) -> None:
    moments, hours = np.zeros((2, len(days), 24))
    places = {day: place for place, day in enumerate(days)}
    for row in rows:
        cell = places[_hour(row).date()], _hour(row).hour
        moments[cell] += row.moments
        hours[cell] += row.recorded / 3600
    rates = moments / np.where(hours, hours, np.nan)
    colours = colormaps["YlOrRd"].with_extremes(bad="0.85")
    extent, most = (0, 24, len(days), 0), max(np.nanmax(rates), 1)
    image = axes.imshow(rates, colours, aspect="auto", extent=extent, vmin=0, vmax=most)
    labelled = range(0, len(days), -(-len(days) // MOST_LABELS))
    axes.set_yticks([place + 0.5 for place in labelled], [str(days[place]) for place in labelled])
    axes.set(xticks=range(0, 25, 3), xlabel="hour of the day; grey was not recorded")
    axes.figure.colorbar(image, label="moments a\nrecorded hour")
