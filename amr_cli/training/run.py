"""A training run from start to finish."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs

from amr_cli.datasets.annotations import Annotation
from amr_cli.datasets.sources import FEATURE_FILE_RATE
from amr_cli.moments.confidence import Calibration
from amr_cli.store.catalogue import StoredModel
from amr_cli.store.known_sounds import KnownSounds
from amr_cli.store.manifest import Manifest
from amr_cli.support.errors import AmrError
from amr_cli.support.files import digest
from amr_cli.training.batches import Batches
from amr_cli.training.data import TrainingData
from amr_cli.training.objective import Objective
from amr_cli.training.pretraining import PretrainingObjective
from amr_cli.training.recipe import Optimisation, Recipe
from amr_cli.training.rehearsal import Rehearsal
from amr_cli.training.run_folder import RunFolder
from amr_cli.training.selection import ModelSelector
from amr_cli.training.start import freeze, starting_network
from amr_cli.training.trainer import Trainer


def make_accelerator(recipe: Recipe, device: str) -> Accelerator:
    return Accelerator(
        cpu=device == "cpu",
        mixed_precision=recipe.schedule.precision,
        # A loss that is switched off leaves its weights without a gradient.
        kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)],
    )


@contextmanager
def _without_denormals() -> Iterator[None]:
    """Tiny marginals make them, and processors crawl on them. The mode outlives a call."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@_without_denormals()
def run_training(
    recipe: Recipe,
    data: TrainingData,
    init: StoredModel | None,
    folder: RunFolder,
    accelerator: Accelerator,
) -> None:
    """Leaves the best model in the folder, going on from its checkpoint if it has one."""
    with accelerator.main_process_first():
        data.source.prepare([*data.train, *data.validation])
    known = KnownSounds.read(init.folder) if init and init.folder else None
    manifest = _manifest(recipe, data, init)
    schedule, loss = recipe.schedule, recipe.loss

    def batches_of(annotations: list[Annotation], stage: Optimisation, captions: int) -> Batches:
        source, vocabulary, rate = data.source, data.vocabulary, manifest.frame_rate
        return Batches(annotations, source, vocabulary, stage, captions, rate, recipe.seed)

    natural = [item for item in data.train if not item.packed] or data.train
    batches = batches_of(natural, schedule, loss.captions if loss.alignment else 0)
    network = starting_network(manifest, data, batches, init, schedule.fresh)
    rehearsal = Rehearsal(known, network.alignment) if known and loss.rehearsal else None
    if accelerator.is_main_process:
        folder.begin(
            recipe,
            {
                "data": digest(data.train, data.validation, data.vocabulary.sounds),
                "init": init and init.name,
                "processes": accelerator.num_processes,
            },
        )
    if recipe.pretraining:
        # A lexicon has no vector for two sounds at once.
        single = [item for item in data.train if len(item.sounds) < 2 or not recipe.network.lexicon]
        short_crops = batches_of(single, recipe.pretraining, loss.captions)
        objective = PretrainingObjective(network, recipe.pretraining, data)
        stage = RunFolder(folder.path / "pretraining")
        aligned = Trainer(objective, short_crops, stage, accelerator).run("aligning")
        network.load_state_dict(aligned.state_dict())
    freeze(network, schedule.frozen)
    selector = ModelSelector(
        manifest, data, batches, folder, schedule.calibrate, known, recipe.keeps_frame_tower
    )
    trainer = Trainer(Objective(network, loss, rehearsal), batches, folder, accelerator)
    already_works = init is not None and not schedule.fresh
    trainer.run("training", selector.review, schedule.validations, review_first=already_works)


def _manifest(recipe: Recipe, data: TrainingData, init: StoredModel | None) -> Manifest:
    network, decoding = recipe.network, recipe.decoding
    if not network.crf and decoding.decoder != "threshold":
        decoding = decoding.model_copy(update={"decoder": "detr"})
    if decoding.decoder == "detr" and not network.detr:
        raise AmrError("decoding.decoder is detr, but the recipe has no [network.detr]")
    # Free captions teach sounds that have no name, and then no list would be honest.
    named = all(item.sounds for item in data.train) and (not init or bool(init.manifest.sounds))
    if network.lexicon and not named:
        raise AmrError(
            "network.lexicon needs `sounds` in every annotation; for free captions, "
            "add --set network.lexicon=false"
        )
    sounds = dict.fromkeys([*(init.manifest.sounds if init else ()), *data.sounds])
    return Manifest(
        encoders=data.encoders,
        frame_rate=data.encoders.audio.frame_rate if data.encoders else FEATURE_FILE_RATE,
        audio_width=data.source.recording(data.train[0]).frames.shape[1],
        text_width=data.source.tokens(data.train[0]).shape[1],
        network=network,
        decoding=decoding,
        calibration=init.manifest.calibration if init else Calibration(),
        sounds=tuple(sounds) if named else (),
    )
