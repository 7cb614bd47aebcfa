"""Following a pipe, a file that grows and is rotated, or a folder of a recorder's segments."""

import logging
import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple, Self

from amr_cli.audio.clip_tags import has_clip_name
from amr_cli.audio.discovery import EXTENSIONS
from amr_cli.audio.opening import open_file
from amr_cli.audio.pipes import Pipe, is_pipe
from amr_cli.support.errors import BadAudio

log = logging.getLogger(__name__)

SECONDS_BETWEEN_LOOKS = 0.2
SETTLED_SECONDS = 1
FILE_IDLE_SECONDS = 60
HEADER_BYTES, OPENING_BYTES = 4096, 1 << 16
RECENT_SECONDS = 60
"""Segments that are older when the listening starts are history, and are left to `amr search`."""


def follow(path: Path, idle: float | None, scratch: Path) -> Iterator[Pipe]:
    """The pieces to read, in turn. A file or folder has ended after `idle` seconds of no change."""
    if is_pipe(path):
        # The reader may be inside FFmpeg when the program ends, so nothing of its is closed.
        return iter([Pipe(path, scratch / "copy", False, ExitStack())])
    if not (path.is_dir() or path.is_file()):
        raise BadAudio(f"{path}: {'is not a file' if path.exists() else 'no such file'}")
    if path.is_dir():  # A camera that records only on motion may write nothing for days.
        return _segments(path, math.inf if idle is None else idle, scratch / "copy")
    return _rotations(path, FILE_IDLE_SECONDS if idle is None else idle, scratch / "copy")


class _GrowingFile(Pipe):
    def __init__(self, path: Path, copy: Path, idle: float, has_next: Callable[[], bool]) -> None:
        copy.unlink(missing_ok=True)
        self.resources = ExitStack()
        super().__init__(path, copy, False, self.resources)
        self._idle, self._has_next, self.timed_out = idle, has_next, False
        self.was_emptied = False

    def wait_for_its_end(self) -> None:
        self._keeps_copy = False
        with self.resources, suppress(FileNotFoundError):
            while self._draw(1 << 16):
                pass

    def _draw(self, size: int) -> bytes:
        while not (chunk := super()._draw(size)):
            status = os.fstat(self._stream.fileno())
            if status.st_size < self._stream.tell():
                self.was_emptied = True
                return b""
            if self._is_replaced(status) or self._has_next():
                return super()._draw(size)  # Its last bytes may have come since the read.
            unchanged_for = time.time() - status.st_mtime
            # An MP4 is read only as a whole, and it opens once its recorder has finished it.
            if self._keeps_copy and unchanged_for >= SETTLED_SECONDS and _opens(self.path):
                break
            if unchanged_for >= self._idle:
                self.timed_out = True
                break
            time.sleep(SECONDS_BETWEEN_LOOKS)
        return chunk

    def _is_replaced(self, status: os.stat_result) -> bool:
        with suppress(FileNotFoundError):
            return not os.path.samestat(status, self.path.stat())
        return False


def _opens(path: Path) -> bool:
    with open_file(path, warn=lambda _: None) as container:
        return container is not None


def _rotations(path: Path, idle: float, copy: Path) -> Iterator[Pipe]:
    while True:
        yield (file := _GrowingFile(path, copy, idle, lambda: False))
        file.wait_for_its_end()
        if file.timed_out or not path.is_file():
            return log.info("%s: has not grown for %g s, so this is its end", path, idle)
        log.info("%s: has been replaced, so the new file is followed", path)


class _Heard(NamedTuple):
    """A segment as it was left. A recorder may use its name again."""

    changed: float
    opening: int

    @classmethod
    def of(cls, path: Path) -> Self:
        with suppress(FileNotFoundError), path.open("rb") as file:
            opening = hash(file.read(OPENING_BYTES)[HEADER_BYTES:])
            return cls(os.fstat(file.fileno()).st_mtime, opening)
        return cls(0, 0)

    def still_is(self, path: Path, changed: float) -> bool:
        """Its header may have been finished just after its audio was read."""
        is_soon = abs(changed - self.changed) < SETTLED_SECONDS
        return changed == self.changed or (is_soon and self.of(path).opening == self.opening)


def _segments(folder: Path, idle: float, copy: Path) -> Iterator[Pipe]:
    history = time.time() - RECENT_SECONDS
    heard = {path: _Heard(at, 0) for at, path in _recordings(folder)[:-1] if at < history}

    def waiting(but: Path | None = None) -> list[Path]:
        found = (own for own in _recordings(folder) if own[1] != but)
        return [
            path for at, path in found if not (path in heard and heard[path].still_is(path, at))
        ]

    last_change = time.time()
    while (paths := waiting()) or time.time() - last_change < idle:
        if not paths:
            time.sleep(SECONDS_BETWEEN_LOOKS)
            continue
        yield (file := _GrowingFile(paths[0], copy, idle, lambda: bool(waiting(but=paths[0]))))
        file.wait_for_its_end()
        if not file.was_emptied:
            heard[paths[0]] = _Heard.of(paths[0])
        last_change = time.time() - (idle if file.timed_out else 0)
    log.info("%s: has had no new audio for %g s, so this is its end", folder, idle)


def _recordings(folder: Path) -> list[tuple[float, Path]]:
    """When each was last written, the oldest first."""
    found = []
    for path in folder.rglob("[!.]*"):
        with suppress(FileNotFoundError):
            is_a_recording = path.suffix.lower() in EXTENSIONS and not has_clip_name(path.name)
            if is_a_recording and path.is_file():
                found.append((path.stat().st_mtime, path))
    return sorted(found)
