"""How many of bench/mixed's planted sounds `amr describe` names, and how many it invents.

Usage: python benchmarks/describe.py DATA [MODEL]

A planted sound is taken to be the known one that is worded most like its query. A name counts if
it is that sound, or a broader or narrower term, and one of its moments overlaps the planted one.
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
from common import markdown

from amr_cli import Model
from amr_cli.datasets.annotations import read_annotations
from amr_cli.datasets.sources import by_recording
from amr_cli.model.known_sounds import KnownSounds
from amr_cli.query.meaning import Interpreter
from amr_cli.support.arrays import iou


def main(shared: Path, model: Model) -> None:
    mixed, manifest = shared / "bench" / "mixed", model.manifest
    interpreter = Interpreter(manifest, KnownSounds.read(model.folder), model.text_encoder.encode)
    totals = Counter[str]()

    def akin(one: str, other: str) -> bool:
        lineage = [{name, *manifest.parents.get(name, ())} for name in (one, other)]
        return one in lineage[1] or other in lineage[0]

    for planted in by_recording(read_annotations(mixed / "queries.jsonl")):
        (path,) = (mixed / "audio").glob(f"{planted[0].vid}.*")
        heard, right = model.describe(path), set()
        for item in planted:
            sound = interpreter.nearest(item.query)[0]
            names = {
                moment.query
                for moment in heard
                if akin(moment.query, sound)
                and iou(np.array([[moment.start, moment.end]]), np.array(item.spans)).any()
            }
            right |= names
            totals.update({"Planted": 1, "Named": bool(names), "Named exactly": sound in names})
        totals.update({"Other names": len({m.query for m in heard} - right), "Recordings": 1})
    print(markdown(list(totals), [list(totals.values())]))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Model(*sys.argv[2:3]))
