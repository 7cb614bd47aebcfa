"""From what `amr train` is given to the data of a run."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from amr_cli.audio.discovery import expand
from amr_cli.datasets.annotations import Annotation, read_annotations
from amr_cli.datasets.clips import Clip, read_clips, report_faults
from amr_cli.datasets.labelled import annotate_folder
from amr_cli.datasets.mixing.corpus import SIDES, Corpus
from amr_cli.datasets.public import Dataset
from amr_cli.datasets.sources import AudioSource, HeldRecordings
from amr_cli.datasets.synthesis.clips import synthetic_clips
from amr_cli.datasets.vocabulary import Vocabulary
from amr_cli.encoders.cache import FeatureCache
from amr_cli.encoders.extraction import Extractor
from amr_cli.encoders.taggers.loading import load_tagger
from amr_cli.encoders.windows import with_levels
from amr_cli.model.runtime import Runtime
from amr_cli.model.stored import StoredModel
from amr_cli.support.errors import AmrError
from amr_cli.support.files import cache_folder, shuffle_key
from amr_cli.training.captions import name_captions
from amr_cli.training.data import TrainingData, split
from amr_cli.training.recipe import Recipe
from amr_cli.training.teacher import TEACHING_RATE, Teacher, with_tags

HELD_OUT_EVERY = 10
"""Of the subfolders of --unlabelled."""


@dataclass
class _Labelled:
    """What the labels say, and where their audio is."""

    train: list[Annotation]
    validation: list[Annotation] | None
    vocabulary: Vocabulary
    audio_dir: Path | None
    validation_dir: Path | None
    teacher: Teacher | None = None


@dataclass(frozen=True)
class Inputs:
    annotations: Path | None
    validation: Sequence[Path]
    audio_dir: Path | None
    dataset: Dataset | None
    data_dir: Path
    clips: Path | None
    labels: Path | None
    teacher: str | None = None
    unlabelled: Path | None = None

    def load(self, recipe: Recipe, init: StoredModel | None, runtime: Runtime) -> TrainingData:
        self._refuse_the_unused(recipe)
        _check_init(init, recipe, from_audio=bool(self.audio_dir or self.clips or self.labels))
        # Apart from the search cache, whose size limit would evict what training still needs.
        cache = FeatureCache(cache_folder() / "training")

        @functools.cache
        def extractor() -> Extractor:
            return Extractor(with_levels(runtime.audio_encoder(recipe.encoders.audio)), cache)

        vocabulary = recipe.read_vocabulary()
        clips = read_clips(self.clips) if self.clips else []
        vocabulary = vocabulary.or_labels(clip.label for clip in clips)
        teacher = self.teacher and self._teacher(
            self.teacher, vocabulary, recipe, runtime, extractor()
        )
        labelled = self._read(
            recipe, clips, teacher.vocabulary if teacher else vocabulary, teacher or None
        )
        train, validation = split(labelled.train, labelled.validation)
        train = [item for item in train if recipe.network.sentences or not item.sentence]

        if labelled.audio_dir is None or labelled.validation_dir is None:
            if self.dataset is None:
                raise AmrError("--annotations needs --audio-dir, or --dataset for feature files")
            features = self.dataset.features(self.data_dir)
            return TrainingData(train, validation, features, features, Vocabulary({}), None)
        text_encoder = runtime.text_encoder(recipe.encoders.text)
        source = AudioSource(labelled.audio_dir, extractor(), text_encoder)
        vocabulary = labelled.vocabulary
        if init and init.manifest.rows and recipe.network.lexicon:
            train, vocabulary = name_captions(train, vocabulary, init, source.encode_text)
        # A sound that no annotation names may still be present, so it is not a negative.
        vocabulary = vocabulary.only({name for item in train for name in item.sounds})

        checking = extractor()
        if teacher := labelled.teacher:
            source.require(() if teacher.held_out else validation)
            held_out = teacher.held_out or [sorted({source.path(x.vid) for x in validation})]
            teacher = replace(teacher, path_of=source.path, held_out=held_out)
            checking = Extractor([*checking.encoders, teacher.searching], cache)
        apart = teacher or labelled.validation_dir != labelled.audio_dir
        checked = AudioSource(labelled.validation_dir, checking, text_encoder) if apart else source
        return TrainingData(
            train, validation, source, checked, vocabulary, recipe.encoders, teacher
        )

    def _teacher(
        self, name: str, vocabulary: Vocabulary, recipe: Recipe, runtime: Runtime, frames: Extractor
    ) -> Teacher:
        tagger = load_tagger(name, runtime.torch_device, TEACHING_RATE)
        unlabelled, held_out = _split_by_folder(self.unlabelled) if self.unlabelled else ([], [])
        return Teacher(
            tagger,
            load_tagger(name, runtime.torch_device),
            with_tags(vocabulary, recipe.teacher, tagger.labels),
            HeldRecordings(frames),
            HeldRecordings(Extractor([tagger], frames.cache)),
            unlabelled=unlabelled,
            held_out=[held_out] * bool(held_out),
            real=[*unlabelled, *held_out],
            balance=recipe.teacher.balance,
        )

    def _read(
        self, recipe: Recipe, clips: list[Clip], vocabulary: Vocabulary, teacher: Teacher | None
    ) -> _Labelled:
        validation = read_annotations(*self.validation) if self.validation else None
        if self.clips:
            return self._mixed(recipe, clips, vocabulary, teacher, validation)
        if self.labels:
            train = annotate_folder(self.labels)
        elif self.annotations:
            train = read_annotations(self.annotations)
        else:
            assert self.dataset is not None
            train = self.dataset.annotations(self.data_dir, "train")
            validation = validation or self.dataset.annotations(self.data_dir, "val")
        folder = self.labels or self.audio_dir
        return _Labelled(train, validation, vocabulary, folder, folder, teacher)

    def _mixed(
        self,
        recipe: Recipe,
        clips: list[Clip],
        vocabulary: Vocabulary,
        teacher: Teacher | None,
        given: list[Annotation] | None,
    ) -> _Labelled:
        named = vocabulary.name_clips(clips, quietly=bool(teacher))
        soundfont = recipe.teacher.soundfont
        synthetic = synthetic_clips(soundfont) if teacher and soundfont else []
        corpus = Corpus(named + synthetic, vocabulary, recipe.mixtures)
        if teacher and recipe.mixtures.real:
            real = teacher.real_scenes(teacher.unlabelled, _terms(named, vocabulary))
            corpus = replace(corpus, real=real)
        folder = corpus.cached()
        train, held_out = (corpus.annotations(folder, side) for side in SIDES)
        heard = {name for item in train if item.spans for name in item.sounds}
        report_faults(corpus.clips, recipe.mixtures.held_out, heard)
        audio = folder / "audio"
        labelled = _Labelled(train, given or held_out, vocabulary, audio, self.audio_dir or audio)
        if not teacher:
            return labelled

        folders = [audio]
        if recipe.teacher.hours:
            sizes = recipe.teacher.model_dump(include={"hours", "validation_hours"})
            settings = recipe.mixtures.model_copy(update=sizes | {"seed": recipe.mixtures.seed + 1})
            everything = vocabulary.rename_clips(clips) + synthetic
            folders.append(Corpus(everything, vocabulary, settings, True).cached() / "audio")
        mixtures = [path for audio in folders[1:] for path in sorted(audio.glob("train*"))]
        unheard = [path for audio in folders for path in sorted(audio.glob("validation*"))]
        labelled.teacher = replace(
            teacher,
            only_synthetic=_terms(synthetic, vocabulary) - _terms(named, vocabulary),
            unlabelled=[*mixtures, *teacher.unlabelled],
            held_out=[*teacher.held_out, unheard],
        )
        return labelled

    def _refuse_the_unused(self, recipe: Recipe) -> None:
        if self.clips and bool(self.validation) != bool(self.audio_dir):
            raise AmrError(
                "--clips makes its own recordings and validation; leave out --validation and "
                "--audio-dir, or give both to validate on other recordings"
            )
        if self.labels and self.audio_dir:
            raise AmrError("--labels reads the recordings beside the labels; leave out --audio-dir")
        if self.unlabelled and not self.teacher:
            raise AmrError(
                "only a teacher can label audio; add --teacher, or leave out --unlabelled"
            )
        if self.teacher and not (self.audio_dir or self.clips or self.labels):
            raise AmrError("--teacher has to hear the audio; add --audio-dir, or leave it out")
        if self.teacher and not (recipe.pretraining and recipe.network.gains):
            raise AmrError(
                "--teacher needs a recipe with [pretraining] and network.gains, such as `distil`"
            )


def _split_by_folder(root: Path) -> tuple[list[Path], list[Path]]:
    """Recordings to learn from, and those of every tenth subfolder, to judge by."""
    sources = {path: path.relative_to(root).parts[:1] for path in expand([root])}
    names = sorted(set(sources.values()), key=lambda name: shuffle_key(*name))
    held = set(names[HELD_OUT_EVERY - 1 :: HELD_OUT_EVERY])
    return [p for p in sources if sources[p] not in held], [
        p for p in sources if sources[p] in held
    ]


def _terms(clips: Sequence[Clip], vocabulary: Vocabulary) -> frozenset[str]:
    return frozenset(term for clip in clips for term in vocabulary.implied_by(clip.label))


def _check_init(init: StoredModel | None, recipe: Recipe, from_audio: bool) -> None:
    if init is None:
        return
    if init.tagger:
        raise AmrError(
            f"--init {init.name}: has no network of its own; use the recipe `clap` instead"
        )
    if from_audio and init.encoders != recipe.encoders:
        raise AmrError(f"--init {init.name} has other encoders; remove [encoders] from the recipe")
    if not from_audio and init.manifest.encoders:
        raise AmrError(
            f"--init {init.name} was trained on audio, not on feature files; add --audio-dir, "
            "or start from `amr train --dataset clotho-moment --out runs/clotho-moment`"
        )
