"""A tagger's scores as targets: for the labelled recordings, and for audio that has no labels."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.random import Generator

from amr_cli.datasets.sources import HeldRecordings
from amr_cli.datasets.vocabulary import Sound, Vocabulary
from amr_cli.encoders.taggers.interface import Tagger
from amr_cli.support.arrays import Floats, Ints
from amr_cli.support.progress import progress
from amr_cli.support.tables import tidy
from amr_cli.support.timeline import Timeline
from amr_cli.training.recipe import TeacherSettings

TEACHING_RATE = 1
"""The teacher's frames a second."""


def with_tags(
    vocabulary: Vocabulary, settings: TeacherSettings, classes: Sequence[str]
) -> Vocabulary:
    """With the sounds that a tagger of these `classes` can teach, each worded by its tags too.

    If no sound names any class, each class is a sound of its own.
    """
    if not classes:
        return vocabulary
    for path in settings.vocabulary:
        vocabulary = vocabulary.with_file(path)
    sounds = dict(vocabulary.sounds)
    if not any(tag in classes for sound in sounds.values() for tag in sound.tags):
        for tag in classes:
            name = tidy(tag.replace("_", " "))
            sounds[name] = sounds.get(name, Sound()).model_copy(update={"tags": (tag,)})
    taken = {tidy(text) for name, sound in sounds.items() for text in (name, *sound.captions)}
    for name, sound in sounds.items():
        tags = tuple(tag for tag in sound.tags if tag in classes)
        wordings = tuple(tidy(tag) for tag in tags if tidy(tag) not in taken)
        taken.update(wordings)
        sounds[name] = sound.model_copy(
            update={"tags": tags, "captions": sound.captions + wordings}
        )
    return Vocabulary(sounds)


@dataclass(frozen=True)
class Teacher:
    tagger: Tagger
    searching: Tagger
    """The same at the rate of a search, to calibrate its blend."""
    vocabulary: Vocabulary
    path_of: Callable[[str], Path]
    """Finds a labelled recording."""
    frames: HeldRecordings
    scores: HeldRecordings
    unlabelled: Sequence[Path]
    held_out: Sequence[Path]
    """Only for judging what was learnt."""
    only_synthetic: frozenset[str] = frozenset()
    """Sounds with labels but no recorded clips. They are known only if the teacher agrees."""

    @cached_property
    def tags(self) -> dict[str, list[str]]:
        """The classes of each sound that has any, with those of its narrower sounds."""
        sounds = self.vocabulary.sounds
        tags = {name: list(sound.tags) for name, sound in sounds.items() if sound.tags}
        for name, sound in sounds.items():
            for broader in sorted(self.vocabulary.implied_by(name) & tags.keys()):
                tags[broader] += [tag for tag in sound.tags if tag not in tags[broader]]
        return tags

    def prepare(self, vids: Iterable[str], share: slice) -> None:
        labelled = [self.path_of(vid) for vid in dict.fromkeys(vids)][share]
        paths = [*labelled, *self.unlabelled[share], *self.held_out[share]]
        with progress(f"tagging {len(paths)} recordings", len(paths)) as advance:
            for number, path in enumerate(paths):
                self.scores[path]
                if number >= len(labelled):
                    self.frames[path]
                advance(1)

    def logits(self, path: Path, part: Timeline | None = None) -> Floats:
        """(seconds, sounds), each by its best tag. A `part` must start on a whole second."""
        scores = self.scores[path]
        rows = (scores.within(part.start, part.end) if part else scores)[self.tagger.stream]
        logits: Floats = np.maximum.reduceat(
            rows[:, self._columns[0]].astype(np.float32), self._columns[1], axis=1
        )
        return logits

    def draw(self, seconds: int, rng: Generator) -> tuple[Floats, Floats]:
        """The frames and the logits of an unlabelled crop."""
        path = self.unlabelled[rng.choice(len(self.unlabelled), p=self._shares)]
        whole = self.frames[path]
        start = int(rng.integers(max(int(whole.timeline.end) - seconds, 0) + 1))
        crop = whole.part(start, start + seconds)
        return crop.frames, self.logits(path, crop.timeline)

    @cached_property
    def _shares(self) -> Floats:
        lengths = np.array([self.scores[path].timeline.end for path in self.unlabelled])
        shares: Floats = lengths / lengths.sum()
        return shares

    @cached_property
    def _columns(self) -> tuple[Ints, Ints]:
        """Every sound's tags in a row, and where each sound's begin."""
        columns = [self.tagger.labels.index(tag) for tags in self.tags.values() for tag in tags]
        counts = np.array([len(tags) for tags in self.tags.values()])
        return np.array(columns), counts.cumsum() - counts
