"""The paper's Tables 1 and 2 and Figure 2, on bench/mixed and on real recordings.

Usage: python benchmarks/paper.py DATA REAL WORK

Every row trains a fresh memory and heads on the same batches, over one frozen alignment branch,
which stands in for encoders that share a text-audio space. It writes WORK/short.md and
WORK/figure2.png, then WORK/long.md, and carries on where it stopped.
"""

import logging
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import hardware, markdown
from paper_runs import DETR, VARIANTS, Run, Runs

from amr_cli import Model
from amr_cli.datasets.annotations import read_annotations
from amr_cli.datasets.sources import AudioSource
from amr_cli.evaluation.figure import plot_by_count
from amr_cli.evaluation.inference import Inference, by_text, infer
from amr_cli.evaluation.metrics import bootstrap_interval
from amr_cli.evaluation.report import Report, mean_posterior, per_query, report
from amr_cli.support.arrays import Floats
from amr_cli.support.parallel import cores

SHORT_STEPS, FIRST_LONG_STEPS = 300, 1200
RIVALS = "full", "detr"
SEEDS = dict.fromkeys(VARIANTS, 1) | dict.fromkeys([*RIVALS, "no-risk", "no-touching"], 3)
REAL_SETS = "events", "reels"


class Row(NamedTuple):
    title: str
    runs: tuple[Run, ...]
    """One for each seed."""
    decoder: str


FULL = "Segment marginals", "full", "marginal"
# A title, a variant and a decoder. The other rows are compared with the first.
TABLES = {
    "Table 1": [
        FULL,
        ("DETR", "detr", "detr"),
        ("DETR, Quality Focal", "quality-focal", "detr"),
        ("DETR, Varifocal", "varifocal", "detr"),
    ],
    "Table 2a": [
        FULL,
        ("DETR slot confidence", "full", "detr"),
        ("Local potential", "full", "local"),
        ("Viterbi", "full", "viterbi"),
        ("Expected IoU", "full", "expected-iou"),
        ("Threshold", "full", "threshold"),
    ],
    "Table 2b": [
        ("Boundaries only, D_max 30 s", "capped", "marginal"),
        ("+ span-mean content", "content", "marginal"),
        ("+ duration table", "duration-table", "marginal"),
        ("+ log-normal duration", "log-normal", "marginal"),
    ],
    "Table 2c": [
        FULL,
        ("No risk loss", "no-risk", "marginal"),
        ("No touching spans", "no-touching", "marginal"),
    ],
}


class Study:
    def __init__(self, shared: Path, real: Path, work: Path) -> None:
        self.runs = Runs(shared / "soundbank" / "clips.csv", work)
        self.base = base = Model(self.runs.base, device="cpu")
        mixed = shared / "bench" / "mixed"
        sets = {name: (real / f"{name}.jsonl", real) for name in REAL_SETS}
        sets["mixed"] = mixed / "queries.jsonl", mixed / "audio"
        self.queries, self.sources = {}, {}
        for name, (annotations, audio) in sets.items():
            self.queries[name] = [item for item in read_annotations(annotations) if item.spans]
            self.sources[name] = AudioSource(audio, base.extractor, base.text_encoder)
        self.inference = cache(self._inference)

    def _inference(self, run: Run, name: str) -> Inference:
        model = Model(self.runs.model(run), device="cpu", engine="torch")
        model.text_encoder = self.base.text_encoder  # The one that it was trained with.
        decoders = {row[2] for rows in TABLES.values() for row in rows if row[1] == run.variant}
        decodings = [model.decoding(decoder) for decoder in sorted(decoders)]
        asked = self.sources[name], self.queries[name], model.scorer(slots=True)
        return infer(*asked, self.base.calibration, decodings, by_text(model.sound_query))

    def scores(self, row: Row, name: str = "mixed") -> tuple[Floats, Report]:
        """R1@0.5, R1@0.7 and mAP as (seeds, queries, 3), and a report over all seeds."""
        seeds = len(row.runs)
        found = [
            one for run in row.runs for one in self.inference(run, name).predictions[row.decoder]
        ]
        queries = self.queries[name] * seeds
        values = per_query(list(zip(queries, found, strict=True)))[:, :3]
        figures = report(queries, found)
        for group in figures["by_count"].values():
            group["queries"] //= seeds
        return values.reshape(seeds, -1, 3), figures

    def table(self, rows: Sequence[Row], real: Sequence[str] = ()) -> str:
        vids, lines = [query.vid for query in self.queries["mixed"]], []
        first = self.scores(rows[0])[0].mean(0)

        def with_intervals(values: Floats, sign: str = "") -> list[str]:
            pairs = zip(values.mean(0), bootstrap_interval(values, vids), strict=True)
            return [f"{mean:{sign}.1f} ({low:.1f} to {high:.1f})" for mean, (low, high) in pairs]

        for row in rows:
            values, figures = self.scores(row)
            means = [f"{mean:.1f}" for mean in values.mean((0, 1))]
            gaps = with_intervals(values.mean(0) - first, "+")[1:] if row != rows[0] else ["", ""]
            by_seed = ", ".join(f"{seed[:, 2].mean():.1f}" for seed in values)
            by_length = " / ".join(f"{band['mAP']:.1f}" for band in figures["by_length"].values())
            others = [
                "{1:.1f} / {2:.1f}".format(*self.scores(row, n)[0].mean((0, 1))) for n in real
            ]
            lines.append([row.title, *means, *gaps, by_seed, by_length, *others])
        measures = ["R1@0.5", "R1@0.7", "mAP", "Δ R1@0.7", "Δ mAP", "mAP by seed"]
        columns = [f"Real {name}: R1@0.7 / mAP" for name in real]
        return markdown(["", *measures, "mAP: short / medium / long", *columns], lines)

    def choices(self, tried: Sequence[Run]) -> str:
        rows = [(*run[:3], f"{self.runs.merit(run):.1f}") for run in sorted(set(tried))]
        return markdown(["Variant", "Steps", "Muon rate", "Validation"], rows)

    def posteriors(self, rows: Sequence[Row]) -> str:
        lines = []
        for title, runs, _ in rows:
            by_seed = [mean_posterior(self.inference(run, "mixed").posteriors) for run in runs]
            columns = np.array([list(means.values()) for means in by_seed]).T
            lines.append([title, *(", ".join(f"{v:.3f}" for v in column) for column in columns)])
        return markdown(
            ["By seed", "Entropy, nats", "P(reference span)", "P(likeliest span)"], lines
        )


