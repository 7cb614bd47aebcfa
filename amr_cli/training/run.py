"""A training run from start to finish."""

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs

from amr_cli.datasets.sources import FEATURE_FILE_RATE
from amr_cli.errors import AmrError
from amr_cli.files import digest
from amr_cli.model.manifest import Manifest
from amr_cli.model.model import Model
from amr_cli.model.repertoire import Repertoire
from amr_cli.moments.confidence import Calibration
from amr_cli.training.batches import Batches
from amr_cli.training.data import TrainingData
from amr_cli.training.keeper import Keeper
from amr_cli.training.objective import Objective
from amr_cli.training.recipe import Recipe
from amr_cli.training.rehearsal import Rehearsal
from amr_cli.training.run_folder import RunFolder
from amr_cli.training.start import starting_network
from amr_cli.training.trainer import Trainer


def make_accelerator(recipe: Recipe, device: str) -> Accelerator:
    return Accelerator(
        cpu=device == "cpu",
        mixed_precision=recipe.schedule.precision,
        # A loss that is switched off leaves its weights without a gradient.
        kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)],
    )


def train(
    recipe: Recipe,
    data: TrainingData,
    init: Model | None,
    folder: RunFolder,
    accelerator: Accelerator,
) -> None:
    """Leaves the best model in the folder, going on from its checkpoint if it has one."""
    torch.set_flush_denormal(True)
    with accelerator.main_process_first():
        data.source.prepare([*data.train, *data.validation])
    known = Repertoire.read(init.folder) if init and init.folder else None
    manifest = _manifest(recipe, data, init)
    batches = Batches(data.train, data.source, data.vocabulary, recipe, manifest.frame_rate)
    network = starting_network(manifest, init, batches, recipe.schedule)
    rehearsal = Rehearsal(known, network.alignment) if known and recipe.loss.rehearsal else None

    if accelerator.is_main_process:
        folder.begin(
            {
                "recipe": recipe.model_dump(mode="json", exclude={"vocabulary"}),
                "data": digest(data.train, data.validation, data.vocabulary.sounds),
                "init": init and init.name,
                "processes": accelerator.num_processes,
            }
        )
    objective = Objective(network, recipe.loss, rehearsal)
    keeper = Keeper(manifest, data, batches, folder, recipe.schedule.calibrate, known)
    trainer = Trainer(objective, batches, recipe.schedule, folder, accelerator)
    trainer.run(keeper.review, review_first=init is not None and not recipe.schedule.fresh)


def _manifest(recipe: Recipe, data: TrainingData, init: Model | None) -> Manifest:
    network, decoding = recipe.network, recipe.decoding
    if not network.crf and decoding.decoder != "threshold":
        decoding = decoding.model_copy(update={"decoder": "detr"})
    if decoding.decoder == "detr" and not network.detr:
        raise AmrError("decoding.decoder is detr, but the recipe has no [network.detr]")
    # Free captions teach sounds that have no name, and then no list would be honest.
    named = all(item.sounds for item in data.train) and (not init or bool(init.manifest.sounds))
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
