"""Folders of mixtures. Their audio is made once, and queries are drawn for it afterwards."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import soundfile
from numpy.random import Generator

from amr_cli.datasets.annotations import Annotation, write_annotations
from amr_cli.datasets.clips import Clip, hold_out
from amr_cli.datasets.mixing.bank import Bank
from amr_cli.datasets.mixing.effects import RATE
from amr_cli.datasets.mixing.mixer import MIXER_VERSION, Contents, Layout, Mixer
from amr_cli.datasets.mixing.queries import questions, word
from amr_cli.datasets.mixing.real_scenes import RealScene
from amr_cli.datasets.mixing.settings import MixtureSettings
from amr_cli.datasets.mixing.takes import Takes
from amr_cli.datasets.vocabulary import Vocabulary
from amr_cli.support.errors import AmrError
from amr_cli.support.files import atomic, cache_folder, digest, fingerprint, read_text, write_text
from amr_cli.support.parallel import cores, ordered_map
from amr_cli.support.progress import progress

SIDES = ("train", "validation")


@dataclass(frozen=True)
class Corpus:
    """`audio/`, and for each side of the split a list of what its recordings hold."""

    clips: Sequence[Clip]
    """Their labels are names of the vocabulary's sounds, unless they are `unlabelled`."""
    vocabulary: Vocabulary
    settings: MixtureSettings
    unlabelled: bool = False
    """Scenes for a teacher to label."""
    real: Sequence[RealScene] = ()
    """For the share `settings.real` of the training side."""

    def cached(self) -> Path:
        """Mixed once, so that runs on the same clips share their features, whatever the wording."""
        clips = [(fingerprint(c.path), c.label, c.group, c.background) for c in self.clips]
        ancestry = [sorted(self.vocabulary.implied_by(clip.label)) for clip in self.clips]
        real = [(fingerprint(scene.path), scene.tracks) for scene in self.real]
        key = digest(clips, ancestry, self.settings, self.unlabelled, real, MIXER_VERSION)
        folder = cache_folder() / "mixtures" / key
        if not folder.is_dir():
            with atomic(folder) as scratch:
                self._mix(scratch)
        return folder

    def write(self, out: Path) -> None:
        """`train.jsonl`, `validation.jsonl` and `audio/`, in the new folder `out`."""
        with atomic(out) as folder:
            self._mix(folder)
            for side in SIDES:
                write_annotations(folder / f"{side}.jsonl", self.annotations(folder, side))
                _listing(folder, side).unlink()

    def annotations(self, folder: Path, side: str) -> list[Annotation]:
        bank = Bank(self._clips_of(side))
        lines = read_text(_listing(folder, side)).splitlines()
        return [item for line in lines for item in self._ask(bank, side, **json.loads(line))]

    def _clips_of(self, side: str) -> list[Clip]:
        training, validation = hold_out(self.clips, self.settings.held_out)
        if not validation:
            raise AmrError("too few clips to hold any out; give at least three of some sound")
        return training if side == "train" else validation

    def _mix(self, folder: Path) -> None:
        (folder / "audio").mkdir(parents=True)
        settings = self.settings
        for side, hours in zip(SIDES, (settings.hours, settings.validation_hours), strict=True):
            count = max(round(hours * 3600 / settings.seconds), 1)
            write_recording = self._writer(Bank(self._clips_of(side)), side, folder)
            lines = []
            with progress(f"mixing {count} recordings for {side}", count) as advance:
                for line in ordered_map(write_recording, range(count), cores()):
                    lines.append(line)
                    advance(1)
            write_text(_listing(folder, side), "".join(lines))

    def _writer(self, bank: Bank, side: str, folder: Path) -> Callable[[int], str]:
        def write_recording(index: int) -> str:
            # A generator of its own makes each recording independent of threads and of the count.
            rng = np.random.default_rng([self.settings.seed, side != "train", index])
            mixer = self._mixer(bank, side, rng)
            (samples, contents), packed = mixer.mix(), mixer.layout == "packed"
            vid = f"{side}{index:05}"
            soundfile.write(folder / "audio" / f"{vid}.flac", samples, RATE)
            fields = {"vid": vid, "packed": packed, "generator": rng.bit_generator.state}
            return json.dumps(fields | {"contents": contents.model_dump(mode="json")}) + "\n"

        return write_recording

    def _mixer(self, bank: Bank, side: str, rng: Generator) -> Mixer:
        settings, takes = self.settings, Takes(bank, self.vocabulary, self.settings, rng)
        if self.unlabelled:
            # With no label to stay true to, a clip may be bent into sounds that the bank lacks.
            # A teacher scores whole seconds, so it is given sounds that last.
            return Mixer(replace(takes, speed_range=0.3, crowds=0.12), "busy", bouts=False)
        if side == "train" and takes.chance(settings.packed):
            return Mixer(takes, "packed")
        if not takes.chance(settings.scenes):
            return Mixer(takes, "sparse")
        layout: Layout = "overlaid" if takes.chance(settings.overlaid) else "busy"
        is_real = side == "train" and self.real and takes.chance(settings.real)
        return Mixer(takes, layout, real=self.real if is_real else ())

    def _ask(
        self,
        bank: Bank,
        side: str,
        vid: str,
        packed: bool,
        generator: dict[str, object],
        contents: object,
    ) -> Iterator[Annotation]:
        rng = np.random.default_rng()
        rng.bit_generator.state = generator  # It carries on from the mixing.
        heard, held_out = Contents.model_validate(contents), side != "train"
        asked = questions(heard, bank, self.vocabulary, rng, by_rules=bool(self.settings.scenes))
        for number, question in enumerate(asked):
            sounds, spans, template = question
            # A background fills its scene, so finding it would flatter the figures.
            if not (held_out and set(sounds) <= heard.backgrounds):
                yield Annotation(
                    qid=f"{vid}_{number}",
                    query=word(question, self.vocabulary, held_out, rng),
                    vid=vid,
                    duration=heard.duration,
                    spans=tuple((round(start, 2), round(end, 2)) for start, end in spans),
                    sounds=sounds,
                    sentence=bool(template),
                    packed=packed,
                    by_teacher=heard.by_teacher,
                )


def _listing(folder: Path, side: str) -> Path:
    return folder / f"{side}.contents.jsonl"
