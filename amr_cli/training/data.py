"""What a run learns from and is validated on."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from amr_cli.datasets.annotations import Annotation, Repairs, repair, require_labels
from amr_cli.datasets.sources import EVERYTHING, FeatureFiles, Source
from amr_cli.datasets.vocabulary import Vocabulary
from amr_cli.encoders.specs import EncoderPair
from amr_cli.support.arrays import Floats
from amr_cli.support.errors import AmrError
from amr_cli.support.files import shuffle_key
from amr_cli.training.teacher import Teacher

log = logging.getLogger(__name__)

HELD_OUT_SHARE = 0.2


@dataclass(frozen=True)
class TrainingData:
    train: list[Annotation]
    validation: list[Annotation]
    source: Source
    validation_source: Source
    vocabulary: Vocabulary
    """The sounds that have labels."""
    encoders: EncoderPair | None
    """None for feature files."""
    teacher: Teacher | None = None

    def prepare(self, share: slice = EVERYTHING) -> None:
        """Report all that is missing, and compute this process's `share` of whatever is kept."""
        if self.validation_source is self.source:
            return self.source.prepare([*self.train, *self.validation], share)
        self.validation_source.prepare(self.validation, share)
        self.source.prepare(self.train, share)
        if self.teacher:
            self.teacher.prepare((item.vid for item in self.train), share)

    @property
    def feature_encoders(self) -> EncoderPair | None:
        return self.source.made_by(self.train[0]) if isinstance(self.source, FeatureFiles) else None

    @property
    def wordings(self) -> Vocabulary:
        """Every sound's, the teacher's included."""
        return self.teacher.vocabulary if self.teacher else self.vocabulary

    def sentences(self, texts: Sequence[str]) -> Floats:
        """The sum of each text's token states: (texts, text_width)."""
        return np.stack([self.source.encode_text(text).sum(0) for text in texts])

    @cached_property
    def sounds(self) -> list[str]:
        """Those that are heard in training, with their broader terms."""
        heard = {
            name for item in self.train if item.spans and not item.sentence for name in item.sounds
        }
        return sorted({term for name in heard for term in self.vocabulary.implied_by(name)})

    @cached_property
    def taught(self) -> list[str]:
        """Those, and then the ones that only the teacher names."""
        return list(dict.fromkeys([*self.sounds, *(self.teacher.tags if self.teacher else ())]))


def split(
    annotations: Sequence[Annotation], validation: Sequence[Annotation] | None
) -> tuple[list[Annotation], list[Annotation]]:
    """Repaired annotations for training, and untouched ones for validation."""
    require_labels([*annotations, *(validation or ())], "training needs them")
    if validation is None:
        annotations, validation = _hold_out(annotations)
    elif shared := {item.vid for item in annotations} & {item.vid for item in validation}:
        log.warning("%d recordings are in both training and validation", len(shared))
    train, repairs = repair(annotations)
    if repairs != Repairs():
        log.info("repaired for training: %s", repairs)
    if not all(any(item.spans for item in side) for side in (train, validation)):
        raise AmrError(
            "training and validation each need a recording with a labelled moment; "
            "give at least two such recordings"
        )
    return train, list(validation)


def _hold_out(annotations: Sequence[Annotation]) -> tuple[list[Annotation], list[Annotation]]:
    def group(item: Annotation) -> str:
        return item.group or item.vid

    labelled = sorted({group(item) for item in annotations if item.spans}, key=shuffle_key)
    empty = sorted({group(item) for item in annotations} - set(labelled), key=shuffle_key)
    held = {
        *labelled[: max(round(HELD_OUT_SHARE * len(labelled)), 1)],
        *empty[: round(HELD_OUT_SHARE * len(empty))],
    }
    log.info("holding out %d of %d recordings or groups", len(held), len(labelled) + len(empty))
    return (
        [item for item in annotations if group(item) not in held],
        [item for item in annotations if group(item) in held],
    )
