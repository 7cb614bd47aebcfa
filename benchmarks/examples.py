"""Searching by example on real recordings: mean AP over clips, by each clip's best confidence.

Usage: python benchmarks/examples.py REAL [MODEL]

An example is a sound's longest span in one clip, and that clip is then left out. The simulated
listener takes the best hit of the best unmarked clip, and marks it right if half of it is the
sound. It is offered half of the clips, and the other half are scored, since those that a ranking
leaves unmarked are the ones that it does worst on. Each row has the text's AP on the same clips.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from common import markdown

from amr_cli import Model, Moment, Query, Recording
from amr_cli.datasets.annotations import Annotation, read_annotations
from amr_cli.evaluation.metrics import ranking_precision

DRAWS = 3
MARKS = 20


class Trial:
    """One sound, and the clips that are labelled for it."""

    def __init__(self, model: Model, clips: dict[Annotation, Recording]) -> None:
        self.model, self.clips, self.text = model, clips, next(iter(clips)).query
        self.by_text = self.best_hits(self.text, list(clips))

    def best_hits(
        self, query: str | Query, items: Sequence[Annotation]
    ) -> dict[Annotation, Moment]:
        search = self.model.search
        return {i: search(self.clips[i], query, top_k=1, min_confidence=0)[0] for i in items}

    def compared(self, hits: dict[Annotation, Moment]) -> tuple[float, float]:
        """The text's AP on the clips of `hits`, and theirs."""
        present = np.array([bool(item.spans) for item in hits])
        text, own = (
            ranking_precision(np.array([found[item].confidence for item in hits]), present)
            for found in (self.by_text, hits)
        )
        return text, own

    def by_examples(self, count: int) -> Iterator[tuple[float, float]]:
        present, rng = [item for item in self.clips if item.spans], np.random.default_rng(0)
        for _ in range(DRAWS if len(present) > count else 0):
            shown = [present[index] for index in rng.permutation(len(present))[:count]]
            like = [
                self.clips[item].within(*max(item.spans, key=lambda span: span[1] - span[0]))
                for item in shown
            ]
            (query,) = self.model.queries((), like, ())
            yield self.compared(self.best_hits(query, [i for i in self.clips if i not in shown]))

    def by_marks(self) -> Iterator[tuple[float, float]]:
        items = list(self.clips)
        for offered, unheard in ((items[::2], items[1::2]), (items[1::2], items[::2])):
            query, marked = self.text, {True: [], False: []}
            for _ in range(min(MARKS, len(offered))):
                hits = self.best_hits(query, offered)
                item, hit = max(hits.items(), key=lambda pair: pair[1].confidence)
                offered = [other for other in offered if other != item]
                heard = sum(max(min(b, hit.end) - max(a, hit.start), 0) for a, b in item.spans)
                span = self.clips[item].within(hit.start, hit.end)
                marked[2 * heard >= hit.end - hit.start].append(span)
                (query,) = self.model.queries(self.text, marked[True], marked[False])
            if any(item.spans for item in unheard):
                yield self.compared(self.best_hits(query, unheard))


def main(real: Path, model: Model) -> None:
    encode = cache(lambda vid: model.encode(real / f"{vid}.wav"))
    sounds = defaultdict(dict)
    for item in read_annotations(real / "events.jsonl"):
        sounds[item.query][item] = encode(item.vid)
    trials = [Trial(model, clips) for clips in sounds.values()]
    ways = {
        "One example": lambda trial: trial.by_examples(1),
        "Five examples": lambda trial: trial.by_examples(5),
        f"The text, then {MARKS} marks": Trial.by_marks,
    }
    rows = []
    for name, way in ways.items():
        pairs = [np.mean(draws, axis=0) for trial in trials if (draws := list(way(trial)))]
        text, own = 100 * np.mean(pairs, axis=0)
        rows.append((name, len(pairs), f"{own:.1f}", f"{text:.1f}"))
    print(markdown(["Query", "Sounds", "Mean AP", "The text alone"], rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Model(*sys.argv[2:3]))
