"""The page's body with `--clock`: a log of moments by day, for handing to someone else."""

from collections.abc import Callable, Sequence
from datetime import datetime, tzinfo
from html import escape
from itertools import groupby
from math import inf

import numpy as np

from amr_cli.output.calendar import COLOURS, UNRECORDED, Calendar, calendars
from amr_cli.output.colours import shade
from amr_cli.search.counts import Count, common_zone, continuations, count
from amr_cli.search.moment import Moment
from amr_cli.search.results import MIDNIGHT, Results, one_line
from amr_cli.support.errors import counted
from amr_cli.support.timeline import clock, instant

HEADINGS = "Time", "", "Length", "Confidence", "RMS, dBFS", "Peak, dBFS", "Recording"
CAUTION = (
    "A program found these moments, and it can miss a sound or mistake one, so listen before you "
    "rely on a row. Times come from the recorder's clock. Levels are relative to the recorder's "
    "full scale, and are not a sound level meter's readings."
)


def report(results: Results, player: Callable[[Moment], str]) -> str:
    days, zone = count(results, "day"), common_zone(results)
    about = [counted(len(results.files), "recording"), results.filters]
    about += [f"times are in {zone}"] * bool(zone)
    parts = [f"<h1>Sound log</h1><p>{_text('; '.join(filter(None, about)))}."]
    if any(results.left_out.values()) or not results.exhaustive:
        parts.append("<p><b>This lists only the best moments, so its totals are too low.</b>")
    pictures = {calendar.query: _picture(calendar) for calendar in calendars(results)}
    for query, own in groupby(days, key=lambda day: day.query):
        heading = f"<h2>{_text(query)}</h2>{pictures.get(query, '')}"
        parts.append(f"<section>{heading}{_log(results, query, list(own), zone, player)}</section>")
    return f'<main class="log">{"".join(parts)}<footer>{CAUTION}</footer></main>'


def _picture(calendar: Calendar) -> str:
    """An SVG of one unit a cell, stretched between labels in HTML, which stay legible."""
    recorded, days = np.isfinite(calendar.rates), calendar.days
    colours = shade(np.nan_to_num(calendar.rates) / calendar.highest_rate, COLOURS)
    cells = "".join(
        f'<rect x="{hour}" y="{row}" width="1" height="1" '
        f'fill="#{bytes(colours[row, hour]).hex()}">'
        f"<title>{days[row]} {hour:02}:00, {calendar.rates[row, hour]:.1f} an hour</title></rect>"
        for row, hour in np.argwhere(recorded)
    )
    dates = "".join(
        f'<span style="top:{(row + 0.5) / len(days):.2%}">{days[row]}</span>'
        for row in calendar.labelled_rows
    )
    hours = "".join(f"<span>{hour:02}</span>" for hour in range(0, 24, 3))
    return (
        f'<div class="calendar" style="--rows:{len(calendar.labelled_rows)}"><div>{dates}</div>'
        f'<svg role="img" aria-label="Moments by day and hour" viewBox="0 0 24 {len(days)}" '
        f'preserveAspectRatio="none"><path d="M0 0h24v{len(days)}H0z" fill="{UNRECORDED}"/>'
        f"{cells}</svg><div>{hours}</div><p>Hours of the day. The darkest red is "
        f"{calendar.highest_rate:.0f} moments for each recorded hour, and grey was not recorded."
        "</div>"
    )


def _log(
    results: Results,
    query: str,
    days: Sequence[Count],
    zone: tzinfo | None,
    player: Callable[[Moment], str],
) -> str:
    def local(moment: Moment) -> datetime | None:
        time = moment.time
        return time.astimezone(zone) if time and time.tzinfo else time

    rows: dict[str | None, str] = {}
    day_of: dict[Moment, str | None] = {}
    earlier_part = {later: earlier for earlier, later in continuations(results).items()}
    for moment in sorted(results.of(query), key=lambda m: instant(m.time) if m.time else inf):
        time, level = local(moment), results.levels.get(moment)
        cells = (
            f"{time:%H:%M:%S}" if time else "",
            player(moment),
            f"{moment.end - moment.start:.1f} s",
            f"{moment.confidence:.0%}",
            *(level or ("", "")),
            f"{_text(str(results.short_name(moment.file)))} at {clock(moment.start)}"
            + " (continued)" * (moment in earlier_part)
            + (f"<br><q>{_text(moment.text)}</q>" if moment.text else ""),
        )
        day = results.files[moment.file].day_of(time).isoformat() if time else None
        # It is listed where it is counted: under the day on which it began.
        day = day_of[moment] = day_of.get(earlier_part.get(moment, moment), day)
        rows[day] = rows.get(day, "") + "<tr>" + "".join(f"<td>{cell}" for cell in cells) + "\n"
    header = "<thead><tr>" + "".join(f"<th>{name}" for name in HEADINGS) + "<tbody>"
    parts = [f"<p>In all: {_totals(days)}."]
    by_night = any(file.day_begins != MIDNIGHT for file in results.files.values())
    for total in days:
        name = f"{datetime.fromisoformat(total.period):%A %Y-%m-%d}" if total.period else "No time"
        name = f"The night of {name}" if by_night and total.period else name
        parts.append(f"<h3>{name} <small>{_totals([total])}</small></h3>")
        parts += [f"<table>{header}{rows[total.period]}</table>"] if total.period in rows else []
    return "".join(parts)


def _totals(days: Sequence[Count]) -> str:
    moments = counted(sum(day.moments for day in days), "moment")
    seconds, recorded = sum(day.seconds for day in days), sum(day.recorded for day in days)
    if seconds and not any(day.moments for day in days):
        moments = "the end of an earlier moment"
    return f"{moments}, lasting {_length(seconds)} of {_length(recorded)} recorded"


def _length(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return (
        f"{hours} h {minutes} min"
        if hours
        else f"{minutes} min {rest} s"
        if minutes
        else f"{rest} s"
    )


def _text(text: str) -> str:
    return escape(one_line(text))
