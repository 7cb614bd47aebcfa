"""`amr train`."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from amr_cli.commands import options
from amr_cli.commands.download import DATA_DIR, DataDir, DatasetChoice
from amr_cli.datasets.public import DATASETS, DatasetName
from amr_cli.model.onnx.parts import keep_templates
from amr_cli.model.runtime import Runtime
from amr_cli.model.stored import StoredModel, locate
from amr_cli.support.errors import AmrError
from amr_cli.support.extras import require_extra

log = logging.getLogger(__name__)

WAYS_TO_START = (
    "say what to train on: your own sounds with `amr train --init default --clips DIR` or "
    "`--labels DIR`; the benchmark with `amr download castella`, then `amr train --dataset "
    "castella`; or any queries with `amr train --annotations FILE --audio-dir DIR`"
)


def train(
    recipe_name: Annotated[
        str | None,
        Argument(
            metavar="[RECIPE]",
            help="A TOML file or a bundled recipe. By default, one that suits the data.",
        ),
    ] = None,
    annotations: Annotated[Path | None, Option(help="Queries and spans, as JSON Lines.")] = None,
    validation: Annotated[
        list[Path] | None,
        Option(help="Annotations to validate on; else some are held out. May repeat."),
    ] = None,
    audio_dir: options.AudioDir = None,
    dataset: DatasetChoice = None,
    data_dir: DataDir = DATA_DIR,
    clips: Annotated[
        Path | None,
        Option(help="A CSV of labelled clips, or a folder with a subfolder for each sound."),
    ] = None,
    labels: Annotated[
        Path | None, Option(help="A folder of recordings with Audacity, Raven or DCASE labels.")
    ] = None,
    teacher: Annotated[
        str | None,
        Option(
            metavar="TAGGER",
            help="Learn from its scores too: a .tflite file, a folder or a hub name.",
        ),
    ] = None,
    unlabelled: Annotated[
        Path | None, Option(help="A folder of audio for --teacher to label.")
    ] = None,
    init: Annotated[str | None, Option(metavar="MODEL", help="Start from this model.")] = None,
    out: Annotated[
        Path | None, Option(help="A new folder for the model. By default runs/RECIPE.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Carry on with the run in --out.")] = False,
    overrides: options.Overrides = None,
    device: options.Device = "auto",
    engine: options.EngineChoice = "auto",
) -> None:
    """Train a model, or teach one new sounds. The weights that validate best are kept."""
    if sum(map(bool, (clips, labels, annotations or dataset))) != 1:
        raise AmrError(WAYS_TO_START)
    require_extra("train", "amr train")
    from amr_cli.training.devices import make_accelerator
    from amr_cli.training.inputs import Inputs
    from amr_cli.training.recipe import load_recipe
    from amr_cli.training.run import run_training
    from amr_cli.training.run_folder import RunFolder
    from amr_cli.training.selection import comparison

    start = locate(init) if init else None
    if not recipe_name and out and resume:
        recipe_name = RunFolder(out).recipe_name()
    if not recipe_name:
        teaching = bool(start and (clips or labels or _keeps_lexicon(start, overrides or ())))
        recipe_name = _fitting_recipe(dataset, teaching, teacher)
    folder = RunFolder(out or Path("runs", Path(recipe_name).stem), recipe_name)
    folder.require_free(resume)
    recipe = load_recipe(
        recipe_name, overrides or (), start and start.manifest, folder.begun_with()
    )
    recipe = folder.with_own_vocabularies(recipe)
    benchmark = DATASETS[dataset] if dataset else None
    inputs = Inputs(
        annotations,
        validation or (),
        audio_dir,
        benchmark,
        data_dir,
        clips,
        labels,
        teacher,
        unlabelled,
    )

    accelerator = make_accelerator(Runtime(device).torch_device(), recipe.schedule.precision)
    if not accelerator.is_main_process:
        logging.getLogger("amr_cli").setLevel(logging.ERROR)
    runtime = Runtime(str(accelerator.device).replace("cpu:0", "cpu"), engine)
    with accelerator.main_process_first():
        data = inputs.load(recipe, start, runtime)
    run_training(recipe, data, start, folder, accelerator)
    is_main = accelerator.is_main_process
    accelerator.end_training()
    if is_main:
        keep_templates(locate(folder.path.absolute()))
    use = "search AUDIO QUERY" if data.encoders else f"evaluate --dataset {dataset}"
    log.info("next: amr %s --model %s", use, folder.path)
    if init and (verdict := comparison(folder.validations(), init)):
        log.info("%s", verdict)


def _keeps_lexicon(start: StoredModel, overrides: Sequence[str]) -> bool:
    from amr_cli.training.recipe import load_recipe

    manifest = start.manifest
    return manifest.network.lexicon and load_recipe(None, overrides, manifest).network.lexicon


def _fitting_recipe(dataset: DatasetName | None, teaching: bool, teacher: str | None) -> str:
    if teacher:
        return "distil"
    if teaching:
        return "finetune"
    if dataset:
        return "clotho-moment" if dataset == "clotho-moment" else "castella"
    return "base"
