"""R1@0.7 and mAP by the number of reference moments, as in the paper's Figure 2."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure

from amr_cli.evaluation.report import Report
from amr_cli.support.files import atomic


def plot_by_count(reports: Mapping[str, Report], path: Path) -> None:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    for axes, measure in zip(figure.subplots(1, 2), ("R1@0.7", "mAP"), strict=True):
        for name, figures in reports.items():
            groups = figures.get("by_count", {})
            ticks = [f"{count}\n(n = {group['queries']})" for count, group in groups.items()]
            axes.plot(ticks, [group[measure] for group in groups.values()], "o-", label=name)
        axes.set(xlabel="reference moments", ylabel=measure, ylim=(0, None))
        axes.grid(alpha=0.3)
    axes.legend()
    with atomic(path) as scratch:
        figure.savefig(scratch, format=path.suffix[1:], dpi=110)
