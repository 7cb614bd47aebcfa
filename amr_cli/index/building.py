"""Bringing an index up to date. Only this process writes, a part at a time."""

import logging
import math
import os
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from dataclasses import dataclass, field
from pathlib import Path

from amr_cli.audio.length import expected_seconds, require_within_limit
from amr_cli.audio.reading import AudioFile
from amr_cli.audio.start_time import start_time
from amr_cli.engines.runtime import Engine
from amr_cli.features.extraction import CHANGED
from amr_cli.index.catalogue import Entry, Part
from amr_cli.index.folder import IndexFolder, stamp
from amr_cli.index.parts import PART_BLOCKS, PART_SECONDS, Encoding, encode_part
from amr_cli.index.workers import Workers, lost_cluster
from amr_cli.store.manifest import MANIFEST
from amr_cli.support.errors import BadAudio
from amr_cli.support.files import checksum, real_path
from amr_cli.support.progress import Advance, progress

log = logging.getLogger(__name__)

SECONDS_BETWEEN_LOOKS = 2


@dataclass
class Changes:
    counts: Counter[str] = field(default_factory=Counter)
    """Of files that are new, changed, moved, unchanged or gone."""
    failed: list[str] = field(default_factory=list)


@dataclass
class _Job:
    """A recording that is being encoded."""

    path: Path
    entry: Entry
    change: str
    stored: set[int]
    planned: int
    """How many parts it is thought to have. Only decoding gives the true number."""
    over: bool = False


class Builder:
    def __init__(self, folder: IndexFolder, device: str, engine: Engine) -> None:
        self._folder, self._catalogue = folder, folder.catalogue
        _, channel, track = folder.catalogue.settings
        model_stamp = stamp(folder.model / MANIFEST)
        self._encoding = Encoding(folder.model, model_stamp, device, engine, channel, track)
        self._by_path: dict[str, list[Entry]] = defaultdict(list)
        self._missing: dict[str, list[Entry]] = defaultdict(list)
        """By their contents, which may turn up under another name."""
        self._changes = Changes()

    def update(self, files: Sequence[Path], workers: Workers) -> Changes:
        self._take_stock()
        with progress("indexing", len(files)) as advance:
            self._encode(files, workers, advance)
        for entry in (entry for entries in self._missing.values() for entry in entries):
            if entry.state == "whole":
                log.warning("%s: has gone, and is still searched", self._folder.locate(entry))
                self._changes.counts["gone"] += 1
                self._catalogue.put(entry._replace(state="gone"))
        return self._changes

    def _take_stock(self) -> None:
        moved = []
        for entry in self._catalogue.entries():
            path = self._folder.locate(entry)
            if not os.path.exists(path):
                self._missing[entry.sha256].append(entry)
                continue
            if (key := self._folder.key(path)) != entry.path:
                moved.append(entry := entry._replace(path=key))
            self._by_path[entry.path].append(entry)
        self._catalogue.begin(self._folder.home, moved)

    def _encode(self, files: Sequence[Path], workers: Workers, advance: Advance) -> None:
        planned, further = self._planned(files, advance), deque[tuple[_Job, int]]()
        running: dict[Future[Part | None], tuple[_Job, int]] = {}
        while True:
            # One more than there are workers, so that none waits while a part is stored.
            room = workers.size() + 1
            while len(running) < room and (
                task := further.popleft() if further else next(planned, None)
            ):
                job, number = task
                what = self._encoding, real_path(job.path), job.entry.sha256, number
                running[workers.executor.submit(encode_part, *what)] = task
            if not running:
                return
            wait(running, SECONDS_BETWEEN_LOOKS, FIRST_COMPLETED)
            for future in [future for future in running if future.done()]:
                job, number = running.pop(future)
                if not job.over:
                    self._receive(job, number, future)
                    advance(1 / job.planned)
                if not job.over and job.entry.seconds is None and job.planned - 1 in job.stored:
                    further.append((job, job.planned))
                    job.planned += 1

    def _planned(self, files: Sequence[Path], advance: Advance) -> Iterator[tuple[_Job, int]]:
        for path in files:
            try:
                job = self._job(path)
            except (BadAudio, OSError) as error:
                self._fail(path, error)
                job = None
            advance(len(job.stored) / job.planned if job else 1)
            for number in range(job.planned if job else 0):
                if job and not job.over and number not in job.stored:
                    yield job, number

    def _job(self, path: Path) -> _Job | None:
        """What is left to do for a file, if anything."""
        if os.path.exists(path) and not path.is_file():
            raise BadAudio(f"{path}: is a pipe or a device, which cannot be indexed")
        key = self._folder.key(path)
        entry, change = self._entry(path, key)
        if entry.searchable:
            self._changes.counts[change] += 1
            return None
        seconds = entry.seconds or expected_seconds(path, 0, None) or 0
        require_within_limit(str(path), seconds)
        stored = {block // PART_BLOCKS for block in self._catalogue.first_blocks(entry.id)}
        at_least = 1 if entry.seconds else max(stored, default=-1) + 2
        return _Job(path, entry, change, stored, max(math.ceil(seconds / PART_SECONDS), at_least))

    def _entry(self, path: Path, key: str) -> tuple[Entry, str]:
        """The entry that has the file's contents, or a new one; and what became of the file."""
        known = self._by_path[key]
        change = "changed" if any(entry.searchable for entry in known) else "new"
        now = stamp(path) if os.path.exists(path) else ""
        for entry in known:
            if entry.stamp == now and entry.state != "gone":
                return entry, "unchanged" if entry.searchable else change
        with AudioFile(path, track=self._encoding.track) as audio:
            began = start_time(path)
            stated = began.isoformat() if began else None
            new = Entry(0, key, now, checksum(path), stated, audio.sample_rate)
        same = next((entry for entry in known if entry.sha256 == new.sha256), None)
        if not (same or self._missing[new.sha256]):
            return new, change
        old = same or self._missing[new.sha256].pop()
        state = "whole" if old.searchable else old.state
        entry = old._replace(path=key, stamp=now, began=new.began, state=state)
        if old.searchable:
            change = "unchanged" if same else "moved"
        return self._catalogue.put(entry), change

    def _receive(self, job: _Job, number: int, future: Future[Part | None]) -> None:
        try:
            part = future.result()
            if stamp(job.path) != job.entry.stamp:
                raise BadAudio(f"{job.path}: {CHANGED}")
            if part is None and number - 1 in job.stored | {-1} and not job.entry.seconds:
                raise BadAudio(f"{job.path}: has no audio where its header says that it has")
        except CancelledError as error:
            raise lost_cluster() from error
        except Exception as error:
            # Dask gives up on a part once it has been on several workers as they died.
            if not isinstance(error, BadAudio | OSError) and type(error).__name__ != "KilledWorker":
                raise
            job.over = True
            return self._fail(job.path, error)
        if part is None:
            return
        job.stored.add(number)
        end = part.end or job.entry.seconds
        job.over = bool(end and job.stored >= set(range(math.ceil(end / PART_SECONDS))))
        job.entry = self._catalogue.store(job.entry, part, job.over)
        self._changes.counts[job.change] += job.over
        for warning in part.warnings:
            log.warning("%s: %s", job.path, warning)

    def _fail(self, path: Path, error: Exception) -> None:
        log.error("%s", error if isinstance(error, BadAudio) else f"{path}: {error}")
        self._changes.failed.append(str(path))
