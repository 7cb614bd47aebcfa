"""Reading text, writing atomically, and noticing that a file has changed."""

import errno
import hashlib
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from amr_cli.support.errors import AmrError

PARTIAL_SUFFIX = ".partial"
WRITE_FAULTS = errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO


def read_text(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise AmrError(f"{path}: not UTF-8 text; save it again as UTF-8")
    return text


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path, for a file or a folder, that becomes `path` if all goes well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{secrets.token_hex(8)}{PARTIAL_SUFFIX}")
    with naming(path, instead_of=scratch):
        try:
            yield scratch
            if scratch.is_dir() and path.is_dir():
                path.rmdir()  # Only if it is empty. Windows renames onto no folder at all.
            os.replace(scratch, path)
        finally:
            remove(scratch)


@contextmanager
def naming(path: Path, instead_of: Path | None = None) -> Iterator[None]:
    """Have a failed write name `path`. The system names no file, or a scratch one."""
    try:
        yield
    except OSError as error:
        unnamed = error.filename is None and error.errno in WRITE_FAULTS
        if unnamed or (instead_of and instead_of.name in str(error.filename)):
            error.filename = str(path)
        raise


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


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


def identity(file: Path | int) -> object:
    """Equal for a file's every name, link and descriptor, whether it exists yet or not."""
    try:
        status = os.stat(file)
    except OSError:
        return os.path.realpath(str(file))
    return status.st_dev, status.st_ino


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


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


def cache_folder() -> Path:
    return Path(os.environ.get("AMR_CACHE_DIR") or platformdirs.user_cache_dir("amr")).expanduser()
