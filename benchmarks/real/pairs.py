"""Sentences of two sounds on the long recordings, with answers that follow from people's labels.

Most of those with no answer are near misses: the order is wrong, a sound is heard only at another
time, or a sound that is ruled out is there too. In the rest, one of the two is absent.
"""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import permutations

from labels import Question

from amr_cli.datasets.mixing.relations import SHORTEST_SPAN, absence, in_turn, overlap, together

FORMS = {
    "{}, then {}": in_turn,
    "{} while {}": overlap,
    "{} and {}": together,
    "{} without {}": absence,
}
OF_EACH_KIND = 80


def pairs(events: Sequence[Question]) -> Iterator[Question]:
    """Up to so many of each form that have an answer, and as many that have none."""
    recordings, kinds, rng = defaultdict(dict), defaultdict(list), random.Random(0)
    for query, seconds, name, spans in events:
        recordings[name, seconds][query] = spans
    for (name, seconds), tracks in recordings.items():
        absent = [query for query, spans in tracks.items() if not spans]
        sounds = [query for query, spans in tracks.items() if spans] + rng.sample(absent, 1)
        for first, second in permutations(sounds, 2):
            for form, meaning in FORMS.items():
                spans = meaning([tracks[first], tracks[second]], (0, seconds))
                long_enough = [(start, end) for start, end in spans if end - start >= SHORTEST_SPAN]
                if long_enough or not spans:
                    question = form.format(first, second), seconds, name, long_enough
                    kinds[form, bool(spans)].append(question)
    for questions in kinds.values():
        yield from rng.sample(questions, min(OF_EACH_KIND, len(questions)))
