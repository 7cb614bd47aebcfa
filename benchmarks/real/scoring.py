"""The card's figures, through amr's public Python names."""

import json
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

import numpy as np

from amr_cli import Model, Moment, Recording
from amr_cli.support.arrays import iou

SETS = "long", "scenes", "reels", "pairs", "events", "phrases"

Figures = dict[tuple[str, str], str]
"""By set and measure."""


def figures(model: Model, folder: Path) -> Figures:
    encode = cache(lambda name: model.encode(folder / f"{name}.wav"))
    found: Figures = {}
    for name in SETS:
        overlaps, present, absent = [], [], []
        for row in map(json.loads, (folder / f"{name}.jsonl").read_text("utf-8").splitlines()):
            recording, spans = encode(row["vid"]), row["relevant_windows"]
            (present if spans else absent).append(bool(model.search(recording, row["query"])))
            if spans:
                best = _first(model, recording, row["query"])
                overlaps.append(
                    best and iou(np.array([[best.start, best.end]]), np.array(spans)).max()
                )
        hits = (
            100 * np.mean([(value or 0) >= least for value in overlaps]) for least in (0.5, 0.7)
        )
        found[name, "R1@0.5, R1@0.7"] = ", ".join(f"{share:.1f}" for share in hits)
        measure = "Present answered, absent answered" if absent else "Answered"
        found[name, measure] = ", ".join(f"{np.mean(own):.1%}" for own in (present, absent) if own)
    found["tags", "mAP"] = f"{100 * _tags_map(model, encode, folder):.1f}"
    return found


def table(columns: Mapping[str, Figures]) -> str:
    rows = [["Set", "Figure", *columns], ["---"] * (2 + len(columns))]
    for name, measure in next(iter(columns.values())):
        rows.append([f"`{name}`", measure, *(own[name, measure] for own in columns.values())])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _first(model: Model, recording: Recording, query: str) -> Moment | None:
    return next(iter(model.search(recording, query, top_k=1, min_confidence=0)), None)


def _tags_map(model: Model, encode: Callable[[str], Recording], folder: Path) -> float:
    tags, precisions = json.loads((folder / "tags.json").read_text("utf-8")), []
    for query, present in tags["present"].items():
        moments = [_first(model, encode(clip), query) for clip in tags["clips"]]
        confidences = np.array([moment.confidence if moment else 0 for moment in moments])
        truths = np.isin(tags["clips"], present)
        hits = truths[np.lexsort((truths, -confidences))]  # In a tie, the wrong ones come first.
        precisions.append((hits.cumsum() / np.arange(1, len(hits) + 1))[hits].mean())
    return float(np.mean(precisions))
