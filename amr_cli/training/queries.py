"""Training queries, read as a search would read them."""

from functools import cache, partial

import numpy as np
from numpy.random import Generator

from amr_cli.query.meaning import SCENE_CHANGE, Interpreter, Meaning
from amr_cli.query.query import Query
from amr_cli.query.reader import sentence_tree
from amr_cli.query.tagging import Blender
from amr_cli.query.tree import Blend, Sound, with_sounds
from amr_cli.training.teacher import Teacher


class TrainingReader:
    """The network may still change, so a query's `vectors` are its phrases' sums of tokens."""

    def __init__(self, interpreter: Interpreter, teacher: Teacher | None, blended: float) -> None:
        self._interpreter, self._blended = interpreter, blended
        self._blender = teacher and Blender(interpreter, teacher.tagger)
        self._parse = cache(partial(sentence_tree, interpreter=interpreter))
        self._blend = cache(self._blend_of)

    def __call__(self, text: str, is_sentence: bool, rng: Generator) -> Query:
        tagged, sums = rng.random() < self._blended, []

        def scored(phrase: str, tagged: bool) -> Sound:
            sums.append(self._interpreter.tokens(phrase).sum(0))
            blend = self._blend(phrase) if tagged else None
            return Sound(phrase, slice(len(sums) - 1, len(sums)), blend)

        parsed = self._parse(text) if is_sentence else Sound(text)
        tree = with_sounds(parsed, lambda sound: scored(sound.name, tagged)) or parsed
        change = None if isinstance(tree, Sound) else scored(SCENE_CHANGE, tagged=False)
        return Query(text, np.stack(sums), tree=tree, scene_change=change)

    def _blend_of(self, phrase: str) -> Blend | None:
        meaning = Meaning(phrase, self._interpreter.nearest(phrase)[0], phrase)
        return self._blender(meaning) if self._blender else None
