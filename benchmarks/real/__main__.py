"""Builds the real test sets from public repositories, and prints the model card's table.

    python benchmarks/real FOLDER [--clones DIR...] [--model MODEL] [--tagger TAGGER]

clips.csv and beds.csv name each recording by its repository and git hash. The labels are people's,
from AudioSet, AudioGrounding and AudioCaps, and are derived from their tables when the sets are
built. It needs git and ffmpeg.
"""

import argparse
import logging
import shutil
import sys
from pathlib import Path

from building import build, is_built
from repositories import Repositories
from scoring import figures, table

from amr_cli import AmrError, Model


def main() -> None:
    parser = argparse.ArgumentParser("python benchmarks/real", description=__doc__.split("\n")[0])
    parser.add_argument("folder", type=Path, help="holds the sets, which are built once")
    parser.add_argument(
        "--clones",
        type=Path,
        nargs="+",
        default=[],
        help="existing clones; any other repository is cloned into FOLDER/clones",
    )
    parser.add_argument("--model", default="default")
    parser.add_argument("--tagger", help="adds a column with this tagger, such as yamnet")
    given = parser.parse_args()

    logging.disable(logging.WARNING)
    models = {"The model": Model(given.model)}
    if given.tagger:
        models["With the tagger"] = Model(given.model, tagger=given.tagger)
    if not is_built(given.folder):
        if missing := [name for name in ("git", "ffmpeg") if not shutil.which(name)]:
            sys.exit(f"building the sets needs {' and '.join(missing)}")
        build(given.folder, Repositories(given.clones, given.folder / "clones"))
    print(table({title: figures(model, given.folder) for title, model in models.items()}))


if __name__ == "__main__":
    try:
        main()
    except AmrError as error:
        sys.exit(str(error))
