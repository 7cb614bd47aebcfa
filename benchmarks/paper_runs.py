"""The training runs behind paper.py. Each is kept in a folder, so the study can be resumed."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from common import amr, settings

DETR, CAPPED = ("network.crf=false",), ("network.max_span=150",)
VARIANTS: dict[str, Sequence[str]] = {
    "full": (),
    "no-risk": ["loss.risk=0"],
    "no-touching": ["loss.touching=false", "decoding.touching=false"],
    "capped": CAPPED,
    "content": [*CAPPED, "network.span_content=true"],
    "duration-table": [*CAPPED, "network.duration_prior=table"],
    "log-normal": [*CAPPED, "network.duration_prior=log-normal"],
    "detr": DETR,
    "quality-focal": [*DETR, "loss.detr_class=quality-focal"],
    "varifocal": [*DETR, "loss.detr_class=varifocal"],
}
FIRST_RATE, RATE_STEP = 0.045, 3
LEAST_GAIN = 1.0


class Run(NamedTuple):
    variant: str
    steps: int
    rate: float
    """Muon's."""
    seed: int = 0


@dataclass(frozen=True)
class Runs:
    clips: Path
    work: Path

    @property
    def base(self) -> Path:
        """The model whose alignment branch every run takes, frozen."""
        if not (self.work / "base" / "model.json").exists():
            amr("train", "small", "--clips", self.clips, "--out", self.work / "base", "--resume")
        return self.work / "base"

    def model(self, run: Run) -> Path:
        folder = self.work / "-".join(map(str, run))
        if not (folder / "model.json").exists():
            own = (
                f"schedule.steps={run.steps}",
                f"schedule.muon_rate={run.rate}",
                f"seed={run.seed}",
            )
            data = "--clips", self.clips, "--init", self.base, "--device", "cpu"
            changes = settings(*VARIANTS[run.variant], *own)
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
        return folder

    def merit(self, run: Run) -> float:
        """The mean of R1@0.7 and mAP on validation."""
        last = (self.model(run) / "metrics.jsonl").read_text().splitlines()[-1]
        figures = json.loads(last)["validation"]
        return (figures["R1@0.7"] + figures["mAP"]) / 2

    def rates(self, variant: str, steps: int, first: float = FIRST_RATE) -> list[Run]:
        """Tries further rates until the best has a worse one on either side."""
        tried = [Run(variant, steps, first)]
        while (best := max(tried, key=self.merit)) in (tried[0], tried[-1]):
            factor = 1 / RATE_STEP if best == tried[0] else RATE_STEP
            tried = sorted([*tried, best._replace(rate=float(f"{best.rate * factor:.3g}"))])
        return tried

    def budgets(self, first: Run) -> list[Run]:
        """Trains afresh for twice as long, until that gains less than `LEAST_GAIN`."""
        tried = [first]
        while len(tried) < 2 or self.merit(tried[-1]) - self.merit(tried[-2]) >= LEAST_GAIN:
            tried.append(first._replace(steps=2 * tried[-1].steps))
        return tried
