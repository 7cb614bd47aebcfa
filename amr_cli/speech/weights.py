"""A Whisper model in the form that CTranslate2 runs."""

from pathlib import Path

from amr_cli.encoders.hub import fetch, quiet_transformers
from amr_cli.encoders.specs import PINNED_REVISIONS
from amr_cli.model.onnx.prepared import prepared_folder
from amr_cli.support.errors import AmrError, first_line
from amr_cli.support.files import digest, fingerprint

CONVERTED_WEIGHTS = "model.bin"


def identity(source: str) -> str:
    """Changes with the files of a folder."""
    files = sorted(Path(source).glob("*.*")) if Path(source).is_dir() else []
    return digest(list(map(fingerprint, files)) or source, PINNED_REVISIONS.get(source))


def converted(source: str) -> Path:
    """`source` is a hub name or a folder. One that is converted already is used as it is."""
    if Path(source, CONVERTED_WEIGHTS).is_file():
        return Path(source)

    def download() -> Path:
        return fetch(source, PINNED_REVISIONS.get(source))

    def convert(folder: Path) -> None:
        from ctranslate2.converters import TransformersConverter
        from transformers import AutoConfig

        quiet_transformers()
        try:
            if AutoConfig.from_pretrained(download()).model_type != "whisper":
                raise AmrError(f"{source}: is not a Whisper model; try openai/whisper-small")
            copied = ["tokenizer.json", "preprocessor_config.json"]
            converter = TransformersConverter(str(download()), copy_files=copied)
            converter.convert(str(folder), quantization="int8", force=True)
        except ValueError as error:
            raise AmrError(f"{source}: is not a Whisper model ({first_line(error)})") from error

    return prepared_folder(f"{identity(source)}-speech", "speech recogniser", download, convert)
