"""`amr synth`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from amr_cli.commands import options
from amr_cli.support.errors import AmrError
from amr_cli.support.extras import require_extra
from amr_cli.support.files import atomic, remove_partials, require_absent

log = logging.getLogger(__name__)


def synth(
    out: Annotated[Path, Option(help="A new folder, or with --sample a new WAV file.")],
    clips: Annotated[
        Path | None,
        Argument(help="A CSV of labelled clips, or a folder with a subfolder for each sound."),
    ] = None,
    recipe: Annotated[
        str | None, Option(help="Take the vocabulary and the mixtures table from this recipe.")
    ] = None,
    hours: Annotated[float | None, Option(help="How many hours of training audio to mix.")] = None,
    seed: Annotated[int | None, Option(help="The same seed gives the same recordings.")] = None,
    overrides: options.Overrides = None,
    sample: Annotated[
        bool, Option("--sample", help="Write a short recording of a siren, from no clips.")
    ] = False,
) -> None:
    """Mix labelled clips into long recordings with known answers."""
    require_absent(out)
    remove_partials(out)
    if sample == bool(clips):
        raise AmrError("give either CLIPS or --sample")
    if clips is None:
        return _write_sample(out)

    require_extra("train", "mixing clips")
    from amr_cli.datasets.clips import read_clips
    from amr_cli.datasets.mixing.corpus import Corpus
    from amr_cli.training.recipe import load_recipe

    given = {"hours": hours, "seed": seed}
    flags = [f"mixtures.{key}={value}" for key, value in given.items() if value is not None]
    settings = load_recipe(recipe, [*(overrides or ()), *flags])
    found = read_clips(clips)
    vocabulary = settings.read_vocabulary().or_labels(clip.label for clip in found)
    Corpus(vocabulary.name_clips(found), vocabulary, settings.mixtures).write(out)
    log.info(
        "next: amr train %s --annotations %s --validation %s --audio-dir %s --out MODEL",
        recipe or "base",
        *(out / name for name in ("train.jsonl", "validation.jsonl", "audio")),
    )


def _write_sample(path: Path) -> None:
    import soundfile

    from amr_cli.datasets.mixing.sample import RATE, sample_recording

    with atomic(path) as scratch, scratch.open("wb") as file:
        soundfile.write(file, sample_recording(), RATE, format="WAV")
