"""Fetching whatever a public benchmark's folder lacks."""

import json
import logging
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path, PurePosixPath
from urllib.parse import quote, urlsplit

from amr_cli.datasets.archives import is_unpacked, unpack, was_unpacked
from amr_cli.datasets.public import Dataset
from amr_cli.datasets.transfer import RemoteFile, read
from amr_cli.support.errors import AmrError

log = logging.getLogger(__name__)

ANNOTATIONS = (
    "https://raw.githubusercontent.com/line/lighthouse/"
    "d095eaa552cecef240897a8b750306b3b2a08740/data"
)
HUB = "https://huggingface.co/datasets"
HUB_ARCHIVES = "clap_text.tar.gz", "clap.tar.gz"
ZENODO_RECORD = "https://zenodo.org/api/records/13806234"
UNPACKED_RATIO = 1.15  # Floats hardly compress.

Locate = Callable[[str], str]


def download(dataset: Dataset, root: Path, mirror: str | None = None) -> None:
    """Whatever is already there is left as it is. A mirror stands in for every host."""

    def at(url: str) -> str:
        return mirror.rstrip("/") + urlsplit(url).path if mirror else url

    for name in map(dataset.annotation_file, dataset.splits):
        if not (path := root / dataset.stem / name).exists():
            RemoteFile.at(at(f"{ANNOTATIONS}/{dataset.stem}/{name}")).fetch(path)

    folder = dataset.feature_folder(root)
    archives = (_on_the_hub if dataset.hub_repository else _on_zenodo)(dataset, folder, at)
    for archive, remote in archives.items():
        log.info("%s is %s", archive.name, _size(remote.size) if remote.size else "of unknown size")
    _require_room(archives, root)
    for archive, remote in archives.items():
        if not archive.exists():
            remote.fetch(archive)
        log.info("unpacked %d feature files into %s", unpack(archive), folder)
        archive.unlink()


def _on_the_hub(dataset: Dataset, folder: Path, at: Locate) -> dict[Path, RemoteFile]:
    base = at(f"{HUB}/{dataset.hub_repository}/resolve/main")

    def remote(archive: Path) -> RemoteFile:
        url = f"{base}/{archive.name}"
        # One that was brought by hand needs no network.
        return RemoteFile(url, archive.stat().st_size) if archive.exists() else RemoteFile.at(url)

    archives = [folder / name for name in HUB_ARCHIVES]
    return {archive: remote(archive) for archive in archives if not is_unpacked(archive)}


def _on_zenodo(dataset: Dataset, folder: Path, at: Locate) -> dict[Path, RemoteFile]:
    record = at(ZENODO_RECORD)
    try:
        files = {entry["key"]: entry for entry in json.loads(read(record))["files"]}
    except (ValueError, KeyError, TypeError) as error:
        raise AmrError(f"{record}: not a list of a record's files") from error
    archives = {
        folder / PurePosixPath(name).name: RemoteFile(
            f"{record}/files/{quote(name)}/content", entry.get("size"), entry.get("checksum")
        )
        for name, entry in files.items()
        if dataset.name.rstrip("0123456789") in name.lower()
    }
    if not archives:
        raise AmrError(
            f"{record}: no file is named after {dataset.name}; it has {', '.join(files)}"
        )
    return {archive: remote for archive, remote in archives.items() if not is_unpacked(archive)}


def _require_room(archives: Mapping[Path, RemoteFile], root: Path) -> None:
    """For all their files, and for one archive at a time."""
    unpacked = sum(
        UNPACKED_RATIO * (remote.size or 0)
        for archive, remote in archives.items()
        if not was_unpacked(archive)
    )
    to_come = [
        (remote.size or 0) - remote.arrived(archive)
        for archive, remote in archives.items()
        if not archive.exists()
    ]
    needed, free = unpacked + max(to_come, default=0), shutil.disk_usage(root).free
    if needed > free:
        raise AmrError(
            f"{root}: has {_size(free)} free, and this needs {_size(needed)} while it unpacks; "
            "make room, or choose another --data-dir"
        )


def _size(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"
