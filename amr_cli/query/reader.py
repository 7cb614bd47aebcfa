"""From text to a query, with a note on whatever in it the model cannot answer."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from amr_cli.model.known_sounds import KnownSounds, words_of
from amr_cli.model.manifest import Manifest
from amr_cli.query.grammar import Sentence, parse
from amr_cli.query.query import Query
from amr_cli.query.rules import SCENE_CHANGE
from amr_cli.support.arrays import Floats

FAMILIAR_COSINE = 0.55  # About one in twenty of the held-out wordings of known sounds falls below.
# The cosine that a phrase needs to be answered, if none, some or all of its words are unknown.
NEEDED_COSINES = 0.42, FAMILIAR_COSINE, 0.8
FOREIGN_SHARE = 0.2  # With a larger share of unknown words, a phrase may not be English.
MASK_LOGIT = -20.0
"""Added to the log-odds of what cannot be answered, so that it is still ranked, but never found."""
STEADY_SOUNDS = frozenset({"electric hum", "room tone", "static noise", "air hissing"})
SPOKEN_WORDS = re.compile(
    r"\b(?:(?:talk|speak|spoke|chat|ask|argu)\w* about|say(?:s|ing)?|said|mention\w*|discuss\w*"
    r"|the (?:word|phrase|name)s?)\W+(?!(?:something|a few|some|and|then|while|as|\w+ly)\b)\w",
    re.IGNORECASE,
)


class Caveat(NamedTuple):
    note: str
    answerable: bool


class SentenceParser:
    """Cuts text into phrases, using their similarity to the wordings of known sounds."""

    def __init__(
        self, manifest: Manifest, known: KnownSounds | None, encode: Callable[[str], Floats]
    ) -> None:
        self._manifest, self._known = manifest, known
        self._sentences = manifest.network.sentences
        self.tokens = lru_cache(maxsize=256)(encode)
        self.nearest = lru_cache(maxsize=256)(self._nearest)

    def parse(self, text: str) -> Sentence:
        if not self._sentences or text.casefold() in self._manifest.rows:
            return Sentence((text,), None)
        return parse(text, self.nearest)

    def learnt_near(self, text: str, count: int) -> list[str]:
        """The learnt sounds that are worded most like a text."""
        rows = self._known.ranked(self.tokens(text)) if self._known else []
        names = (self._manifest.rows[row] for row in rows)
        learnt = set(self._manifest.sounds) - {SCENE_CHANGE}
        return [name for name in names if name in learnt][:count]

    def _nearest(self, text: str) -> tuple[str, float]:
        """The sound that is worded most like a text, and the cosine of the two wordings."""
        if self._known is None:
            return text, 1.0
        row, cosine = self._known.nearest(self.tokens(text))
        return self._manifest.rows[row], cosine


class QueryReader(SentenceParser):
    def __init__(
        self,
        manifest: Manifest,
        known: KnownSounds | None,
        encode: Callable[[str], Floats],
        vectors: Callable[[Floats], Floats],
    ) -> None:
        """`encode` takes text to tokens, and `vectors` takes those on to `Query.vectors`."""
        super().__init__(manifest, known, encode)
        self._vectors = vectors

    def read(self, text: str) -> Query:
        tokens, sentence = self.tokens(text), self.parse(text)
        phrases = [*sentence.phrases, *[SCENE_CHANGE] * bool(sentence.rule)]
        vectors = np.concatenate([self._vectors(self.tokens(phrase)) for phrase in phrases])
        named = [self.nearest(phrase)[0] for phrase in sentence.phrases] if self._sentences else []
        events = tuple(row for row, name in enumerate(named) if name not in STEADY_SOUNDS)
        query = Query(text, vectors, tokens, sentence.rule, events=events)
        if self.asks_for_words(text):
            note = (
                f'"{text}": amr finds sounds, not words; transcribe the recording to search those'
            )
            return _with_warnings(query, dict.fromkeys(range(len(vectors)), Caveat(note, False)))
        caveats = {row: self._caveat(phrase) for row, phrase in enumerate(sentence.phrases)}
        return _with_warnings(query, {row: caveat for row, caveat in caveats.items() if caveat})

    def asks_for_words(self, text: str) -> bool:
        return self._sentences and bool(SPOKEN_WORDS.search(text))

    def _caveat(self, phrase: str) -> Caveat | None:
        nearest, cosine = self.nearest(phrase)
        words = words_of(phrase)
        strange = [word for word in words if self._is_strange(word)]
        answerable = cosine >= NEEDED_COSINES[bool(strange) + (len(strange) == len(words) > 0)]
        if strange and (cosine < NEEDED_COSINES[-1]) and (spelt := self._respelt(phrase, strange)):
            return Caveat(f'"{phrase}": did you mean "{spelt}"?', answerable)
        if cosine < FAMILIAR_COSINE or not answerable:
            sounds = self.learnt_near(phrase, 3)
            english = "ask in English, " * (len(strange) > FOREIGN_SHARE * len(words))
            return Caveat(
                f'"{phrase}" is far from every sound that this model knows (nearest: '
                f"{', '.join(sounds)}); {english}try --model clap, or teach it with "
                "`amr train --init MODEL --clips DIR`",
                answerable or not self._sentences,
            )
        if self._known and nearest not in self._manifest.sounds:
            return Caveat(
                f'this model has not learnt "{nearest}", so its answer is a guess; use a '
                "--tagger that knows it, or teach it with `amr train --init MODEL --clips DIR`",
                True,
            )
        return None

    def _is_strange(self, word: str) -> bool:
        """In no wording of a sound, and not common enough in English to be a token of its own."""
        if self._known is None or not self._known.words or word in self._known.words:
            return False
        return not word.isascii() or len(self.tokens(word)) > len(self.tokens("a"))

    def _respelt(self, phrase: str, strange: list[str]) -> str | None:
        """With its strange words changed for near ones, if it then names a sound much better."""
        from rapidfuzz import fuzz, process

        assert self._known is not None
        spelt, words = phrase.casefold(), sorted(self._known.words)
        for word in strange:
            if near := process.extractOne(word, words, scorer=fuzz.ratio, score_cutoff=78):
                spelt = re.sub(rf"\b{word}\b", near[0], spelt)
        better = max(self.nearest(phrase)[1] + 0.1, NEEDED_COSINES[-1])
        return spelt if self.nearest(spelt)[1] >= better else None


def _with_warnings(query: Query, caveats: dict[int, Caveat]) -> Query:
    if not caveats:
        return query
    vectors = query.vectors.copy()
    vectors[[row for row, caveat in caveats.items() if not caveat.answerable], -1] += MASK_LOGIT
    notes = {row: caveat.note for row, caveat in caveats.items()}
    answerable = all(caveat.answerable for caveat in caveats.values())
    return replace(query, vectors=vectors, phrase_notes=notes, answerable=answerable)
