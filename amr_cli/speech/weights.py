"""A Whisper model in the form that CTranslate2 runs."""

import json
from pathlib import Path

from amr_cli.encoders.hub import fetch
from amr_cli.encoders.specs import PINNED_REVISIONS
from amr_cli.model.onnx.prepared import prepared_folder
from amr_cli.model.onnx.sessions import TOKENIZER
from amr_cli.support.errors import AmrError
from amr_cli.support.files import digest, fingerprint

CONVERTED_WEIGHTS = "model.bin"


def identity(source: str) -> str:
    """Changes with the files of a folder."""
    files = sorted(Path(source).glob("*.*")) if Path(source).is_dir() else []
    return digest(list(map(fingerprint, files)) or source, PINNED_REVISIONS.get(source))


def converted(source: str) -> Path:
    """`source` is a hub name or a folder. One that is converted already is used as it is."""
    if Path(source, CONVERTED_WEIGHTS).is_file():
        if not Path(source, TOKENIZER).is_file():  # faster-whisper would fetch one.
            raise AmrError(
                f"{source}: has no {TOKENIZER}; copy it from the model that was converted"
            )
        return Path(source)

    def download() -> Path:
        return fetch(source, PINNED_REVISIONS.get(source))

    def build(folder: Path) -> None:
        from amr_cli.speech.conversion import convert

        try:
            if json.loads((download() / "config.json").read_bytes())["model_type"] != "whisper":
                raise AmrError(f"{source}: is not a Whisper model; try openai/whisper-small")
            convert(download(), folder)
        except (KeyError, FileNotFoundError) as error:
            lacking = Path(getattr(error, "filename", None) or error.args[0]).name
            raise AmrError(f"{source}: is not a Whisper model, since it lacks {lacking}") from error

    doing = "preparing the speech recogniser"
    return prepared_folder(f"{identity(source)}-speech", doing, download, build)
