"""Options that several commands share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Option

from amr_cli.datasets.public import DatasetName
from amr_cli.engines.runtime import Engine
from amr_cli.support.errors import AmrError
from amr_cli.support.files import require_absent

PICTURE_SUFFIXES = (".png", ".svg", ".pdf")
DATA_DIR = Path("data")

ModelName = Annotated[
    str, Option("--model", "-m", envvar="AMR_MODEL", help="A name from `amr models`, or a folder.")
]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:1 and so on.")]
EngineChoice = Annotated[
    Engine, Option(help="auto is int8 ONNX on a CPU; torch is float on any device.")
]
NoCache = Annotated[bool, Option("--no-cache", help="Neither read nor keep encoded audio.")]
Channel = Annotated[
    int | None, Option(min=1, help="Hear one channel, counted from 1, instead of their mean.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace output files that exist.")]
DatasetChoice = Annotated[DatasetName | None, Option(help="A public benchmark.")]
DataDir = Annotated[
    Path, Option(envvar="AMR_DATA_DIR", help="Where `amr download` keeps the benchmarks.")
]
AudioDir = Annotated[Path | None, Option(help="The recordings that the annotations name.")]
Overrides = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a recipe setting, as in loss.risk=0."),
]


def check_outputs(paths: Iterable[Path | None], overwrite: bool, inputs: Iterable[Path]) -> None:
    """Refuse before the work, not after it."""
    targets = [path for path in paths if path]
    resolved = {path.resolve() for path in targets}
    if len(resolved) < len(targets) or (targets and resolved & {p.resolve() for p in inputs}):
        raise AmrError("an output has the same name as an input or another output")
    for path in targets:
        if path.exists() and not path.is_file():
            raise AmrError(f"{path}: not a plain file; give a file's name")
        if not overwrite:
            require_absent(path, "choose another name, or add --overwrite")


def check_picture(path: Path | None) -> None:
    if path and path.suffix.lower() not in PICTURE_SUFFIXES:
        raise AmrError(f"{path}: a plot's name must end in {', '.join(PICTURE_SUFFIXES)}")
