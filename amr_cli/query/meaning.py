"""Which known sound a phrase means, or why the model cannot answer it."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from amr_cli.model.known_sounds import KnownSounds
from amr_cli.model.manifest import Manifest
from amr_cli.query.classifier import ANY_ENCODER, PhraseKind, classify
from amr_cli.support.arrays import Floats

SCENE_CHANGE = "scene change"
"""It is learnt like any sound, but is not offered to users."""
VERBATIM = 0.99
"""The cosine of a wording that the model was trained on with itself, after rounding."""
GIVE_AN_EXAMPLE = "give an example with --like"
NO_TOPICS = "it is a topic and not a sound; search for it with --about"


class Meaning(NamedTuple):
    phrase: str
    sound: str
    """What the phrase is heard as. Empty if the model has no words for it."""
    wording: str
    """The text whose vector is searched for."""
    refusal: str = ""
    """Why the model cannot answer it, and what to ask instead."""
    broader: str = ""
    """For a refused kind: the learnt sound that stands for it in a sentence."""
    note: str = ""


def listed_sounds(manifest: Manifest) -> list[str]:
    """The sounds that a model has learnt, as users are told of them."""
    return [name for name in manifest.sounds if name != SCENE_CHANGE]


class Interpreter:
    """A model that was trained on free captions has no `known` sounds, and takes any phrase."""

    def __init__(
        self, manifest: Manifest, known: KnownSounds | None, encode: Callable[[str], Floats]
    ) -> None:
        self.manifest, self._known = manifest, known
        self.tokens = lru_cache(maxsize=256)(encode)

    def kind(self, phrase: str) -> PhraseKind:
        if self._known is None or phrase.casefold() in self.manifest.rows:
            return "sound"
        if self.nearest(phrase)[1] >= VERBATIM:
            return "sound"
        encoder = self.manifest.encoders.text.source if self.manifest.encoders else ANY_ENCODER
        kind = classify(phrase, self.tokens(phrase), self._known, encoder)
        return "unknown" if kind == "description" and self._known.refused_term(phrase) else kind

    def nearest(self, text: str) -> tuple[str, float]:
        """The sound that is worded most like a text, and the cosine of the two wordings."""
        if self._known is None:
            return text, 1.0
        cosines = self._known.caption_cosines(self.tokens(text))
        return self.manifest.rows[self._known.owners[cosines.argmax()]], float(cosines.max())

    def lineage(self, sound: str) -> tuple[str, ...]:
        """The sound and its broader terms, the narrowest first."""
        parents = self.manifest.parents
        return sound, *sorted(parents.get(sound, ()), key=lambda name: -len(parents.get(name, ())))

    def meaning(self, phrase: str) -> Meaning:
        known, manifest = self._known, self.manifest
        if known is None or phrase.casefold() in manifest.sounds:
            return Meaning(phrase, phrase.casefold() if known else phrase, phrase)
        kind = self.kind(phrase)
        if kind == "topic":
            return Meaning(phrase, "", phrase, NO_TOPICS)
        if kind == "speaker":
            return self._speaker(phrase, known)
        if term := known.refused_term(phrase):
            return self._too_narrow(phrase, term[0], manifest.rows[term[1]])._replace(sound="")
        if kind != "sound":
            return Meaning(phrase, "", phrase, self._advice(phrase, kind, known))
        return self._sound(phrase, known)

    def _sound(self, phrase: str, known: KnownSounds) -> Meaning:
        manifest = self.manifest
        is_a_name = phrase.casefold() in manifest.rows
        sound = (
            phrase.casefold() if is_a_name else manifest.rows[known.top_class(self.tokens(phrase))]
        )
        if sound not in manifest.sounds:
            return self._too_narrow(phrase, sound, sound)
        return Meaning(phrase, sound, phrase)

    def _speaker(self, phrase: str, known: KnownSounds) -> Meaning:
        """Keeps the longest beginning that is only a sound, and leaves out the topic."""
        for space in reversed(list(re.finditer(r"\s+", phrase))):
            if self.kind(beginning := phrase[: space.start()]) == "sound":
                note = f'left out "{phrase[space.end() :]}"; --about finds what is discussed'
                return self._sound(f"{beginning} speaking", known)._replace(
                    phrase=phrase, note=note
                )
        return Meaning(phrase, "", phrase, NO_TOPICS)

    def _too_narrow(self, phrase: str, kind: str, sound: str) -> Meaning:
        learnt = [name for name in self.lineage(sound) if name in self.manifest.sounds]
        offer = f'search for "{learnt[0]}", which is nearest, or ' if learnt else ""
        refusal = f'this model cannot tell "{kind}" from similar sounds; {offer}{GIVE_AN_EXAMPLE}'
        if kind != sound and not any(sound in terms for terms in self.manifest.parents.values()):
            # A donkey is nearest to a horse neighing, but it is a farm animal and not a horse.
            learnt = [name for name in learnt if name not in (sound, *sound.split())] or learnt
        return Meaning(phrase, sound, phrase, refusal, next(iter(learnt), ""))

    def _advice(self, phrase: str, kind: PhraseKind, known: KnownSounds) -> str:
        # A foreign word is often one letter from some English one, so that proves less.
        spelt = self._respelt(phrase, known)
        if spelt and (kind != "foreign" or spelt in self.manifest.sounds):
            return f'did you mean "{spelt}"?'
        if kind == "description":
            return f"it names no sound; say what is heard, or {GIVE_AN_EXAMPLE}"
        english = "ask in English, or " * (kind == "foreign")
        return f"it is far from every sound that this model knows; {english}{GIVE_AN_EXAMPLE}"

    def _respelt(self, phrase: str, known: KnownSounds) -> str | None:
        """The sound that it names once one slip of the keys is undone in each of its rare words."""
        from rapidfuzz.distance import OSA

        # A word that is a token of its own is common in English, and so is no slip.
        rare = [w for w in known.new_words(phrase) if len(self.tokens(w)) > len(self.tokens("a"))]
        spelt = phrase.casefold()
        for word in rare:
            near = sorted(other for other in known.words if OSA.distance(word, other) == 1)
            if not near:
                return None
            candidates = (re.sub(rf"\b{word}\b", other, spelt) for other in near)
            spelt = max(candidates, key=lambda text: self.nearest(text)[1])
        return spelt if rare and self.kind(spelt) == "sound" else None
