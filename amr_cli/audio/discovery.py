"""Finding the recordings in a folder."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path

from amr_cli.support.errors import AmrError

EXTENSIONS = frozenset(
    f".{extension}"
    for extension in """
    3gp aac ac3 aif aifc aiff amr ape au avi bwf caf flac m4a m4b m4v mka mkv mov mp2 mp3 mp4
    mpeg mpg oga ogg opus rf64 w64 wav wave webm wma wmv wv
    """.split()  # noqa: SIM905
)


def audio_files(folder: Path) -> list[Path]:
    return files_under(folder, EXTENSIONS)


def files_under(folder: Path, extensions: Collection[str]) -> list[Path]:
    """In name order, at any depth and in any letter case. Hidden ones are passed over."""

    def fail(error: OSError) -> None:
        raise AmrError(f"{error.filename}: {error.strerror}")

    found = []
    for parent, folders, names in os.walk(folder, onerror=fail):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(path for path in found if path.suffix.lower() in extensions)


def expand(paths: Iterable[Path]) -> list[Path]:
    """Files as they are, and folders as their recordings, each once."""
    files: dict[Path, Path] = {}
    for path in paths:
        found = audio_files(path) if path.is_dir() else [path]
        if not found:
            raise AmrError(f"{path}: no audio files in this folder")
        for file in found:
            files.setdefault(file.resolve(), file)
    return list(files.values())
