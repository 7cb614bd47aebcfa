"""From what `amr train` is given to the data of a run."""

from dataclasses import dataclass
from pathlib import Path

from amr_cli.datasets.annotations import read_annotations
from amr_cli.datasets.clips import read_clips
from amr_cli.datasets.labelled import annotate_folder
from amr_cli.datasets.public import Dataset
from amr_cli.datasets.sources import AudioSource
from amr_cli.datasets.vocabulary import Vocabulary
from amr_cli.engines.runtime import Runtime
from amr_cli.features.cache import FeatureCache
from amr_cli.features.extraction import Extractor
from amr_cli.store.catalogue import StoredModel
from amr_cli.support.errors import AmrError
from amr_cli.support.files import cache_folder
from amr_cli.synthesis.corpus import SIDES, Corpus
from amr_cli.training.data import TrainingData, split
from amr_cli.training.recipe import Recipe


@dataclass(frozen=True)
class Inputs:
    annotations: Path | None
    validation: Path | None
    audio_dir: Path | None
    dataset: Dataset | None
    data_dir: Path
    clips: Path | None
    labels: Path | None

    def load(self, recipe: Recipe, init: StoredModel | None, runtime: Runtime) -> TrainingData:
        if self.clips and (self.validation or self.audio_dir):
            raise AmrError(
                "--clips makes its own recordings and validation; leave out --validation and "
                "--audio-dir, or mix with `amr synth` and train on its --annotations"
            )
        if self.labels and self.audio_dir:
            raise AmrError("--labels reads the recordings beside the labels; leave out --audio-dir")
        vocabulary = recipe.read_vocabulary()
        held_out = read_annotations(self.validation) if self.validation else None
        audio_dir = self.audio_dir
        if self.clips:
            clips = read_clips(self.clips)
            vocabulary = vocabulary.or_labels(clip.label for clip in clips)
            corpus = Corpus(vocabulary.name_clips(clips), vocabulary, recipe.mixtures)
            folder = corpus.cached()
            annotations, held_out = (corpus.annotations(folder, side) for side in SIDES)
            audio_dir = folder / "audio"
        elif self.labels:
            annotations, audio_dir = annotate_folder(self.labels), self.labels
        elif self.annotations:
            annotations = read_annotations(self.annotations)
        else:
            assert self.dataset is not None
            annotations = self.dataset.annotations(self.data_dir, "train")
            held_out = held_out or self.dataset.annotations(self.data_dir, "val")
        train, validation = split(annotations, held_out)
        self._check_init(init, recipe, from_audio=audio_dir is not None)

        if audio_dir is None:
            if self.dataset is None:
                raise AmrError("--annotations needs --audio-dir, or --dataset for feature files")
            features = self.dataset.features(self.data_dir)
            return TrainingData(train, validation, features, Vocabulary({}), None)
        # Apart from the search cache, whose size limit would evict what training still needs.
        cache = FeatureCache(cache_folder() / "training")
        extractor = Extractor(runtime.audio_encoder(recipe.encoders.audio), cache)
        source = AudioSource(audio_dir, extractor, runtime.text_encoder(recipe.encoders.text))
        # Annotations say nothing of a sound that they never name, so it is no negative.
        vocabulary = vocabulary.only({name for item in train for name in item.sounds})
        return TrainingData(train, validation, source, vocabulary, recipe.encoders)

    def _check_init(self, init: StoredModel | None, recipe: Recipe, from_audio: bool) -> None:
        if init is None:
            return
        if from_audio and init.encoders != recipe.encoders:
            raise AmrError(
                f"--init {init.name} has other encoders; remove [encoders] from the recipe"
            )
        if not from_audio and init.manifest.encoders:
            raise AmrError(
                f"--init {init.name} was trained on audio, not on feature files; add --audio-dir, "
                "or start from `amr train --dataset clotho-moment --out runs/clotho-moment`"
            )
