"""Where a recording has been seen, and whether the file there is still the same."""

import os
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, Self

from amr_cli.support.files import checksum_while, real_path, relative_path

SAMPLE_BYTES = 1 << 16

State = Literal["present", "gone", "replaced", "grown"]
"""At the last `amr index`, the file was there; was not; held other audio; or held more audio."""


class Stamp(NamedTuple):
    """While this stays the same, so do a file's contents."""

    size: int
    mtime_ns: int
    ctime_ns: int
    sample: int | None
    """A CRC of its start, middle and end. A recorder with no clock gives all files one time."""

    @classmethod
    def of(cls, path: Path) -> Self:
        with path.open("rb") as file:
            status, sample = os.fstat(file.fileno()), 0
            last = max(status.st_size - SAMPLE_BYTES, 0)
            for offset in (0, last // 2, last):
                file.seek(offset)
                sample = zlib.crc32(file.read(SAMPLE_BYTES), sample)
        return cls(status.st_size, status.st_mtime_ns, status.st_ctime_ns, sample)

    def matches(self, now: "Stamp") -> bool:
        return self[:3] == now[:3] and self.sample in (None, now.sample)


@dataclass
class Place:
    """A file that held a recording when it was last looked at."""

    absolute: str
    relative: str
    """The same path from the index's folder, in case the two are moved together."""
    stamp: Stamp
    sha256: str
    state: State = "present"
    turn: int = 0
    """How many other files the index had seen at this path before."""

    @classmethod
    def of(cls, path: Path, home: Path, stamp: Stamp, sha256: str, turn: int = 0) -> Self:
        real = real_path(path)
        return cls(str(real), relative_path(real, home), stamp, sha256, turn=turn)

    @property
    def may_hold_it(self) -> bool:
        """False once other audio has been seen at this path. A file that has gone may come back."""
        return self.state in ("present", "gone")

    def paths(self, home: Path) -> list[str]:
        """Where it is if it moved with the index, and where it is if it did not."""
        beside = os.path.normpath(os.path.join(home, self.relative))
        return [beside] if beside == self.absolute else [beside, self.absolute]

    def locate(self, home: Path) -> Path:
        return Path(self._likeliest_path(home))

    def looks_changed(self, home: Path) -> bool:
        """A quick check, which a search makes of every file. A missing one has not changed."""
        path, stamp = self._likeliest_path(home), self.stamp
        try:
            status = os.stat(path)
            if (status.st_size, status.st_mtime_ns) != stamp[:2]:
                return True
            # Moving a file changes its ctime, and so does an edit whose mtime was put back.
            suspect = status.st_ctime_ns != stamp.ctime_ns and stamp.sample is not None
            return suspect and Stamp.of(Path(path)).sample != stamp.sample
        except OSError:
            return False

    def is_unchanged(self, path: Path) -> bool:
        """A sure check, which may read the whole file."""
        now = Stamp.of(path)
        return now == self.stamp or checksum_while(path, now) == self.sha256

    def _likeliest_path(self, home: Path) -> str:
        """Of `paths`, the one that has the right size; else any that exists; else the last."""
        if len(paths := self.paths(home)) == 1:
            return paths[0]
        existing = [path for path in paths if os.path.isfile(path)]
        alike = [path for path in existing if os.path.getsize(path) == self.stamp.size]
        return (alike or existing or [self.absolute])[0]
