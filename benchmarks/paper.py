"""The paper's Tables 1 and 2 and Figure 2, on bench/mixed with the small recipe.

Usage: python benchmarks/paper.py SHARED WORK

Every row trains a fresh memory and heads for the same steps on the same batches, over one
frozen alignment branch, which stands in for encoders that share a text-audio space.
It writes WORK/tables.md and WORK/figure2.png, and carries on where it stopped.
"""

import json
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from common import amr, hardware, markdown, settings

from amr_cli import Model
from amr_cli.datasets.annotations import read_annotations
from amr_cli.datasets.sources import AudioSource
from amr_cli.evaluation.figure import plot_by_count
from amr_cli.evaluation.inference import Inference, by_text, infer
from amr_cli.evaluation.metrics import bootstrap_interval
from amr_cli.evaluation.report import Report, mean_posterior, per_query, report
from amr_cli.support.arrays import Floats
from amr_cli.support.parallel import cores
from amr_cli.training.recipe import load_recipe

RATES = (0.005, 0.015, 0.045)
THREE = (0, 1, 2)
DETR, CAPPED = ("network.crf=false",), ("network.max_span=150",)
VARIANTS: dict[str, tuple[Sequence[int], Sequence[str]]] = {
    "detr": (THREE, DETR),
    "full": (THREE, ()),
    "no-risk": (THREE, ["loss.risk=0"]),
    "no-touching": (THREE, ["loss.touching=false", "decoding.touching=false"]),
    "quality-focal": ([0], [*DETR, "loss.detr_class=quality-focal"]),
    "varifocal": ([0], [*DETR, "loss.detr_class=varifocal"]),
    "capped": ([0], CAPPED),
    "content": ([0], [*CAPPED, "network.span_content=true"]),
    "duration-table": ([0], [*CAPPED, "network.duration_prior=table"]),
    "log-normal": ([0], [*CAPPED, "network.duration_prior=log-normal"]),
}
# Each row is a title, a variant and a decoder. The others are compared with the first.
Row = tuple[str, str, str]
FULL = ("Segment marginals", "full", "marginal")
TABLES: dict[str, list[Row]] = {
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
    def __init__(self, shared: Path, work: Path) -> None:
        self.work, self.init = work, work / "alignment"
        self.clips = shared / "soundbank" / "clips.csv"
        self.queries = read_annotations(shared / "bench" / "mixed" / "queries.jsonl")
        if not (self.init / "model.json").exists():
            amr("train", "small", "--clips", self.clips, "--out", self.init, "--resume")
        base = Model(self.init, device="cpu")
        self.source = AudioSource(shared / "bench/mixed/audio", base.extractor, base.text_encoder)
        self.rates = dict.fromkeys(VARIANTS, load_recipe("comparison").schedule.muon_rate)
        self.inference = cache(self._inference)

    def folder(self, variant: str, seed: int, rate: float | None = None) -> Path:
        return self.work / f"{variant}-{rate or self.rates[variant]:g}-{seed}"

    def train(self, variant: str, seed: int, rate: float | None = None) -> dict[str, Any]:
        """Returns the validation figures."""
        rate = rate or self.rates[variant]
        folder = self.folder(variant, seed, rate)
        if not (folder / "model.json").exists():
            changes = settings(*VARIANTS[variant][1], f"seed={seed}", f"schedule.muon_rate={rate}")
            data = "--clips", self.clips, "--init", self.init, "--device", "cpu"
            amr(
                "train",
                "comparison",
                *data,
                "--out",
                folder,
                "--resume",
                *changes,
                OMP_NUM_THREADS="1",
            )
        figures: Report = json.loads((folder / "metrics.jsonl").read_text().splitlines()[-1])[
            "validation"
        ]
        return figures

    def train_all(self) -> str:
        """The baseline's learning rate is tuned on validation; the CRF's is left as it is."""
        baselines = [name for name, (_, changes) in VARIANTS.items() if DETR[0] in changes]
        runs = [(name, seed) for name, (seeds, _) in VARIANTS.items() for seed in seeds]
        with ThreadPoolExecutor(cores()) as pool:
            trials = [pool.submit(self.train, "detr", 0, rate) for rate in RATES]
            jobs = [pool.submit(self.train, *run) for run in runs if run[0] not in baselines]
            tried = {rate: trial.result() for rate, trial in zip(RATES, trials, strict=True)}
            best = max(tried, key=lambda rate: tried[rate]["R1@0.7"] + tried[rate]["mAP"])
            self.rates |= dict.fromkeys(baselines, best)
            jobs += [pool.submit(self.train, *run) for run in runs if run[0] in baselines]
            for job in jobs:
                job.result()
        rows = [(f"DETR at {rate:g}", found) for rate, found in tried.items()]
        rows.append((f"Segment marginals at {self.rates['full']:g}", self.train("full", 0)))
        cells = [(name, found["R1@0.7"], found["mAP"]) for name, found in rows]
        return markdown(["Muon rate, on validation", "R1@0.7", "mAP"], cells)

    def _inference(self, variant: str, seed: int) -> Inference:
        model = Model(self.folder(variant, seed), device="cpu")
        decoders = {row[2] for rows in TABLES.values() for row in rows if row[1] == variant}
        decodings = [model.decoding(name) for name in sorted(decoders)]
        return infer(
            model.scorer(slots=True), self.source, self.queries, decodings, by_text(model.query)
        )

    def scores(self, row: Row) -> tuple[Floats, Report]:
        """R1@0.5, R1@0.7 and mAP as (seeds, queries, 3), and a report over all seeds."""
        _, variant, decoder = row
        seeds, calibration = VARIANTS[variant][0], Model(self.init).manifest.calibration
        found = [
            prediction
            for seed in seeds
            for prediction in self.inference(variant, seed).predictions(
                decoder, self.queries, calibration
            )
        ]
        queries = self.queries * len(seeds)
        values = per_query(list(zip(queries, found, strict=True)))[:, :3]
        figures = report(queries, found)
        for group in figures["by_count"].values():
            group["queries"] //= len(seeds)
        return values.reshape(len(seeds), -1, 3), figures

    def table(self, rows: Sequence[Row]) -> str:
        vids, lines = [query.vid for query in self.queries], []
        first = self.scores(rows[0])[0].mean(0)

        def with_intervals(values: Floats, sign: str = "") -> list[str]:
            pairs = zip(values.mean(0), bootstrap_interval(values, vids), strict=True)
            return [f"{mean:{sign}.1f} ({low:.1f} to {high:.1f})" for mean, (low, high) in pairs]

        for row in rows:
            values, figures = self.scores(row)
            gaps = with_intervals(values.mean(0) - first, "+")[1:] if row != rows[0] else ["", ""]
            by_seed = ", ".join(f"{seed[:, 2].mean():.1f}" for seed in values)
            by_length = " / ".join(f"{band['mAP']:.1f}" for band in figures["by_length"].values())
            lines.append([row[0], *with_intervals(values.mean(0)), *gaps, by_seed, by_length])
        measures = ["R1@0.5", "R1@0.7", "mAP", "Δ R1@0.7", "Δ mAP"]
        return markdown(["", *measures, "mAP by seed", "mAP: short / medium / long"], lines)

    def posteriors(self) -> str:
        lines = []
        for title, variant, _ in TABLES["Table 2c"]:
            by_seed = [mean_posterior(self.inference(variant, seed).posteriors) for seed in THREE]
            columns = np.array([list(means.values()) for means in by_seed]).T
            lines.append([title, *(", ".join(f"{v:.3f}" for v in column) for column in columns)])
        return markdown(
            ["By seed", "Entropy, nats", "P(reference span)", "P(likeliest span)"], lines
        )


def main(shared: Path, work: Path) -> None:
    study = Study(shared, work)
    parts = [f"On {hardware()}.\n", study.train_all()]
    parts += [f"### {title}\n\n{study.table(rows)}" for title, rows in TABLES.items()]
    text = "\n".join([*parts, study.posteriors()])
    (work / "tables.md").write_text(text, encoding="utf-8")
    curves = {row[0]: study.scores(row)[1] for row in TABLES["Table 1"][:2]}
    plot_by_count(curves, work / "figure2.png")
    print(text)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
