"""Training batches. Each is a function of the seed and the step, so a run can resume anywhere."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from amr_cli.datasets.annotations import Annotation
from amr_cli.datasets.mixing.bank import pick
from amr_cli.datasets.sources import Source, by_recording
from amr_cli.datasets.vocabulary import Vocabulary
from amr_cli.encoders.recording import Recording
from amr_cli.query.meaning import SCENE_CHANGE
from amr_cli.query.query import Query
from amr_cli.support.arrays import Bools, Floats, Ints, pad_batch
from amr_cli.support.tables import tidy
from amr_cli.support.timeline import Timeline
from amr_cli.training.recipe import Optimisation, Pretraining
from amr_cli.training.teacher import Teacher

UNKNOWN = 0.5
"""Between false and true, so that the minimum of two truths is the truth of both at once."""

Read = Callable[[str, bool, Generator], Query]
"""From a text, and whether it was written as a sentence, to a query."""


@dataclass(frozen=True)
class Batch:
    """B recordings, Q queries about them, and C captions that every frame is scored against."""

    frames: Floats  # (B, L, audio_width)
    mask: Bools  # (B, L)
    tokens: Floats  # (Q, T, text_width)
    token_mask: Bools  # (Q, T)
    owners: Ints  # (Q,)
    references: list[Ints]  # Q of (N, 2)
    sentences: Floats  # (C, text_width)
    sounds: list[tuple[str, ...]]  # C
    truth: Floats  # (B, L, C): 0, 1 or UNKNOWN
    names: list[str]
    crops: Sequence[Recording]  # B
    queries: list[Query]  # Q, if the network reads sentences. Their `vectors` are sums of tokens.
    tags: list[Floats]  # With a teacher, B of (seconds, sounds)
    unlabelled: list[tuple[Floats, Floats]]  # Further crops, and their tags


class Caption(NamedTuple):
    tokens: Floats  # (T, text_width)
    sounds: tuple[str, ...]
    text: str


def sounds_of(annotation: Annotation) -> tuple[str, ...]:
    """A free caption stands for a sound of its own."""
    return annotation.sounds or (tidy(annotation.query),)


def _leave_in_doubt(truth: Floats, sounds: list[str], logits: Floats, teacher: Teacher) -> None:
    """In a real scene, a sound is false only if the teacher says so. `truth` is (L, sounds)."""
    possible = ~teacher.rules_out(logits, sounds) & (np.array(sounds) != SCENE_CHANGE)
    truth[:, possible] = np.maximum(truth[:, possible], UNKNOWN)


@lru_cache(maxsize=2)
def _order(seed: int, epoch: int, count: int) -> Ints:
    return np.random.default_rng([seed, 0, epoch]).permutation(count)


class Batches:
    def __init__(
        self,
        annotations: Sequence[Annotation],
        source: Source,
        vocabulary: Vocabulary,
        schedule: Optimisation,
        extra_captions: int,
        frame_rate: int,
        seed: int,
        read: Read | None = None,
        teacher: Teacher | None = None,
        unlabelled_crops: int = 0,
    ) -> None:
        self._read, self._frame_rate = read, frame_rate
        self._teacher, self._unlabelled_crops = teacher, unlabelled_crops
        self._source, self._vocabulary = source, vocabulary
        self.schedule, self.seed = schedule, seed
        self._extra_captions = extra_captions
        self._wordings = {name: vocabulary.training_wordings(name) for name in vocabulary.sounds}
        # In an epoch, a long recording is cropped about as often as it takes to cover it.
        self._pieces = [
            asked
            for asked in by_recording(annotations)
            for _ in range(math.ceil(asked[0].duration * frame_rate / schedule.crop_frames))
        ]

    def steps(self, processes: int) -> int:
        schedule = self.schedule
        per_epoch = len(self._pieces) / (schedule.batch_size * processes)
        return schedule.steps or math.ceil(schedule.epochs * per_epoch)

    def draw(self, number: int) -> Batch:
        """Batch `number` of the run, counted over all processes."""
        size, seed = self.schedule.batch_size, self.seed
        rng = np.random.default_rng([seed, 1, number])
        recordings = [self._piece(index) for index in range(number * size, (number + 1) * size)]
        crops = [self._crop(asked, rng) for asked in recordings]
        timelines = [crop.timeline for crop in crops]
        chosen = [
            (owner, asked[index], self._caption(asked[index], rng))
            for owner, asked in enumerate(recordings)
            for index in rng.permutation(len(asked))[: self.schedule.queries]
        ]
        # A sentence describes a span, so it is left out of the frame-level loss.
        captions = [caption for _, item, caption in chosen if not item.sentence]
        captions = captions + self._other_captions(rng) or [chosen[0][2]]
        sounds, names = (
            [caption.sounds for caption in captions],
            [asked[0].vid for asked in recordings],
        )
        truth, tags, unlabelled = self._truth(recordings, timelines, sounds), [], []
        if (teacher := self._teacher) and isinstance(self.schedule, Pretraining):
            tags = list(map(teacher.logits, map(teacher.path_of, names), timelines))
            for table, asked, logits in zip(truth, recordings, tags, strict=True):
                if asked[0].by_teacher:
                    _leave_in_doubt(table, [caption[0] for caption in sounds], logits, teacher)
            seconds = math.ceil(self.schedule.crop_frames / self._frame_rate)
            count = self._unlabelled_crops if teacher.unlabelled else 0
            unlabelled = [teacher.draw(seconds, rng) for _ in range(count)]
        return Batch(
            *pad_batch([crop.frames for crop in crops]),
            *pad_batch([caption.tokens for *_, caption in chosen]),
            owners=np.array([owner for owner, *_ in chosen]),
            references=[timelines[owner].to_frames(item.spans or ()) for owner, item, _ in chosen],
            sentences=np.stack([caption.tokens.sum(0) for caption in captions]),
            sounds=sounds,
            truth=truth,
            names=names,
            crops=crops,
            queries=[self._read(c.text, item.sentence, rng) for _, item, c in chosen]
            if self._read
            else [],
            tags=tags,
            unlabelled=unlabelled,
        )

    def _piece(self, index: int) -> list[Annotation]:
        epoch, place = divmod(index, len(self._pieces))
        return self._pieces[int(_order(self.seed, epoch, len(self._pieces))[place])]

    def _crop(self, asked: Sequence[Annotation], rng: Generator) -> Recording:
        recording = self._source.recording(asked[0])
        whole, size = recording.timeline, self.schedule.crop_frames
        first = int(rng.integers(max(whole.length - size, 0) + 1))
        # In a long, sparse recording, nearly every random crop would be empty.
        spans = whole.to_frames(pick(asked, rng).spans or ())
        if len(spans) and rng.random() < 0.75:
            first = int(rng.integers(*spans[rng.integers(len(spans))]) - rng.integers(size))
        first = max(min(first, whole.length - size), 0)
        # A teacher's scores come by the second.
        crop = whole.crop(first - first % self._frame_rate if self._teacher else first, size)
        if self._teacher:
            scores = self._teacher.scores[self._teacher.path_of(asked[0].vid)]
            recording = recording.with_streams(scores.streams)
        return recording.part(crop.start, crop.end)

    def _caption(self, annotation: Annotation, rng: Generator) -> Caption:
        """A query for one known sound is worded afresh each time."""
        sounds = annotation.sounds
        if len(sounds) == 1 and sounds[0] in self._wordings and not annotation.sentence:
            return self._worded(sounds[0], rng)
        return Caption(self._source.tokens(annotation), sounds_of(annotation), annotation.query)

    def _other_captions(self, rng: Generator) -> list[Caption]:
        names = list(self._wordings)
        drawn = rng.permutation(len(names))[: self._extra_captions]
        return [self._worded(names[index], rng) for index in drawn]

    def _worded(self, sound: str, rng: Generator) -> Caption:
        text = pick(self._wordings[sound], rng)
        return Caption(self._source.encode_text(text), (sound,), text)

    def _truth(
        self,
        recordings: Sequence[Sequence[Annotation]],
        timelines: Sequence[Timeline],
        captions: Sequence[tuple[str, ...]],
    ) -> Floats:
        names = dict.fromkeys(name for caption in captions for name in caption)
        columns = {name: column for column, name in enumerate(names)}
        length = max(timeline.length for timeline in timelines)
        truth = np.zeros((len(recordings), len(columns), length), dtype=np.float32)
        for table, asked, timeline in zip(truth, recordings, timelines, strict=True):
            table[:, timeline.length :] = UNKNOWN
            for name, active in self._tracks(asked, timeline, length).items():
                if active.any():
                    implied = self._vocabulary.implied_by(name)
                    related = self._vocabulary.possible_with(name) & columns.keys()
                    rows = [columns[other] for other in related]
                    values = [1.0 if other in implied else UNKNOWN for other in related]
                    table[rows] = np.maximum(table[rows], np.outer(values, active))
        of_captions = truth[:, [columns[sounds[0]] for sounds in captions]]
        for column, sounds in enumerate(captions):
            if len(sounds) > 1:
                of_captions[:, column] = truth[:, [columns[name] for name in sounds]].min(1)
        return of_captions.transpose(0, 2, 1)

    def _tracks(
        self, asked: Sequence[Annotation], timeline: Timeline, length: int
    ) -> dict[str, Bools]:
        """Where each sound is heard, leaving out frames that a narrower sound accounts for."""
        tracks: dict[str, Bools] = defaultdict(lambda: np.zeros(length, dtype=bool))
        for annotation in asked:
            if annotation.spans and not annotation.sentence and len(annotation.sounds) < 2:
                for start, end in timeline.to_frames(annotation.spans).tolist():
                    tracks[sounds_of(annotation)[0]][start:end] = True
        for name, active in tracks.items():
            for broader in self._vocabulary.implied_by(name) & tracks.keys() - {name}:
                tracks[broader] &= ~active
        return tracks
