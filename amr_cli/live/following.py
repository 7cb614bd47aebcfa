"""Following a pipe, a file that grows and is rotated, or a folder of a recorder's segments."""

import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from amr_cli.audio.discovery import EXTENSIONS
from amr_cli.audio.opening import open_file
from amr_cli.audio.pipes import Pipe, is_pipe
from amr_cli.support.errors import BadAudio

log = logging.getLogger(__name__)

SECONDS_BETWEEN_LOOKS = 0.2
SETTLED_SECONDS = 1
RECENT_SECONDS = 60
"""Segments that are older when the listening starts are history, and are left to `amr search`."""


def follow(path: Path, idle: float, scratch: Path) -> Iterator[Pipe]:
    """The pieces to read, in turn. A file or folder has ended after `idle` seconds of no change."""
    if is_pipe(path):
        # The reader may be inside FFmpeg when the program ends, so nothing of its is closed.
        return iter([Pipe(path, scratch / "copy", False, ExitStack())])
    if not (path.is_dir() or path.is_file()):
        raise BadAudio(f"{path}: {'is not a file' if path.exists() else 'no such file'}")
    return (_segments if path.is_dir() else _rotations)(path, idle, scratch / "copy")


class _GrowingFile(Pipe):
    def __init__(self, path: Path, copy: Path, idle: float, has_next: Callable[[], bool]) -> None:
        copy.unlink(missing_ok=True)
        self.resources = ExitStack()
        super().__init__(path, copy, False, self.resources)
        self._idle, self._has_next, self.timed_out = idle, has_next, False

    def wait_for_its_end(self) -> None:
        self._keeps_copy = False
        with self.resources, suppress(FileNotFoundError):
            while self._draw(1 << 16):
                pass

    def _draw(self, size: int) -> bytes:
        while not (chunk := super()._draw(size)):
            status = os.fstat(self._stream.fileno())
            if status.st_size < self._stream.tell():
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


def _segments(folder: Path, idle: float, copy: Path) -> Iterator[Pipe]:
    found = _recordings(folder)
    heard = {path for changed, path in found[:-1] if changed < time.time() - RECENT_SECONDS}

    def waiting() -> list[Path]:
        return [path for _, path in _recordings(folder) if path not in heard]

    last_change = time.time()
    while (paths := waiting()) or time.time() - last_change < idle:
        if not paths:
            time.sleep(SECONDS_BETWEEN_LOOKS)
            continue
        heard.add(paths[0])
        yield (file := _GrowingFile(paths[0], copy, idle, lambda: bool(waiting())))
        file.wait_for_its_end()
        last_change = time.time() - idle * file.timed_out
    log.info("%s: has had no new audio for %g s, so this is its end", folder, idle)


def _recordings(folder: Path) -> list[tuple[float, Path]]:
    """When each was last written, the oldest first."""
    found = []
    for path in folder.rglob("[!.]*"):
        with suppress(FileNotFoundError):
            if path.suffix.lower() in EXTENSIONS and path.is_file():
                found.append((path.stat().st_mtime, path))
    return sorted(found)
