"""From excerpts of recordings to a query that is fitted to them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from amr_cli.encoders.recording import EMBEDDINGS, LEVELS, SPECTRUM, STEPS_A_FRAME, Recording
from amr_cli.model.known_sounds import KnownSounds
from amr_cli.model.scorer import Scorer
from amr_cli.query.examples import Example, ExampleFitter
from amr_cli.query.query import Query
from amr_cli.query.templates import LONGEST_FRAMES, Template
from amr_cli.query.tree import Sound
from amr_cli.search.detector import Excerpt
from amr_cli.search.evidence import query_inputs
from amr_cli.support.arrays import Bools
from amr_cli.support.errors import AmrError

AUDIBLE_RANGE_DB = 25
STANDS_OUT_DB = 10
FALSE_ALARM_NATS = 3
MOST_TEMPLATES = 100


class ExampleReader:
    def __init__(self, scorer: Scorer, known: KnownSounds | None) -> None:
        none = np.empty((0, scorer.settings.alignment_width))
        self.scorer, self.fitter = scorer, ExampleFitter(known.embeddings if known else none)

    def read(self, name: str, start: Query | None, excerpts: Sequence[Excerpt]) -> Query:
        right = [excerpt for excerpt in excerpts if excerpt.right]
        if start is None and not right:
            raise AmrError("there are only counter-examples; add --like, or a text to start from")
        # If the model cannot answer the text, it only serves as the query's name.
        if start and (start.answerable or not right):
            query = start
        else:
            query = replace(self.fitter.blank(name), tree=_as_shown(excerpts))
        examples = [self._example(excerpt, query) for excerpt in excerpts]
        return self.fitter.fit(query, examples) if examples else query

    def _example(self, excerpt: Excerpt, query: Query) -> Example:
        recording, scorer = excerpt.recording, self.scorer
        sound, span = _sound(recording), (recording.timeline.start, recording.timeline.end)
        plain = replace(query, tree=Sound()) if query.by_example else query
        log_odds = query_inputs(recording, plain, scorer).alignment.part(*span).values
        if not (excerpt.right or query.by_example):
            # A false alarm comes from its best frames, which need not be its loudest.
            sound = log_odds >= log_odds.max() - FALSE_ALARM_NATS
        embedding = scorer.embedded(recording)[EMBEDDINGS][sound].mean(0)
        return Example(embedding, float(log_odds[sound].mean()), excerpt.right)


def _as_shown(excerpts: Sequence[Excerpt]) -> Sound:
    """Only a sound that comes and goes has a length: one such as rain may last any time."""
    cut = (
        Template.cut(own.streams[SPECTRUM], own.timeline.start, own.timeline.end, right)
        for own, right in excerpts[:MOST_TEMPLATES]
        if SPECTRUM in own.streams
    )
    templates = tuple(t for t in cut if t and t.steps <= LONGEST_FRAMES * STEPS_A_FRAME)
    if any(template.right for template in templates):
        return Sound(templates=templates)
    recordings = [recording for recording, right in excerpts if right]
    if all(map(_stands_out, recordings)):
        return Sound(frames=float(np.median([own.timeline.length for own in recordings])))
    return Sound()


def _stands_out(recording: Recording) -> bool:
    levels = recording[LEVELS]
    return bool(levels.max() - np.percentile(levels, 10) > STANDS_OUT_DB)


def _sound(recording: Recording) -> Bools:
    """(L,): the frames that are the example, and not the silence or background around it."""
    levels = recording[LEVELS]
    quiet, loud = np.percentile(levels, 10), levels.max()
    below = (loud - quiet) / 2 if _stands_out(recording) else AUDIBLE_RANGE_DB
    kept: Bools = levels >= loud - min(below, AUDIBLE_RANGE_DB)
    return kept
