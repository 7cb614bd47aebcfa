"""Files of public repositories, by their git hashes."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from amr_cli import AmrError
from amr_cli.support.files import atomic


class Repositories:
    def __init__(self, clones: Sequence[Path], folder: Path) -> None:
        """A repository that none of the `clones` stands for is cloned into `folder`."""
        self._clones, self._folder = list(clones), folder

    def read(self, repository: str, blob: str) -> bytes:
        own = self._folder / repository.replace("/", "+")
        name = repository.partition("/")[2].lower()
        # A hash names the same file in any clone, whatever that is called.
        for clone in sorted([*self._clones, own], key=lambda path: name not in str(path).lower()):
            if contents := _blob(clone, blob):
                return contents
        if not own.exists():
            _clone(repository, own)
        if contents := _blob(own, blob):
            return contents
        raise AmrError(f"{repository} no longer has the file {blob}; give a fork's clone")


def _blob(clone: Path, blob: str) -> bytes:
    reading = ["git", "-C", clone, "cat-file", "blob", blob]
    return subprocess.run(reading, capture_output=True).stdout


def _clone(repository: str, path: Path) -> None:
    """With its history, since some of the files have been deleted since."""
    print(f"cloning {repository}", file=sys.stderr)
    with atomic(path) as scratch:
        address = f"https://github.com/{repository}"
        if subprocess.call(["git", "clone", "--quiet", "--bare", address, scratch]):
            raise AmrError(f"cannot clone {address}; clone it yourself, and add it to --clones")
