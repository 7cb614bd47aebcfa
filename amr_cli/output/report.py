"""The page's body with `--clock`: a log of moments by day, for handing to someone else."""

import base64
import io
from collections.abc import Callable, Sequence
from datetime import datetime, tzinfo
from html import escape
from itertools import groupby
from math import inf

from amr_cli.output.calendar import draw_calendar
from amr_cli.search.counts import Count, common_zone, count
from amr_cli.search.moment import Moment
from amr_cli.search.results import Results, one_line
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
    if results.truncated or not results.exhaustive:
        parts.append("<p><b>This lists only the best moments, so its totals are too low.</b>")
    if any(day.period for day in days):
        picture = io.BytesIO()
        draw_calendar(results).savefig(picture, format="png", dpi=130)
        encoded = base64.b64encode(picture.getvalue()).decode()
        parts.append(f'<img alt="Moments by day and hour" src="data:image/png;base64,{encoded}">')
    for query, own in groupby(days, key=lambda day: day.query):
        parts.append(_section(results, query, list(own), zone, player))
    return f'<main class="log">{"".join(parts)}<footer>{CAUTION}</footer></main>'


def _section(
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
    for moment in sorted(results.of(query), key=lambda m: instant(m.time) if m.time else inf):
        time, level = local(moment), results.levels.get(moment)
        cells = (
            f"{time:%H:%M:%S}" if time else "",
            player(moment),
            f"{moment.end - moment.start:.1f} s",
            f"{moment.confidence:.0%}",
            *(level or ("", "")),
            f"{_text(str(results.short_name(moment.file)))} at {clock(moment.start)}"
            + (f"<br><q>{_text(moment.text)}</q>" if moment.text else ""),
        )
        day = time.date().isoformat() if time else None
        rows[day] = rows.get(day, "") + "<tr>" + "".join(f"<td>{cell}" for cell in cells) + "\n"
    header = "<thead><tr>" + "".join(f"<th>{name}" for name in HEADINGS) + "<tbody>"
    parts = [f"<h2>{_text(query)}</h2><p>In all: {_totals(days)}."]
    for total in days:
        name = f"{datetime.fromisoformat(total.period):%A %Y-%m-%d}" if total.period else "No time"
        parts.append(f"<h3>{name} <small>{_totals([total])}</small></h3>")
        parts += [f"<table>{header}{rows[total.period]}</table>"] if total.period in rows else []
    return f"<section>{''.join(parts)}</section>\n"


def _totals(days: Sequence[Count]) -> str:
    moments = counted(sum(day.moments for day in days), "moment")
    seconds, recorded = sum(day.seconds for day in days), sum(day.recorded for day in days)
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
