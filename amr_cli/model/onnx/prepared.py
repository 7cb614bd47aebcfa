"""Folders that are made on first use and kept in the cache, such as the fast path's graphs."""

import logging
import zlib
from collections.abc import Callable
from pathlib import Path

from amr_cli.support.files import PARTIAL_SUFFIX, atomic, cache_folder, remove

log = logging.getLogger(__name__)

CRC_FILE = "crc"
LOCK_FILE = ".lock"


def graphs_folder() -> Path:
    return cache_folder() / "graphs"


def prepared_folder(
    name: str, doing: str, download: Callable[[], object], build: Callable[[Path], None]
) -> Path:
    """A folder in the cache, which `build` fills if it is missing or damaged."""
    folder = graphs_folder() / name
    if is_intact(folder):
        return folder
    from filelock import FileLock

    download()  # First, so that a failed download is the only message.
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.parent / LOCK_FILE):
        if not is_intact(folder):  # Otherwise another process was first.
            for leftover in (folder, *folder.parent.glob(f".*{PARTIAL_SUFFIX}")):
                remove(leftover)
            log.info("%s, once", doing)
            with atomic(folder) as scratch:
                scratch.mkdir()
                build(scratch)
                (scratch / CRC_FILE).write_bytes(_crc(scratch))
    return folder


def is_intact(folder: Path) -> bool:
    return (folder / CRC_FILE).is_file() and (folder / CRC_FILE).read_bytes() == _crc(folder)


def _crc(folder: Path) -> bytes:
    crc = 0
    for path in sorted(folder.glob("[!.]*.*")):
        with path.open("rb") as file:
            while block := file.read(2**20):
                crc = zlib.crc32(block, crc)
    return crc.to_bytes(4)
