"""A tagger's scores as targets: for the labelled recordings, and for audio that has no labels."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.random import Generator

from amr_cli.datasets.mixing.real_scenes import RealScene
from amr_cli.datasets.sources import HeldRecordings
from amr_cli.datasets.vocabulary import Sound, Vocabulary
from amr_cli.encoders.taggers.interface import Tagger
from amr_cli.support.arrays import Bools, Floats, Ints, runs
from amr_cli.support.tables import tidy
from amr_cli.support.timeline import Timeline
from amr_cli.training.recipe import TeacherSettings

TEACHING_RATE = 1
"""The teacher's frames a second."""
SURE_LOGIT, HEARD_LOGIT, ABSENT_LOGIT = -0.5, -1.5, -5.0
RARE_SECONDS = 30
"""A sound with fewer is drawn less often than the others, or its few would be learnt by heart."""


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
    frames: HeldRecordings
    scores: HeldRecordings
    path_of: Callable[[str], Path] = Path
    """Finds a labelled recording."""
    unlabelled: Sequence[Path] = ()
    held_out: Sequence[Sequence[Path]] = ()
    """Only for judging what was learnt. A sound is judged on the first set with enough of it."""
    real: Sequence[Path] = ()
    """Of the unlabelled and held-out recordings, those that are not mixtures."""
    only_synthetic: frozenset[str] = frozenset()
    """Sounds with labels but no recorded clips. They are known only if the teacher agrees."""
    balance: float = 0.0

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
        others = [*self.unlabelled, *chain(*self.held_out)][share]
        self.scores.load([*labelled, *others], "tagging")
        self.frames.load(others, "encoding")

    def real_scenes(self, paths: Sequence[Path], sounds: Collection[str]) -> list[RealScene]:
        """With the narrowest of those `sounds` that the teacher is sure of in each."""
        self.scores.load(paths, "tagging")
        scenes = []
        for path in paths:
            logits = dict(zip(self.tags, self.logits(path).T, strict=True))
            sure = {name for name in logits if name in sounds and logits[name].max() >= SURE_LOGIT}
            sure -= {term for name in sure for term in self.vocabulary.implied_by(name) - {name}}
            tracks = {name: runs(logits[name] >= HEARD_LOGIT).tolist() for name in sorted(sure)}
            scenes += [RealScene(path, self.scores[path].timeline.end, tracks)] * bool(tracks)
        return scenes

    def rules_out(self, logits: Floats, sounds: Sequence[str]) -> Bools:
        """(sounds,): those that are surely nowhere in the seconds of `logits`."""
        unheard = np.append(logits.max(0) < ABSENT_LOGIT, False)
        return np.asarray(unheard[[self._nearest_column.get(name, -1) for name in sounds]])

    @cached_property
    def _nearest_column(self) -> dict[str, int]:
        """A sound that has no tags, such as a man's voice, goes by its narrowest term that has."""
        implied_by, columns = self.vocabulary.implied_by, {n: c for c, n in enumerate(self.tags)}
        return {
            name: columns[max(terms, key=lambda term: len(implied_by(term)))]
            for name in self.vocabulary.sounds
            if (terms := sorted(implied_by(name) & columns.keys()))
        }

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
        places, cumulative = self._seconds
        number, second = places[np.searchsorted(cumulative, rng.uniform(0, cumulative[-1]))]
        whole = self.frames[path := self.unlabelled[number]]
        start = int(max(min(second - rng.integers(seconds), whole.timeline.end - seconds), 0))
        crop = whole.part(start, start + seconds)
        return crop.frames, self.logits(path, crop.timeline)

    @cached_property
    def _seconds(self) -> tuple[Ints, Floats]:
        """Each unlabelled second's recording and place in it, and the running sum of their odds.

        Most sounds fill only a few seconds in a day of scenes, and would hardly be met otherwise.
        """
        heard = [self.logits(path) >= HEARD_LOGIT for path in self.unlabelled]
        places = np.array(
            [(n, second) for n, own in enumerate(heard) for second in range(len(own))]
        )
        counts = np.sum([own.sum(0) for own in heard], axis=0) + RARE_SECONDS
        rarity = np.concatenate([own @ (1 / counts) for own in heard])
        return places, np.cumsum(1 - self.balance + self.balance * rarity / (rarity.mean() or 1))

    @cached_property
    def _columns(self) -> tuple[Ints, Ints]:
        """Every sound's tags in a row, and where each sound's begin."""
        columns = [self.tagger.labels.index(tag) for tags in self.tags.values() for tag in tags]
        counts = np.array([len(tags) for tags in self.tags.values()])
        return np.array(columns), counts.cumsum() - counts
