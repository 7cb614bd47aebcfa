"""Training queries, read as a search would read them."""

from functools import cache

import numpy as np
from numpy.random import Generator

from amr_cli.query.grammar import Sentence
from amr_cli.query.meaning import Interpreter, Meaning
from amr_cli.query.query import Blend, Phrase, Query
from amr_cli.query.rules import SCENE_CHANGE
from amr_cli.query.tagging import Blender
from amr_cli.training.teacher import Teacher


class TrainingReader:
    """The network may still change, so a query's `vectors` are its phrases' sums of tokens."""

    def __init__(self, interpreter: Interpreter, teacher: Teacher | None, blended: float) -> None:
        self._interpreter, self._blended = interpreter, blended
        self._blender = teacher and Blender(interpreter, teacher.tagger)
        self._parse, self._blend = cache(interpreter.parse), cache(self._blend_of)

    def __call__(self, text: str, is_sentence: bool, rng: Generator) -> Query:
        sentence = self._parse(text) if is_sentence else Sentence((text,), None)
        tokens, tagged = self._interpreter.tokens, rng.random() < self._blended
        phrases = tuple(
            Phrase(phrase, tokens(phrase), self._blend(phrase) if tagged else None)
            for phrase in sentence.phrases
        )
        sums = [tokens(phrase).sum(0) for phrase in (*sentence.phrases, SCENE_CHANGE)]
        return Query(text, np.stack(sums), rule=sentence.rule, phrases=phrases)

    def _blend_of(self, phrase: str) -> Blend | None:
        meaning = Meaning(phrase, self._interpreter.nearest(phrase)[0], phrase)
        return self._blender(meaning) if self._blender else None
