"""Unpacking feature files, and remembering which came from each archive."""

import gzip
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from amr_cli.support.errors import AmrError
from amr_cli.support.files import naming, read_text, remove, write_text

BLOCK_BYTES = 1 << 20
DAMAGE = tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError


def was_unpacked(archive: Path) -> bool:
    return _listing(archive).exists()


def is_unpacked(archive: Path) -> bool:
    """Whether all that it held is still there."""
    names = read_text(_listing(archive)).splitlines() if was_unpacked(archive) else []
    return bool(names) and all((archive.parent / name).exists() for name in names)


def unpack(archive: Path) -> int:
    """Into its own folder, beside any files that are there. Returns how many it added."""
    # An archive's CRC comes last, so nothing is kept until all has been read.
    folder, staging = archive.parent, archive.with_name(f".{archive.name}.unpacking")
    try:
        with naming(folder):
            remove(staging)  # A run that was killed may have left half a file.
            names = _stage_missing(archive, staging)
        staged = [name for name in names if (staging / name).exists()]
        for name in staged:
            (folder / name).parent.mkdir(exist_ok=True)
            (staging / name).replace(folder / name)
    except DAMAGE as error:
        raise AmrError(f"{archive}: damaged; delete it and run the command again") from error
    finally:
        remove(staging)
    if not names:
        raise AmrError(f"{archive}: holds no .npz files")
    write_text(_listing(archive), "".join(f"{name}\n" for name in names))
    return len(staged)


def _listing(archive: Path) -> Path:
    return archive.with_name(f".{archive.name}.unpacked")


def _stage_missing(archive: Path, staging: Path) -> list[str]:
    """Only plain .npz files are taken, and only their last name is used, so none can escape."""
    names = []
    for member, content in _members(archive):
        inside = PurePosixPath(member.replace("\\", "/"))
        if inside.suffix == ".npz" and not inside.name.startswith("."):
            is_text = "clap_text" in (*inside.parts, archive.name.split(".")[0])
            names.append(name := f"{'clap_text' if is_text else 'clap'}/{inside.name}")
            if not (archive.parent / name).exists():
                (staging / name).parent.mkdir(parents=True, exist_ok=True)
                with (staging / name).open("wb") as file:
                    shutil.copyfileobj(content, file)
    return list(dict.fromkeys(names))


def _members(archive: Path) -> Iterator[tuple[str, IO[bytes]]]:
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            yield from ((name, zipped.open(name)) for name in zipped.namelist())
        return
    with tarfile.open(archive) as tar:
        for member in tar:
            if member.isreg() and (content := tar.extractfile(member)):
                yield member.name, content
        while tar.fileobj.read(BLOCK_BYTES):  # tarfile stops short of gzip's CRC.
            pass
