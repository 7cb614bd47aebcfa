"""Reading text, writing atomically, and noticing that a file has changed."""

import errno
import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import platformdirs

from amr_cli.support.errors import AmrError

PARTIAL_SUFFIX = ".partial"
WRITE_FAULTS = errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO


def read_text(path: Path, exact: bool = False) -> str:
    """`exact` keeps the byte order mark and the line endings."""
    try:
        text = path.read_bytes().decode() if exact else path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise AmrError(f"{path}: not UTF-8 text; save it again as UTF-8")
    return text


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path, for a file or a folder, that becomes `path` if all goes well.

    A file that is replaced keeps its permissions, and a link to it stays a link.
    """
    target = path.resolve() if path.is_symlink() else path
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f"{_scratch_prefix(target)}{secrets.token_hex(8)}{PARTIAL_SUFFIX}")
    with naming(path, instead_of=scratch):
        try:
            yield scratch
            if scratch.is_dir() and target.is_dir():
                target.rmdir()  # Only if it is empty. Windows renames onto no folder at all.
            with suppress(OSError):  # There is no such file, or the disk keeps no permissions.
                shutil.copymode(target, scratch)
            os.replace(scratch, target)
        finally:
            remove(scratch)


def remove_partials(path: Path) -> None:
    """What runs that were killed left of `path`."""
    target = path.resolve() if path.is_symlink() else path
    for leftover in target.parent.glob(f"{_scratch_prefix(target)}*{PARTIAL_SUFFIX}"):
        with suppress(OSError):
            remove(leftover)


def _scratch_prefix(target: Path) -> str:
    """A digest, since the name itself may be as long as a name can be."""
    return f".{digest(target.name)[:12]}-"


@contextmanager
def naming(path: Path, instead_of: Path | None = None) -> Iterator[None]:
    """Have a failed write name `path`. The system names no file, or a scratch one."""
    try:
        yield
    except OSError as error:
        unnamed = error.filename is None and error.errno in WRITE_FAULTS
        if unnamed or (instead_of and instead_of.name in str(error.filename)):
            # A new one, since FFmpeg's errors cannot be changed.
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def append_text(path: Path, text: str) -> None:
    """All of it is on the disk when this returns; after an error, none of it is."""
    data = text.encode(errors="backslashreplace")
    with naming(path), path.open("ab", buffering=0) as file:
        size = file.tell()
        try:
            while data:
                data = data[file.write(data) :]
            os.fsync(file.fileno())
        except OSError:
            file.truncate(size)
            raise


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    elif path.exists():
        path.unlink(missing_ok=True)


def require_absent(path: Path, remedy: str = "choose another name") -> None:
    """Refuse to write over a file, or into a folder that holds something."""
    if path.is_file() or (path.is_dir() and any(path.iterdir())):
        raise AmrError(f"{path}: already exists; {remedy}")


def real_path(path: Path) -> Path:
    """Through linked folders. A linked file keeps its own name, which may hold its time."""
    return path.parent.resolve() / path.name


def relative_path(path: Path, folder: Path) -> str:
    """With forward slashes. On Windows, a path on another drive or share stays absolute."""
    same_drive = path.drive.casefold() == folder.drive.casefold()
    return Path(os.path.relpath(path, folder) if same_drive else path).as_posix()


def identity(file: Path | int) -> object:
    """Equal for a file's every name, link and descriptor, whether it exists yet or not."""
    try:
        status = os.stat(file)
    except OSError:
        return os.path.realpath(str(file))
    return status.st_dev, status.st_ino


def digest(*parts: object) -> str:
    """A key: the hash of the parts as canonical JSON."""
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"), default=_as_json)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _as_json(value: Any) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.model_dump(mode="json") if hasattr(value, "model_dump") else vars(value)


def shuffle_key(*names: str | float) -> bytes:
    """A sort key that shuffles. Splits into training and validation rely on its never changing."""
    return hashlib.sha256(repr(names).encode()).digest()


def fingerprint(path: Path) -> str:
    """A digest that changes when the file does, and costs no read of it."""
    status = path.stat()
    # ctime catches an edit whose mtime was put back, as `cp -p` and tag editors do.
    return digest(str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def has_changed(path: Path, state: str) -> bool:
    """Since it had the fingerprint `state`."""
    return not os.path.isfile(path) or fingerprint(path) != state


def checksum(path: Path) -> str:
    """The SHA-256 of a file's contents."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@lru_cache(maxsize=1024)
def checksum_while(path: Path, state: Hashable) -> str:
    """`checksum`, which is worked out again only when the file's `state` is another."""
    return checksum(path)


def cache_folder() -> Path:
    return Path(os.environ.get("AMR_CACHE_DIR") or platformdirs.user_cache_dir("amr")).expanduser()
