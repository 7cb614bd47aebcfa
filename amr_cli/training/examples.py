"""Validation's queries, asked by example, so that such searches can be calibrated."""

from collections import defaultdict

import numpy as np

from amr_cli.datasets.annotations import Annotation
from amr_cli.query.query import Query
from amr_cli.search.detector import Excerpt
from amr_cli.search.fitting import ExampleReader
from amr_cli.training.batches import sounds_of
from amr_cli.training.data import TrainingData

COUNTS = 1, 1, 2, 5
"""How many examples a query has. Most people give one."""
LEAST_QUERIES = 50


def queries_by_example(reader: ExampleReader, data: TrainingData) -> dict[str, Query]:
    """By query id, where other recordings hold the same sound; none, if that is too seldom."""
    plain = [item for item in data.validation if not item.sentence and len(item.sounds) < 2]
    present: dict[tuple[str, ...], list[Annotation]] = defaultdict(list)
    for item in plain:
        if item.spans:
            present[sounds_of(item)].append(item)
    rng, queries = np.random.default_rng(0), {}
    for item in plain:
        others = [other for other in present[sounds_of(item)] if other.vid != item.vid]
        chosen = [others[index] for index in rng.permutation(len(others))[: rng.choice(COUNTS)]]
        if excerpts := [excerpt for other in chosen for excerpt in _longest(other, data)]:
            queries[item.key] = reader.read(item.query, None, excerpts)
    answerable = sum(bool(item.spans) for item in plain if item.key in queries)
    return queries if answerable >= LEAST_QUERIES else {}


def _longest(item: Annotation, data: TrainingData) -> list[Excerpt]:
    """Its longest span, unless a faulty label puts that outside the recording."""
    recording = data.validation_source.recording(item)
    start, end = max(item.spans or (), key=lambda span: span[1] - span[0])
    inside = recording.timeline.start <= start < min(end, recording.timeline.end)
    return [Excerpt(recording.within(start, end), True)] if inside else []
