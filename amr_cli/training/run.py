"""A training run from start to finish."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import torch
from accelerate import Accelerator

from amr_cli.datasets.sources import FEATURE_FILE_RATE
from amr_cli.model.calibration import Calibration
from amr_cli.model.known_sounds import KnownSounds
from amr_cli.model.manifest import Manifest, Tagging
from amr_cli.model.stored import StoredModel
from amr_cli.network.lexicon import Lexicon
from amr_cli.query.meaning import Interpreter
from amr_cli.support.errors import AmrError
from amr_cli.support.files import digest
from amr_cli.training.batches import Batches
from amr_cli.training.data import TrainingData
from amr_cli.training.distillation import absorb
from amr_cli.training.objective import Objective
from amr_cli.training.pretraining import PretrainingObjective
from amr_cli.training.queries import TrainingReader
from amr_cli.training.recipe import Recipe
from amr_cli.training.rehearsal import Rehearsal
from amr_cli.training.run_folder import RunFolder
from amr_cli.training.selection import ModelSelector
from amr_cli.training.start import freeze, starting_network
from amr_cli.training.trainer import Trainer
from amr_cli.training.validation import Validator
from amr_cli.training.wording import known_sounds

log = logging.getLogger(__name__)


@contextmanager
def _without_denormals() -> Iterator[None]:
    """Tiny marginals produce denormal floats, which are slow on CPUs. The setting is global."""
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
    data.prepare(slice(accelerator.process_index, None, accelerator.num_processes))
    accelerator.wait_for_everyone()
    manifest = _manifest(recipe, data, init)
    inherited = KnownSounds.read(init.folder) if init else None
    known = (
        known_sounds(manifest.rows, data, inherited) if manifest.rows and data.encoders else None
    )
    schedule, loss = recipe.schedule, recipe.loss
    batches_of = partial(
        Batches,
        source=data.source,
        vocabulary=data.vocabulary,
        frame_rate=manifest.frame_rate,
        seed=recipe.seed,
    )

    # A teacher's spans of single sounds would blur the edges. A sentence's are its scene's own.
    exact = [item for item in data.train if item.sentence or not item.by_teacher]
    natural = [item for item in exact if not item.packed] or data.train
    long_crops = partial(
        batches_of,
        natural,
        schedule=schedule,
        extra_captions=loss.captions if loss.alignment else 0,
    )
    network = starting_network(manifest, data, long_crops(), init, schedule.fresh)
    if known and isinstance(lexicon := network.alignment.captions, Lexicon):
        known = replace(known, lexicon=lexicon.ranking().numpy())
    rehearsal = None
    if init and inherited and loss.rehearsal:
        rehearsal = Rehearsal(inherited, init.manifest.sounds, network.alignment)
    if accelerator.is_main_process:
        folder.begin(
            recipe,
            {
                "data": digest(data.train, data.validation, data.vocabulary.sounds),
                "init": init and init.name,
                "processes": accelerator.num_processes,
                "teacher": data.teacher
                and digest(
                    data.teacher.tagger.identity, data.teacher.tags, data.teacher.unlabelled
                ),
            },
        )
    if recipe.pretraining:
        # A lexicon has no vector for two sounds at once.
        single = [item for item in data.train if len(item.sounds) < 2 or not recipe.network.lexicon]
        short_crops = batches_of(
            [item for item in single if not item.sentence],
            schedule=recipe.pretraining,
            extra_captions=loss.captions,
            teacher=data.teacher,
            unlabelled_crops=recipe.teacher.crops,
        )
        objective = PretrainingObjective(network, recipe.pretraining, recipe.teacher, data)
        stage = RunFolder(folder.path / "pretraining")
        aligned = Trainer(objective, short_crops, stage, accelerator).run("aligning")
        network.load_state_dict(aligned.state_dict())
        if data.teacher:
            manifest = absorb(
                network.alignment, objective.tag_vectors(), manifest, data, recipe.teacher
            )
    freeze(network, schedule.frozen)
    batches = long_crops()
    if manifest.network.sentences:
        interpreter = Interpreter(manifest, known, data.source.encode_text)
        reader = TrainingReader(interpreter, data.teacher, recipe.teacher.blended)
        batches = long_crops(read=reader, teacher=data.teacher)
    validator = Validator(manifest, known, data, schedule)
    selector = ModelSelector(validator, batches, folder, recipe.keeps_frame_tower)
    trainer = Trainer(Objective(network, loss, rehearsal), batches, folder, accelerator)
    already_works = init is not None and not schedule.fresh
    trainer.run("training", selector.review, schedule.validations, review_first=already_works)


def _manifest(recipe: Recipe, data: TrainingData, init: StoredModel | None) -> Manifest:
    network, decoding = recipe.network, recipe.decoding
    if not network.crf and decoding.decoder != "threshold":
        decoding = decoding.model_copy(update={"decoder": "detr"})
    if decoding.decoder == "detr" and not network.detr:
        raise AmrError("decoding.decoder is detr, but the recipe has no [network.detr]")
    # Free captions teach sounds that have no name, so a list of sounds would be incomplete.
    named = all(item.sounds for item in data.train) and (not init or bool(init.manifest.sounds))
    if network.lexicon and not named:
        raise AmrError(
            "network.lexicon needs `sounds` in every annotation; for free captions, "
            "start from a model that has one with --init, or add --set network.lexicon=false"
        )
    before = init.manifest if init else None
    if before and before.network.lexicon and not network.lexicon:
        log.warning("without network.lexicon, the new model forgets the sounds that --init knows")
    sounds = dict.fromkeys([*(before.sounds if before else ()), *data.sounds])
    rows = dict.fromkeys([*(before.rows if before else ()), *data.taught])
    ancestry = {name: sorted(data.wordings.implied_by(name) - {name}) for name in data.taught}
    parents = {name: tuple(terms) for name, terms in ancestry.items() if terms}
    return Manifest(
        encoders=data.encoders,
        feature_encoders=data.feature_encoders,
        frame_rate=data.encoders.audio.frame_rate if data.encoders else FEATURE_FILE_RATE,
        audio_width=data.source.recording(data.train[0]).frames.shape[1],
        text_width=data.source.tokens(data.train[0]).shape[1],
        network=network,
        decoding=decoding,
        calibration=init.manifest.calibration if init else Calibration(),
        example_calibration=before and before.example_calibration,
        sounds=tuple(sounds) if named else (),
        lexicon_rows=tuple(rows) if named and (data.teacher or list(rows) != list(sounds)) else (),
        parents=(before.parents if before else {}) | parents,
        tagging=before.tagging if before else Tagging(),
    )
