"""From what `amr train` is given to the data of a run."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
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
from amr_cli.support.files import cache_folder
from amr_cli.training.captions import name_captions
from amr_cli.training.data import TrainingData, split
from amr_cli.training.recipe import Recipe
from amr_cli.training.teacher import TEACHING_RATE, Teacher, with_tags


@dataclass
class _Labelled:
    """What the labels say, and where their audio is."""

    train: list[Annotation]
    validation: list[Annotation] | None
    vocabulary: Vocabulary
    audio_dir: Path | None
    validation_dir: Path | None
    unlabelled: list[Path] = field(default_factory=list)
    held_out: list[Path] = field(default_factory=list)
    only_synthetic: frozenset[str] = frozenset()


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
        tagger = self.teacher and load_tagger(self.teacher, runtime.torch_device, TEACHING_RATE)
        unlabelled = expand([self.unlabelled]) if self.unlabelled else []
        labelled = self._read(recipe, tagger.labels if tagger else ())
        train, validation = split(labelled.train, labelled.validation)
        train = [item for item in train if recipe.network.sentences or not item.sentence]

        if labelled.audio_dir is None or labelled.validation_dir is None:
            if self.dataset is None:
                raise AmrError("--annotations needs --audio-dir, or --dataset for feature files")
            features = self.dataset.features(self.data_dir)
            return TrainingData(train, validation, features, features, Vocabulary({}), None)
        # Apart from the search cache, whose size limit would evict what training still needs.
        cache = FeatureCache(cache_folder() / "training")
        extractor = Extractor(with_levels(runtime.audio_encoder(recipe.encoders.audio)), cache)
        text_encoder = runtime.text_encoder(recipe.encoders.text)
        source = AudioSource(labelled.audio_dir, extractor, text_encoder)
        vocabulary = labelled.vocabulary
        if init and init.manifest.rows and recipe.network.lexicon:
            train, vocabulary = name_captions(train, vocabulary, init, source.encode_text)
        # A sound that no annotation names may still be present, so it is not a negative.
        vocabulary = vocabulary.only({name for item in train for name in item.sounds})

        teacher = None
        if tagger and self.teacher:
            searching = load_tagger(self.teacher, runtime.torch_device)
            source.require(validation if not labelled.held_out else ())
            teacher = Teacher(
                tagger,
                searching,
                labelled.vocabulary,
                source.path,
                HeldRecordings(extractor),
                HeldRecordings(Extractor([tagger], cache)),
                unlabelled=[*labelled.unlabelled, *unlabelled],
                held_out=labelled.held_out
                or sorted({source.path(item.vid) for item in validation}),
                only_synthetic=labelled.only_synthetic,
            )
            extractor = Extractor([*extractor.encoders, searching], cache)
        apart = teacher or labelled.validation_dir != labelled.audio_dir
        checked = AudioSource(labelled.validation_dir, extractor, text_encoder) if apart else source
        return TrainingData(
            train, validation, source, checked, vocabulary, recipe.encoders, teacher
        )

    def _read(self, recipe: Recipe, classes: Sequence[str]) -> _Labelled:
        vocabulary = recipe.read_vocabulary()
        validation = read_annotations(*self.validation) if self.validation else None
        if self.clips:
            return self._mixed(self.clips, recipe, classes, validation)
        if self.labels:
            train = annotate_folder(self.labels)
        elif self.annotations:
            train = read_annotations(self.annotations)
        else:
            assert self.dataset is not None
            train = self.dataset.annotations(self.data_dir, "train")
            validation = validation or self.dataset.annotations(self.data_dir, "val")
        folder = self.labels or self.audio_dir
        return _Labelled(
            train, validation, with_tags(vocabulary, recipe.teacher, classes), folder, folder
        )

    def _mixed(
        self, source: Path, recipe: Recipe, classes: Sequence[str], given: list[Annotation] | None
    ) -> _Labelled:
        clips = read_clips(source)
        vocabulary = recipe.read_vocabulary().or_labels(clip.label for clip in clips)
        vocabulary = with_tags(vocabulary, recipe.teacher, classes)
        named = vocabulary.name_clips(clips, quietly=bool(classes))
        soundfont = recipe.teacher.soundfont
        synthetic = synthetic_clips(soundfont) if classes and soundfont else []
        corpus = Corpus(named + synthetic, vocabulary, recipe.mixtures)
        folder = corpus.cached()
        train, held_out = (corpus.annotations(folder, side) for side in SIDES)
        heard = {name for item in train if item.spans for name in item.sounds}
        report_faults(corpus.clips, recipe.mixtures.held_out, heard)
        audio = folder / "audio"
        labelled = _Labelled(train, given or held_out, vocabulary, audio, self.audio_dir or audio)
        if not classes:
            return labelled

        folders = [audio]
        if recipe.teacher.hours:
            sizes = recipe.teacher.model_dump(include={"hours", "validation_hours"})
            settings = recipe.mixtures.model_copy(update=sizes | {"seed": recipe.mixtures.seed + 1})
            everything = vocabulary.rename_clips(clips) + synthetic
            folders.append(Corpus(everything, vocabulary, settings, True).cached() / "audio")
        return replace(
            labelled,
            only_synthetic=_terms(synthetic, vocabulary) - _terms(named, vocabulary),
            unlabelled=[path for audio in folders[1:] for path in sorted(audio.glob("train*"))],
            held_out=[path for audio in folders for path in sorted(audio.glob("validation*"))],
        )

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
