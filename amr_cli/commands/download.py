"""`amr download`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from amr_cli.datasets.public import DATASETS, DatasetName

log = logging.getLogger(__name__)

DATA_DIR = Path("data")
DatasetChoice = Annotated[DatasetName | None, Option(help="A public benchmark.")]
DataDir = Annotated[
    Path, Option(envvar="AMR_DATA_DIR", help="Where `amr download` keeps the benchmarks.")
]


def download(
    name: Annotated[DatasetName, Argument(help="The benchmark.")],
    data_dir: DataDir = DATA_DIR,
    mirror: Annotated[
        str | None, Option(metavar="URL", help="A server that has the same paths as the sources.")
    ] = None,
) -> None:
    """Fetch a benchmark's annotations and public features. Run it again to resume."""
    from amr_cli.datasets import download as fetching

    fetching.download(DATASETS[name], data_dir, mirror)
    trainable = "train" in DATASETS[name].splits
    command = "train --out MODEL" if trainable else "evaluate --model MODEL"
    log.info("next: amr %s --dataset %s --data-dir %s", command, name, data_dir)
