"""`--plot`: the spectrogram with each query's frame posterior and spans, or else the totals."""

import logging
import warnings
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from amr_cli.output import calendar
from amr_cli.output.labels import label_rows
from amr_cli.output.spectrogram import COLOURS, RANGE_DB, RATE, spectrogram
from amr_cli.search.results import Results, SearchedFile, one_line
from amr_cli.support.errors import AmrError
from amr_cli.support.files import atomic
from amr_cli.support.timeline import clock

log = logging.getLogger(__name__)

MOST_FILES = 4
MOST_QUERIES = 8
LABEL_WIDTH = 0.055
"""As a share of the timeline."""


def write_plot(results: Results, path: Path) -> None:
    files = results.files_with_hits() or list(results.files.values())[:1]
    if len(files) > MOST_FILES or len(results.queries) > MOST_QUERIES:
        log.info("the plot shows at most %d files and %d queries", MOST_FILES, MOST_QUERIES)
    files, queries = files[:MOST_FILES], results.queries[:MOST_QUERIES]
    figure = Figure(figsize=(12, len(files) * (2.8 + 1.1 * len(queries))), layout="constrained")
    for file, panel in zip(files, figure.subfigures(len(files), squeeze=False).flat, strict=True):
        ratios = [2.2] + [1] * len(queries)
        top, *rows = panel.subplots(len(ratios), sharex=True, height_ratios=ratios)
        _draw_spectrogram(top, file, results)
        for axes, query in zip(rows, queries, strict=True):
            _draw_query(axes, results, file, query)
        short = file.timeline.end - file.timeline.start < 15
        top.xaxis.set_major_locator(MaxNLocator(12, steps=[1, 2, 3, 6, 10], integer=not short))
        top.xaxis.set_major_formatter(FuncFormatter(lambda t, _, d=int(short): clock(t, d)))
    _save(figure, path)


def write_calendar(results: Results, path: Path) -> None:
    if not (calendars := calendar.calendars(results)):
        raise AmrError(f"{path}: not drawn, since nothing was counted at a known time")
    if len(calendars) > MOST_QUERIES:
        log.info("the plot shows at most %d queries", MOST_QUERIES)
    shown, height = calendars[:MOST_QUERIES], min(1.3 + 0.22 * len(calendars[0].days), 6)
    figure = Figure(figsize=(10, height * len(shown)), layout="constrained")
    for own, axes in zip(shown, figure.subplots(len(shown), squeeze=False).flat, strict=True):
        _draw_calendar(axes, own)
    _save(figure, path)


def _save(figure: Figure, path: Path) -> None:
    # The font lacks some scripts, which is no reason to alarm anyone.
    with atomic(path) as scratch, warnings.catch_warnings(action="ignore", category=UserWarning):
        figure.savefig(scratch, format=path.suffix[1:], dpi=110)


def _draw_spectrogram(axes: Axes, file: SearchedFile, results: Results) -> None:
    span = file.timeline.start, file.timeline.end
    for _, source in results.with_audio([file]):
        levels = spectrogram(source, span, results.channel, results.track, results.slow)
        extent = (*span, 0, RATE * results.slow / 2000)
        colours = LinearSegmentedColormap.from_list("levels", COLOURS)
        axes.imshow(levels, colours, aspect="auto", origin="lower", extent=extent, vmin=-RANGE_DB)
    axes.set_ylabel("kHz")
    _set_title(axes, file.name)


def _draw_query(axes: Axes, results: Results, file: SearchedFile, query: str) -> None:
    curve = results.curve(file.name, query)
    steps = np.linspace(file.timeline.start, file.timeline.end, len(curve) + 1)
    axes.stairs(curve, steps, fill=True, color="tab:blue", alpha=0.6)
    moments = results.of(query, file.name)
    centres = [(moment.start + moment.end) / 2 for moment in moments]
    rows = label_rows(centres, LABEL_WIDTH * (steps[-1] - steps[0]), count=2)
    for moment, centre, row in zip(moments, centres, rows, strict=True):
        axes.axvspan(moment.start, moment.end, facecolor="#f5a62333", edgecolor="tab:orange")
        if row is not None:
            label = f"#{moment.rank} {moment.confidence:.0%}"
            axes.text(centre, 1.06 - 0.22 * row, label, ha="center", size=8, clip_on=True)
    axes.set(ylim=(0, 1.3), yticks=[0, 1], ylabel="posterior")
    _set_title(axes, query)


def _draw_calendar(axes: Axes, own: calendar.Calendar) -> None:
    colours = LinearSegmentedColormap.from_list("rates", calendar.COLOURS)
    image = axes.imshow(
        own.rates,
        colours.with_extremes(bad=calendar.UNRECORDED),
        aspect="auto",
        extent=(0, 24, len(own.days), 0),
        vmin=0,
        vmax=own.highest_rate,
    )
    rows = own.labelled_rows
    axes.set_yticks([row + 0.5 for row in rows], [str(own.days[row]) for row in rows])
    axes.set(xticks=range(0, 25, 3), xlabel="hour of the day; grey was not recorded")
    axes.figure.colorbar(image, label="moments a\nrecorded hour")
    _set_title(axes, own.query)


def _set_title(axes: Axes, text: str) -> None:
    axes.set_title(one_line(text)[:130], loc="left", size=10, parse_math=False)
