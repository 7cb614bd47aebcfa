"""One file from a server, whole and checked, however often that is interrupted.

Neither `hf_hub_download` nor pooch resumes after a restart, and an archive may be 22 GB.
"""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any, Self

from huggingface_hub import get_session

from amr_cli.support.errors import AmrError, first_line
from amr_cli.support.files import naming, write_text
from amr_cli.support.progress import progress

TIMEOUT_SECONDS = 60
UNCOMPRESSED = {"Accept-Encoding": "identity"}  # So that sizes and ranges are the file's own.


@dataclass(frozen=True)
class RemoteFile:
    url: str
    size: int | None = None
    checksum: str | None = None
    """As in `md5:9e10...`, if the server publishes one."""
    etag: str = ""

    @classmethod
    def at(cls, url: str) -> Self:
        """As its headers describe it. The hub gives a large file's SHA-256 as it redirects."""
        with _opened(url) as response:
            steps = [*response.history, response]
        linked = "".join(step.headers.get("X-Linked-ETag", "") for step in steps)
        sha256, size = re.search("[0-9a-f]{64}", linked), response.headers.get("Content-Length")
        checksum = f"sha256:{sha256[0]}" if sha256 else None
        return cls(url, int(size) if size else None, checksum, response.headers.get("ETag", ""))

    def arrived(self, path: Path) -> int:
        """The bytes of this version that an interrupted `fetch` left."""
        part, version = _beside(path)
        same = part.exists() and version.exists() and version.read_text() == self._version
        return part.stat().st_size if same else 0

    def fetch(self, path: Path) -> None:
        (part, version), arrived = _beside(path), self.arrived(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_text(version, self._version)
        if not arrived or arrived != self.size:
            with naming(path), _opened(self.url, arrived) as response:
                arrived *= response.status_code == HTTPStatus.PARTIAL_CONTENT
                left = self.size and self.size - arrived
                with (
                    part.open("ab" if arrived else "wb") as file,
                    progress(f"downloading {path.name}", left) as advance,
                ):
                    for chunk in response.iter_bytes():
                        advance(file.write(chunk))
        version.unlink()
        if not self._matches(part):
            part.unlink()
            raise AmrError(f"{self.url}: arrived damaged; run the same command to fetch it again")
        part.replace(path)

    @property
    def _version(self) -> str:
        return f"{self.checksum or self.etag} {self.size}"

    def _matches(self, path: Path) -> bool:
        if not self.checksum:
            return self.size in (None, path.stat().st_size)
        algorithm, _, expected = self.checksum.partition(":")
        with path.open("rb") as file:
            return hashlib.file_digest(file, algorithm).hexdigest() == expected


def read(url: str) -> bytes:
    with _opened(url) as response:
        return bytes(response.read())


def _beside(path: Path) -> tuple[Path, Path]:
    return path.with_name(f"{path.name}.part"), path.with_name(f"{path.name}.etag")


@contextmanager
def _opened(url: str, first_byte: int = 0) -> Iterator[Any]:
    headers = UNCOMPRESSED | ({"Range": f"bytes={first_byte}-"} if first_byte else {})
    try:
        with get_session().stream(
            "GET", url, headers=headers, timeout=TIMEOUT_SECONDS, follow_redirects=True
        ) as response:
            if not response.is_success:
                status = f"{response.status_code} {response.reason_phrase}"
                raise AmrError(f"{url}: the server answered {status}")
            yield response
    except Exception as error:  # The hub's client raises those of its HTTP library unchanged.
        if isinstance(error, AmrError) or getattr(error, "errno", None):
            raise
        reason = first_line(error)
        raise AmrError(f"{url}: {reason}; run the same command again to carry on") from error
