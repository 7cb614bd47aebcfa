"""Leave three sounds out of training, then find them in mixtures from one example and from five.

Usage: python benchmarks/unknown_sounds.py DATA WORK
"""

import sys
from pathlib import Path

import numpy as np
from common import markdown
from new_sound import mix_test, train_without

from amr_cli import Model
from amr_cli.datasets.clips import read_clips
from amr_cli.datasets.mixing.corpus import Corpus
from amr_cli.support.arrays import iou
from amr_cli.training.recipe import load_recipe

SOUNDS = "snoring", "toilet flushing", "frog croaking"
EXAMPLES = 5


def main(shared: Path, work: Path) -> None:
    recipe, table = load_recipe("small"), shared / "soundbank" / "clips.csv"
    vocabulary = recipe.read_vocabulary()
    corpus = Corpus(vocabulary.name_clips(read_clips(table)), vocabulary, recipe.mixtures)
    model, rows = Model(train_without(SOUNDS, corpus, work)), []
    for sound in SOUNDS:
        groups = {clip.group: clip for clip in corpus.clips if clip.label == sound}
        shown, test = list(groups.values())[:EXAMPLES], work / sound
        asked = [item for item in mix_test(sound, shown, corpus, test) if item.spans]
        recordings = [model.encode(test / "audio" / f"{item.vid}.flac") for item in asked]

        def recall(*clips: Path, asked: list = asked, recordings: list = recordings) -> float:
            (query,) = model.queries((), clips, ())
            tops = (model.search(r, query, top_k=1, min_confidence=0)[0] for r in recordings)
            ious = [
                iou(np.array([(top.start, top.end)]), np.array(item.spans)).max()
                for top, item in zip(tops, asked, strict=True)
            ]
            return 100 * np.mean(np.array(ious) >= 0.5)

        paths = [clip.path for clip in shown]
        rows.append((sound, len(asked), np.mean(list(map(recall, paths))), recall(*paths)))
    rows.append(("Mean", "", *np.mean([row[2:] for row in rows], axis=0)))
    cells = [(name, count, f"{one:.1f}", f"{five:.1f}") for name, count, one, five in rows]
    print(markdown(["Sound", "Recordings", "R1@0.5 from one", "From five"], cells))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
