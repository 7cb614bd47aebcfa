"""Which known sound a phrase means, or why the model cannot answer it."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from amr_cli.model.known_sounds import KnownSounds, words_of
from amr_cli.model.manifest import Manifest
from amr_cli.query.grammar import Sentence, parse
from amr_cli.query.rules import SCENE_CHANGE
from amr_cli.support.arrays import Floats

# The cosine with a known wording that a phrase needs, if none, some or all of its words are new.
NEEDED_COSINES = 0.5, 0.68, 0.8
SAME_WORDING_COSINE = 0.9
LEARNT_MARGIN = 0.04
"""A learnt sound is preferred to an unlearnt one whose cosine is at most this much higher."""
FOREIGN_SHARE = 0.2  # With a larger share of unknown words, a phrase may not be English.


class Meaning(NamedTuple):
    phrase: str
    sound: str
    """What the phrase is heard as. Empty if the model has no words for it."""
    wording: str
    """The text whose vector is searched for."""
    doubt: str = ""
    """Why the model cannot answer it, and what to ask instead."""


def listed_sounds(manifest: Manifest) -> list[str]:
    """The sounds that a model has learnt, as users are told of them."""
    return [name for name in manifest.sounds if name != SCENE_CHANGE]


class Interpreter:
    """Reads text by its similarity to the wordings of known sounds."""

    def __init__(
        self, manifest: Manifest, known: KnownSounds | None, encode: Callable[[str], Floats]
    ) -> None:
        self.manifest, self._known = manifest, known
        self.tokens = lru_cache(maxsize=256)(encode)
        self._cosines = lru_cache(maxsize=256)(self._cosines_of)
        self._learnt = np.isin(manifest.rows, manifest.sounds)

    def parse(self, text: str) -> Sentence:
        if not self.manifest.network.sentences or text.casefold() in self.manifest.rows:
            return Sentence((text,), None)
        return parse(text, self.nearest)

    def nearest(self, text: str) -> tuple[str, float]:
        """The sound that is worded most like a text, and the cosine of the two wordings."""
        if self._known is None:
            return text, 1.0
        cosines = self._cosines(text)
        return self.manifest.rows[cosines.argmax()], float(cosines.max())

    def is_animal(self, text: str) -> bool:
        sound, cosine = self.nearest(text)
        terms = sound, *self.manifest.parents.get(sound, ())
        return "animal" in terms and cosine >= NEEDED_COSINES[0]

    def meaning(self, phrase: str) -> Meaning:
        if self._known is None or phrase.casefold() in self.manifest.sounds:
            return Meaning(phrase, phrase.casefold() if self._known else phrase, phrase)
        if other := self._known.other_source(phrase):
            word, row = other
            return Meaning(phrase, "", phrase, self._cannot_tell(word, self.manifest.rows[row]))
        cosines, favourite = self._cosines(phrase), self._known.favourite(self.tokens(phrase))
        words, new = words_of(phrase), self._known.new_words(phrase)
        if cosines.max() < NEEDED_COSINES[bool(new) + (len(new) == len(words) > 0)]:
            return Meaning(phrase, "", phrase, self._unfamiliar(phrase, new))

        # The lexicon generalises better, but a wording that is listed is surer.
        row = int(cosines.argmax()) if cosines.max() >= SAME_WORDING_COSINE else favourite
        learnt = int(np.where(self._learnt, cosines, -1).argmax())
        if not self._learnt[row] and cosines[learnt] >= cosines[row] - LEARNT_MARGIN:
            row = learnt
        sound = self.manifest.rows[row]
        doubt = "" if self._learnt[row] else self._cannot_tell(sound, sound)
        return Meaning(phrase, sound, phrase if row == favourite else sound, doubt)

    def _cannot_tell(self, kind: str, sound: str) -> str:
        return f'this model cannot tell "{kind}" from similar sounds; {self._offer(sound)}'

    def _unfamiliar(self, phrase: str, new: list[str]) -> str:
        # A word that is a token of its own is common in English.
        tokens = len(self.tokens("a"))
        rare = [word for word in new if not word.isascii() or len(self.tokens(word)) > tokens]
        if rare and (spelt := self._respelt(phrase, rare)):
            return f'did you mean "{spelt}"?'
        english = "ask in English, " * (len(rare) > FOREIGN_SHARE * len(words_of(phrase)))
        return f"it is far from every sound that this model knows; {english}{self._offer(phrase)}"

    def _offer(self, text: str) -> str:
        """Names the nearest learnt sound: the narrowest broader term, if there is one."""
        manifest, parents = self.manifest, self.manifest.parents
        broader = [name for name in (text, *parents.get(text, ())) if name in manifest.sounds]
        by_wording = (manifest.rows[row] for row in np.argsort(-self._cosines(text)))
        offers = sorted(broader, key=lambda name: -len(parents.get(name, ()))) or (
            name for name in by_wording if name in manifest.sounds and name != SCENE_CHANGE
        )
        nearest = next(iter(offers), None)
        search = f'search for "{nearest}", which is nearest, or ' if nearest else ""
        return f"{search}give an example with --like"

    def _cosines_of(self, text: str) -> Floats:
        assert self._known is not None
        return self._known.cosines(self.tokens(text), len(self.manifest.rows))

    def _respelt(self, phrase: str, rare: list[str]) -> str | None:
        """With its rare words changed for near ones, if it then names a sound much better."""
        from rapidfuzz import fuzz, process

        assert self._known is not None
        spelt, words = phrase.casefold(), sorted(self._known.words)
        for word in rare:
            if near := process.extractOne(word, words, scorer=fuzz.ratio, score_cutoff=78):
                spelt = re.sub(rf"\b{word}\b", near[0], spelt)
        better = max(self.nearest(phrase)[1] + 0.1, NEEDED_COSINES[-1])
        return spelt if self.nearest(spelt)[1] >= better else None
