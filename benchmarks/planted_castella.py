"""Proves the CASTELLA pipeline on simulated features. The figures are no CASTELLA result.

A signal is planted at the real reference spans, in the layout of the public feature files.
Usage: python benchmarks/planted_castella.py DATA WORK
"""

import math
import shutil
import sys
from pathlib import Path

import numpy as np
from common import amr, evaluate, hardware, settings

from amr_cli.datasets.public import DATASETS
from amr_cli.datasets.sources import by_recording
from amr_cli.support.timeline import Timeline

WIDTH, SOUNDS = 768, 40
SHORT_SCHEDULE = ("schedule.steps=150", "schedule.batch_size=8", "schedule.learning_rate=1e-3")


def plant(annotations: Path, root: Path) -> None:
    """Each query is one of a few sounds, whose audio and text vectors are unrelated."""
    castella, rng = DATASETS["castella"], np.random.default_rng(0)
    heard, worded = rng.normal(size=(2, SOUNDS, WIDTH))
    audio, text = (castella.feature_folder(root) / name for name in ("clap", "clap_text"))
    audio.mkdir(parents=True)
    text.mkdir()
    for split in castella.splits:
        shutil.copy(annotations / castella.annotation_file(split), root)
        for asked in by_recording(castella.annotations(root, split)):
            rows = math.ceil(asked[0].duration) + int(rng.integers(-1, 2))
            frames = rng.standard_normal((rows, WIDTH), dtype=np.float32)
            for query, sound in zip(asked, rng.permutation(SOUNDS), strict=False):
                for start, end in Timeline(1, rows).to_frames(query.spans or ()):
                    frames[start:end] += 0.5 * heard[sound]
                tokens = worded[sound] + rng.normal(size=(rng.integers(3, 15), WIDTH))
                np.savez(text / f"qid{query.qid}.npz", last_hidden_state=tokens.astype("f4"))
            np.savez(audio / f"{asked[0].vid}.npz", features=frames)


def main(shared: Path, work: Path) -> None:
    plant(shared / "castella", work / "data")
    data = "--dataset", "castella", "--data-dir", work / "data"
    amr(
        "train",
        *data,
        "--out",
        work / "model",
        *settings(*SHORT_SCHEDULE, "schedule.validations=1"),
    )
    figures = evaluate(*data, "--model", work / "model")
    scores = ", ".join(f"{name} {figures[name]}" for name in ("R1@0.5", "R1@0.7", "mAP"))
    print(f"Simulated features, {figures['queries']} test queries, on {hardware()}: {scores}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
