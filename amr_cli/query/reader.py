"""From text to a query, with a note on whatever in it the model cannot answer."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from amr_cli.query.meaning import Interpreter, Meaning
from amr_cli.query.query import Blend, Phrase, Query
from amr_cli.query.rules import SCENE_CHANGE, Rule
from amr_cli.support.arrays import Floats

STEADY_SOUNDS = frozenset({"electric hum", "room tone", "static noise", "air hissing"})
TOPIC = re.compile(
    r"\b(?:(?:talk|speak|spoke|chat|ask|argu)\w* about|discuss\w*)"
    r"\W+(?!(?:something|and|then|while|as|\w+ly)\b)\w",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class QueryReader:
    interpreter: Interpreter
    vectors: Callable[[Floats], Floats]
    """From a phrase's tokens to its rows of `Query.vectors`."""
    blend: Callable[[Meaning], Blend | None] = lambda _: None
    """A tagger's part in a phrase."""

    def read(self, text: str) -> Query:
        sentence = self.interpreter.parse(text)
        meanings = [self._with_tagger(self.interpreter.meaning(p)) for p in sentence.phrases]
        doubtful = [meaning for meaning in meanings if meaning.doubt]
        whole = self._query(text, meanings, sentence.rule)
        # Without sentences a model has few wordings, so that many a fair query is far from them.
        is_strict = self.interpreter.manifest.network.sentences
        if is_strict and TOPIC.search(text):
            note = "amr does not find topics; search for a word that would be said, with --said"
            return replace(whole, answerable=False, notes=(f'"{text}": {note}',))
        if not doubtful:
            return whole

        kept = [row for row, meaning in enumerate(meanings) if not meaning.doubt]
        if sentence.rule and set(kept) & set(sentence.rule.wanted()):
            rest = sentence.rule.among(kept)
            rule = rest if isinstance(rest, Rule) else None
            query = self._query(text, [meanings[row] for row in kept], rule)
            left_out = " and ".join(f'"{meaning.phrase}"' for meaning in doubtful)
            note = f"left out {left_out}, which this model cannot tell; searching for"
            return replace(query, notes=(f'{note} "{query.heard_as}"',))
        note = f'"{doubtful[0].phrase}": {doubtful[0].doubt}'
        return replace(whole, answerable=not is_strict, notes=(note,))

    def _with_tagger(self, meaning: Meaning) -> Meaning:
        """There is no doubt about a phrase that the tagger answers by itself."""
        blend = self.blend(meaning)
        return (
            meaning._replace(sound=blend.sound, doubt="") if blend and blend.share == 1 else meaning
        )

    def _query(self, text: str, meanings: Sequence[Meaning], rule: Rule | None) -> Query:
        tokens = self.interpreter.tokens
        wordings = [meaning.wording for meaning in meanings] + [SCENE_CHANGE] * bool(rule)
        vectors = np.concatenate([self.vectors(tokens(wording)) for wording in wordings])
        phrases = tuple(
            Phrase(
                meaning.sound or meaning.phrase,
                tokens(meaning.phrase),
                self.blend(meaning),
                is_event=self.interpreter.manifest.network.sentences
                and meaning.sound not in STEADY_SOUNDS,
            )
            for meaning in meanings
        )
        # A model with `clauses` has two rows for its one phrase.
        return Query(text, vectors, tokens(text), rule, phrases * (1 if rule else len(vectors)))
