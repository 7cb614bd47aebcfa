"""Fetching a public benchmark, in a way that can be interrupted."""

import json
import logging
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from pathlib import Path, PurePosixPath
from typing import IO
from urllib.error import HTTPError
from urllib.parse import quote, urlsplit
from urllib.request import Request, urlopen

from amr_cli.datasets.public import Dataset
from amr_cli.support.errors import AmrError
from amr_cli.support.files import atomic
from amr_cli.support.progress import progress

log = logging.getLogger(__name__)

ANNOTATIONS = (
    "https://raw.githubusercontent.com/line/lighthouse/"
    "d095eaa552cecef240897a8b750306b3b2a08740/data"
)
HUB = "https://huggingface.co/datasets"
ZENODO_RECORD = "https://zenodo.org/api/records/13806234"
TIMEOUT_SECONDS = 60
BLOCK_BYTES = 1 << 16


def download(dataset: Dataset, root: Path, mirror: str | None = None) -> None:
    """Whatever is already there is left as it is. A mirror stands in for every host."""

    def at(url: str) -> str:
        return mirror.rstrip("/") + urlsplit(url).path if mirror else url

    for name in map(dataset.annotation_file, dataset.splits):
        fetch(at(f"{ANNOTATIONS}/{dataset.stem}/{name}"), root / dataset.stem / name)

    if dataset.hub_repository:
        base = f"{HUB}/{dataset.hub_repository}/resolve/main"
        archives = {name: f"{base}/{name}" for name in ("clap_text.tar.gz", "clap.tar.gz")}
    else:
        names = _zenodo_archives(at(ZENODO_RECORD), dataset)
        archives = {name: f"{ZENODO_RECORD}/files/{quote(name)}/content" for name in names}
    features = dataset.feature_folder(root)
    for name, url in archives.items():
        archive = features / PurePosixPath(name).name
        done = archive.with_name(f".{archive.name}.unpacked")
        if not done.exists():
            fetch(at(url), archive)
            log.info("unpacked %d feature files into %s", unpack(archive, features), features)
            done.touch()
            archive.unlink()


def fetch(url: str, path: Path) -> None:
    if path.exists():
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    part, tag = (path.with_name(f"{path.name}.{suffix}") for suffix in ("part", "etag"))
    headers = {}
    if part.exists() and part.stat().st_size and tag.exists():
        # One byte is fetched again, so that the range exists even when all had arrived.
        headers = {"Range": f"bytes={part.stat().st_size - 1}-"}
        headers |= {"If-Range": tag.read_text()} if tag.read_text() else {}
    with _opened(url, headers) as response:
        resumed = response.status == HTTPStatus.PARTIAL_CONTENT
        tag.write_text(response.headers.get("ETag", ""))
        with part.open("r+b" if resumed else "wb") as file:
            file.seek(-1 if resumed else 0, 2)
            with progress(f"downloading {path.name}", response.length) as advance:
                while block := response.read(BLOCK_BYTES):
                    advance(file.write(block))
        if response.length:
            raise HTTPException("the connection closed early")
    part.replace(path)
    tag.unlink()


def unpack(archive: Path, folder: Path) -> int:
    """Only plain .npz files are taken, and only their last name is used, so none can escape."""
    count = 0
    try:
        for name, content in _members(archive):
            inside = PurePosixPath(name.replace("\\", "/"))
            if inside.suffix == ".npz" and not inside.name.startswith("."):
                is_text = "clap_text" in (*inside.parts, archive.name.split(".")[0])
                target = folder / ("clap_text" if is_text else "clap") / inside.name
                if not target.exists():
                    with atomic(target) as scratch, scratch.open("wb") as file:
                        shutil.copyfileobj(content, file)
                count += 1
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise AmrError(f"{archive}: damaged; delete it and run the command again") from error
    if not count:
        raise AmrError(f"{archive}: holds no .npz files")
    return count


def _members(archive: Path) -> Iterator[tuple[str, IO[bytes]]]:
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            yield from ((name, zipped.open(name)) for name in zipped.namelist())
        return
    with tarfile.open(archive) as tar:
        for member in tar:
            if member.isreg() and (content := tar.extractfile(member)):
                yield member.name, content


def _zenodo_archives(record: str, dataset: Dataset) -> list[str]:
    with _opened(record, {}) as response:
        try:
            names = [entry["key"] for entry in json.load(response)["files"]]
        except (ValueError, KeyError, TypeError) as error:
            raise AmrError(f"{record}: not a list of a record's files") from error
    if wanted := [name for name in names if dataset.name.rstrip("0123456789") in name.lower()]:
        return wanted
    raise AmrError(f"{record}: no file is named after {dataset.name}; it has {', '.join(names)}")


@contextmanager
def _opened(url: str, headers: dict[str, str]) -> Iterator[HTTPResponse]:
    try:
        with urlopen(Request(url, headers=headers), timeout=TIMEOUT_SECONDS) as response:
            yield response
    except HTTPError as error:
        raise AmrError(f"{url}: the server answered {error.code} {error.reason}") from error
    except (OSError, HTTPException, ValueError) as error:
        reason = getattr(error, "reason", error)
        raise AmrError(f"{url}: {reason}; run the same command again to carry on") from error