def short_budget(study: Study, pool: ThreadPoolExecutor) -> dict[str, float]:
    """Returns each rival's best rate, which its variants take too."""
    runs = study.runs
    tried = list(pool.map(lambda variant: runs.rates(variant, SHORT_STEPS), RIVALS))
    rates = {best.variant: best.rate for best in (max(own, key=runs.merit) for own in tried)}

    def seeded(variant: str) -> tuple[Run, ...]:
        rate = rates["detr" if DETR[0] in VARIANTS[variant] else "full"]
        return tuple(Run(variant, SHORT_STEPS, rate, seed) for seed in range(SEEDS[variant]))

    list(pool.map(runs.model, [run for variant in VARIANTS for run in seeded(variant)]))
    tables = {
        name: [Row(title, seeded(variant), decoder) for title, variant, decoder in rows]
        for name, rows in TABLES.items()
    }
    parts = [f"On {hardware()}.\n", study.choices([run for own in tried for run in own])]
    for name, rows in tables.items():
        parts.append(f"### {name}\n\n{study.table(rows, REAL_SETS if name == 'Table 1' else ())}")
    publish(runs.work / "short.md", *parts, study.posteriors(tables["Table 2c"]))
    curves = {row.title: study.scores(row)[1] for row in tables["Table 1"][:2]}
    plot_by_count(curves, runs.work / "figure2.png")
    return rates


def long_budget(study: Study, pool: ThreadPoolExecutor, rates: dict[str, float]) -> None:
    runs = study.runs

    def converge(variant: str) -> list[Run]:
        by_rate = runs.rates(variant, FIRST_LONG_STEPS, rates[variant])
        return by_rate + runs.budgets(max(by_rate, key=runs.merit))

    tried = list(pool.map(converge, RIVALS))
    rows = [
        Row(title, (max(own, key=runs.merit),), decoder)
        for (title, _, decoder), own in zip(TABLES["Table 1"], tried, strict=False)
    ]
    choices = study.choices([run for own in tried for run in own])
    publish(runs.work / "long.md", choices, study.table(rows, REAL_SETS))


def publish(path: Path, *parts: str) -> None:
    path.write_text("\n".join(parts), encoding="utf-8")
    print(*parts, sep="\n", flush=True)


def main(shared: Path, real: Path, work: Path) -> None:
    # Every run would repeat its caveats about the same sentences.
    logging.getLogger("amr_cli").setLevel(logging.ERROR)
    study = Study(shared, real, work)
    with ThreadPoolExecutor(cores()) as pool:
        long_budget(study, pool, short_budget(study, pool))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
