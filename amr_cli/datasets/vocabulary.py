"""Sounds, how they relate, and the ways to word each."""

import logging
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from amr_cli.datasets.clips import Clip
from amr_cli.support.errors import AmrError
from amr_cli.support.files import read_text
from amr_cli.support.settings import Settings, explain
from amr_cli.support.tables import tidy

log = logging.getLogger(__name__)

HELD_OUT_EVERY = 6
TEMPLATES = ("{}", "the sound of {}", "{} can be heard.", "there is {}", "{} in the background")


class Sound(Settings):
    labels: tuple[str, ...] = ()
    parents: tuple[str, ...] = ()
    similar: tuple[str, ...] = ()
    captions: tuple[str, ...] = ()
    others: tuple[str, ...] = ()
    despite_others: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    """A teacher's names for it."""


class Vocabulary:
    """A name that is not listed is a sound too: it has no relatives and no captions."""

    def __init__(self, sounds: Mapping[str, Sound]) -> None:
        self.sounds = dict(sounds)
        for name, sound in sounds.items():
            if unknown := sorted({*sound.parents, *sound.similar} - set(sounds)):
                raise AmrError(f"the sound {name!r} names {unknown[0]!r}, which is not listed")
        self._implied = {name: self._ancestry(name) for name in sounds}
        self._possible = {name: self._relatives(name) for name in sounds}

    @classmethod
    def read(cls, path: Path) -> "Vocabulary":
        return cls(_read_sounds(path))

    def with_file(self, path: Path) -> "Vocabulary":
        """With another file's sounds. What that says of a listed sound is added to it."""
        sounds = dict(self.sounds)
        for name, more in _read_sounds(path).items():
            lists = {key: own + getattr(more, key) for key, own in sounds.get(name, Sound())}
            sounds[name] = Sound(**lists)
        return Vocabulary(sounds)

    def or_labels(self, labels: Iterable[str]) -> "Vocabulary":
        """Itself, or if it is empty, one in which each label is a sound."""
        return Vocabulary(self.sounds or {name: Sound(labels=(name,)) for name in sorted(labels)})

    def only(self, names: Iterable[str]) -> "Vocabulary":
        """These sounds, listed or not, and their broader terms."""
        kept = {term for name in names for term in self.implied_by(name)}
        sounds = {name: self.sounds.get(name, Sound()) for name in sorted(kept)}
        for name, sound in sounds.items():
            similar = tuple(other for other in sound.similar if other in kept)
            sounds[name] = sound.model_copy(update={"similar": similar})
        return Vocabulary(sounds)

    def name_clips(self, clips: Sequence[Clip], quietly: bool = False) -> list[Clip]:
        """Each clip under its sound's name, leaving out those whose label is not listed."""
        names = self._by_label()
        known = [replace(clip, label=names[clip.label]) for clip in clips if clip.label in names]
        if len(known) < len(clips) and not quietly:
            log.info(
                "leaving out %d clips whose label the vocabulary lacks", len(clips) - len(known)
            )
        return known

    def rename_clips(self, clips: Sequence[Clip]) -> list[Clip]:
        """The same, but keeping the others under their own labels."""
        names = self._by_label()
        return [replace(clip, label=names.get(clip.label, clip.label)) for clip in clips]

    def _by_label(self) -> dict[str, str]:
        first_wins = reversed(self.sounds.items())
        return {tidy(label): name for name, sound in first_wins for label in sound.labels}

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
        return list(self.sounds.get(name, Sound()).captions[HELD_OUT_EVERY - 1 :: HELD_OUT_EVERY])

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


def _read_sounds(path: Path) -> dict[str, Sound]:
    try:
        return TypeAdapter(dict[str, Sound]).validate_python(tomllib.loads(read_text(path)))
    except tomllib.TOMLDecodeError as error:
        raise AmrError(f"{path}: {error}") from error
    except ValidationError as error:
        raise AmrError(f"{path}: {explain(error)}") from error
