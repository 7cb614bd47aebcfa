"""Sounds, how they relate, and the ways to word each."""

import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from amr_cli.datasets.tables import tidy
from amr_cli.errors import AmrError, explain
from amr_cli.files import read_text
from amr_cli.settings import Settings

HELD_OUT_EVERY = 6
TEMPLATES = ("{}", "the sound of {}", "{} can be heard.", "there is {}", "{} in the background")


class Sound(Settings):
    labels: tuple[str, ...] = ()
    parents: tuple[str, ...] = ()
    similar: tuple[str, ...] = ()
    captions: tuple[str, ...] = ()


class Vocabulary:
    """A name that is not listed is a sound too: it has no relatives and no captions."""

    def __init__(self, sounds: Mapping[str, Sound]) -> None:
        self.sounds = dict(sounds)
        self.by_label = {tidy(label): name for name in sounds for label in sounds[name].labels}
        for name, sound in sounds.items():
            if unknown := sorted({*sound.parents, *sound.similar} - set(sounds)):
                raise AmrError(f"the sound {name!r} names {unknown[0]!r}, which is not listed")
        self._implied = {name: self._ancestry(name) for name in sounds}
        self._possible = {name: self._relatives(name) for name in sounds}

    @classmethod
    def read(cls, path: Path) -> "Vocabulary":
        try:
            return cls(TypeAdapter(dict[str, Sound]).validate_python(tomllib.loads(read_text(path))))
        except tomllib.TOMLDecodeError as error:
            raise AmrError(f"{path}: {error}") from error
        except ValidationError as error:
            raise AmrError(f"{path}: {explain(error)}") from error

    @classmethod
    def of_labels(cls, labels: Iterable[str]) -> "Vocabulary":
        return cls({label: Sound(labels=(label,)) for label in sorted(set(labels))})

    def implied_by(self, name: str) -> frozenset[str]:
        """What is certainly heard where `name` is: itself and its broader terms."""
        return self._implied.get(name) or frozenset([name])

    def possible_with(self, name: str) -> frozenset[str]:
        """What cannot be called absent where `name` is heard."""
        return self._possible.get(name) or frozenset([name])

    def training_wordings(self, name: str) -> list[str]:
        return [template.format(name) for template in TEMPLATES] + self.own_captions(name)

    def own_captions(self, name: str) -> list[str]:
        """Those that are listed for a sound, less the ones held out."""
        captions = enumerate(self.sounds.get(name, Sound()).captions, start=1)
        return [caption for number, caption in captions if number % HELD_OUT_EVERY]

    def held_out_wordings(self, name: str) -> list[str]:
        return list(self.sounds[name].captions[HELD_OUT_EVERY - 1 :: HELD_OUT_EVERY])

    def _ancestry(self, name: str) -> frozenset[str]:
        found, waiting = {name}, [name]
        while waiting:
            parents = set(self.sounds[waiting.pop()].parents) - found
            found |= parents
            waiting += parents
        return frozenset(found)

    def _relatives(self, name: str) -> frozenset[str]:
        # A clip labelled "bird" may well be a crow, so narrower terms are in doubt too.
        narrower = {other for other in self.sounds if name in self._implied[other]}
        implied = self._implied[name]
        alike = {other for other, sound in self.sounds.items() if implied & set(sound.similar)}
        alike.update(other for term in implied for other in self.sounds[term].similar)
        return frozenset().union(*(self._implied[other] for other in narrower | alike))
