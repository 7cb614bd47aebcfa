"""A folder of mixtures and their annotations, for training and for validation."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from amr_cli.datasets.annotations import Annotation, write_annotations
from amr_cli.datasets.clips import Clip, hold_out
from amr_cli.datasets.vocabulary import Vocabulary
from amr_cli.support.errors import AmrError
from amr_cli.support.files import atomic
from amr_cli.support.parallel import cores, ordered_map
from amr_cli.support.progress import progress
from amr_cli.synthesis.bank import Bank
from amr_cli.synthesis.effects import RATE
from amr_cli.synthesis.mixer import Mixer
from amr_cli.synthesis.queries import questions, word
from amr_cli.synthesis.settings import MixtureSettings


def synthesise(
    clips: Sequence[Clip], vocabulary: Vocabulary, settings: MixtureSettings, out: Path
) -> None:
    """Write `train.jsonl`, `validation.jsonl` and `audio/` into the new folder `out`.

    The clips' labels are names of the vocabulary's sounds.
    """
    training, validation = hold_out(clips, settings.held_out)
    if not validation:
        raise AmrError("too few clips to hold any out; give at least three of some sound")
    with atomic(out) as folder:
        (folder / "audio").mkdir(parents=True)
        _Split(Bank(training), vocabulary, settings, folder, held_out=False).write()
        _Split(Bank(validation), vocabulary, settings, folder, held_out=True).write()


@dataclass(frozen=True)
class _Split:
    bank: Bank
    vocabulary: Vocabulary
    settings: MixtureSettings
    folder: Path
    held_out: bool

    @property
    def name(self) -> str:
        return "validation" if self.held_out else "train"

    def write(self) -> None:
        hours = self.settings.validation_hours if self.held_out else self.settings.hours
        count = max(round(hours * 3600 / self.settings.seconds), 1)
        annotations: list[Annotation] = []
        with progress(f"mixing {count} recordings for {self.name}", count) as advance:
            for asked in ordered_map(self._recording, range(count), cores()):
                annotations += asked
                advance(1)
        write_annotations(self.folder / f"{self.name}.jsonl", annotations)

    def _recording(self, index: int) -> list[Annotation]:
        # A generator of its own makes each recording independent of threads and of the count.
        rng = np.random.default_rng([self.settings.seed, self.held_out, index])
        packed = not self.held_out and rng.random() < self.settings.packed
        mixture = Mixer(self.bank, self.vocabulary, self.settings, rng).mix(packed)
        vid = f"{self.name}{index:05}"
        soundfile.write(self.folder / "audio" / f"{vid}.flac", mixture.samples, RATE)
        return [
            Annotation(
                qid=f"{vid}_{number}",
                query=word(sounds, self.vocabulary, self.held_out, rng),
                vid=vid,
                duration=len(mixture.samples) / RATE,
                spans=tuple((round(start, 2), round(end, 2)) for start, end in spans),
                sounds=sounds,
                packed=packed,
            )
            for number, (sounds, spans) in enumerate(
                questions(mixture, self.bank, self.vocabulary, rng)
            )
            # A background fills its scene, so finding it would flatter the figures.
            if not (self.held_out and set(sounds) <= mixture.backgrounds)
        ]
