"""Encoded streams on disk, one file each.

An entry is a CRC-32 of all that follows it, a line of JSON, and the stream's values in float16,
or a packed transcript. It appears by a rename, so parallel writers and killed ones need no lock.
An entry that fails its CRC, or has another format, is a miss.
"""

import json
import logging
import os
import time
import zlib
from contextlib import suppress
from dataclasses import asdict, replace
from functools import reduce
from pathlib import Path

import numpy as np

from amr_cli.encoders.recording import Recording, Stream
from amr_cli.encoders.transcript import WORDS, Transcript
from amr_cli.support.errors import AmrError
from amr_cli.support.files import PARTIAL_SUFFIX, atomic, cache_folder
from amr_cli.support.timeline import Breaks, Timeline

log = logging.getLogger(__name__)

FORMAT_VERSION = 4
SUFFIX = ".frames"
DEFAULT_LIMIT_GB = 20
ABANDONED_AFTER_SECONDS = 3600
CRC_BYTES = 4


class FeatureCache:
    def __init__(self, folder: Path, limit_bytes: float = float("inf")) -> None:
        self.folder = folder
        self.limit_bytes = limit_bytes
        self.refused = 0
        """Entries that this process could not store."""
        self.evicted = 0
        """Entries that it removed to make room."""
        self._room = 0.0

    @classmethod
    def for_searches(cls) -> "FeatureCache":
        limit = os.environ.get("AMR_CACHE_GB") or str(DEFAULT_LIMIT_GB)
        if not limit.replace(".", "", 1).isdecimal():
            raise AmrError(f"AMR_CACHE_GB is {limit!r}; give a number of gigabytes, as in 2.5")
        return cls(cache_folder() / "features", float(limit) * 1e9)

    def get(self, key: str) -> Recording | None:
        """A recording of one stream, with no name."""
        path = self.folder / f"{key}{SUFFIX}"
        try:
            # Read, not mapped: a map holds a file descriptor, and the CRC reads it all anyway.
            data = path.read_bytes()
        except OSError:
            return None
        if data[:CRC_BYTES] != zlib.crc32(memoryview(data)[CRC_BYTES:]).to_bytes(CRC_BYTES):
            return None
        values_at = data.find(b"\n", CRC_BYTES) + 1
        header = json.loads(data[CRC_BYTES:values_at])
        if header["format_version"] != FORMAT_VERSION:
            return None
        with suppress(OSError):
            os.utime(path)  # Eviction goes by last use.
        timeline = Timeline(**header["timeline"])
        breaks = Breaks.from_lists(*header.get("breaks", ()))
        recording = Recording("", {}, timeline, tuple(header["warnings"]), breaks)
        if header["stream"] == WORDS:
            return replace(recording, words=Transcript.unpack(data[values_at:]))
        values = np.frombuffer(data, "<f2", offset=values_at).reshape(header["shape"])
        stream = Stream(values, timeline.frame_rate, timeline.first)
        return recording.with_streams({header["stream"]: stream})

    def put(self, key: str, recording: Recording) -> None:
        if recording.words:
            name, values = WORDS, np.frombuffer(recording.words.pack(), np.uint8)
        else:
            ((name, stream),) = recording.streams.items()
            values = np.ascontiguousarray(stream.values, "<f2")
        fields = {
            "format_version": FORMAT_VERSION,
            "stream": name,
            "shape": values.shape,
            "timeline": asdict(recording.timeline),
            "warnings": recording.warnings,
        } | ({"breaks": recording.breaks} if any(recording.breaks) else {})
        line = json.dumps(fields).encode()
        line += b" " * (-(CRC_BYTES + len(line) + 1) % 64) + b"\n"  # Aligns the values.
        parts = [memoryview(line), values.data]
        size = CRC_BYTES + sum(part.nbytes for part in parts)
        if size > self.limit_bytes:
            return self._give_up("a recording is larger than AMR_CACHE_GB")
        try:
            self._make_room(size)
            with atomic(self.folder / f"{key}{SUFFIX}") as scratch, scratch.open("wb") as file:
                crc = reduce(lambda so_far, part: zlib.crc32(part, so_far), parts, 0)
                file.writelines([crc.to_bytes(CRC_BYTES), *parts])
        except OSError as error:
            self._give_up(f"{self.folder}: {error.strerror}")

    def _make_room(self, size: int) -> None:
        # Listing the folder for every entry would be quadratic in a large collection. A share
        # of the limit is written between listings, which is all that one process can overshoot.
        if size > self._room:
            entries = sorted(self._entries(), reverse=True)
            used = sum(length for _, length, _ in entries)
            while used + size > self.limit_bytes:
                _, length, oldest = entries.pop()
                oldest.unlink(missing_ok=True)
                used -= length
                self.evicted += 1
            self._room = min(self.limit_bytes - used, self.limit_bytes / 50)
        self._room -= size

    def _entries(self) -> list[tuple[float, int, Path]]:
        """Last use, size and path of each entry. Also deletes abandoned partial files."""
        entries = []
        for path in self.folder.glob("*"):
            with suppress(FileNotFoundError):
                status = path.stat()
                age = time.time() - status.st_mtime
                if path.suffix == SUFFIX:
                    entries.append((status.st_mtime, status.st_size, path))
                elif path.suffix == PARTIAL_SUFFIX and age > ABANDONED_AFTER_SECONDS:
                    path.unlink()
        return entries

    def _give_up(self, reason: str) -> None:
        self.refused += 1
        log.warning("not caching: %s", reason)
