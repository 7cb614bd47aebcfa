"""Reports as tables for a terminal."""

from collections.abc import Iterator, Mapping

from rich.table import Table
from rich.text import Text

from amr_cli.evaluation.metrics import HEADLINE
from amr_cli.evaluation.report import Report

BREAKDOWNS = {"by_length": "moment length", "by_count": "reference moments"}
EXTRAS = ("presence", "posterior")


def tables(reports: Mapping[str, Report]) -> Iterator[Table]:
    """One column for each report."""
    scored = {name: figures for name, figures in reports.items() if figures["queries"]}
    if scored:
        first = next(iter(scored.values()))
        yield _headline(f"{first['queries']} queries (95% interval)", scored)
        if changes := {n: f["difference"] for n, f in scored.items() if "difference" in f}:
            yield _headline(f"less {next(iter(scored))} (paired)", changes)
        for key, title in BREAKDOWNS.items():
            rows = {
                f"{group} (n = {first[key][group]['queries']})": [
                    f"{figures[key][group]['R1@0.7']:.1f} / {figures[key][group]['mAP']:.1f}"
                    for figures in scored.values()
                ]
                for group in first[key]
            }
            yield _table(f"R1@0.7 / mAP by {title}", scored, rows)
    for key in EXTRAS:
        if having := {name: figures[key] for name, figures in reports.items() if key in figures}:
            rows = {
                measure.replace("_", " "): [
                    f"{figures[measure]:g}" if measure in figures else ""
                    for figures in having.values()
                ]
                for measure in dict.fromkeys(
                    name for figures in having.values() for name in figures
                )
            }
            yield _table(key, having, rows)


def _headline(title: str, columns: Mapping[str, Report]) -> Table:
    rows = {
        measure: [
            "{:.2f} ({:.1f} to {:.1f})".format(figures[measure], *figures["intervals"][measure])
            for figures in columns.values()
        ]
        for measure in HEADLINE
    }
    return _table(title, columns, rows)


def _table(title: str, columns: Mapping[str, Report], rows: Mapping[str, list[str]]) -> Table:
    table = Table(box=None, pad_edge=False)
    table.add_column(Text(title), min_width=34)
    for name in columns:
        table.add_column(Text(name), justify="right")
    for label, cells in rows.items():
        table.add_row(label, *cells)
    return table
