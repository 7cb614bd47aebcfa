"""Bringing an index up to date. Only this process writes, a part at a time."""

import logging
import math
import os
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from dataclasses import dataclass, field, replace
from pathlib import Path

from amr_cli.audio.length import expected_seconds, require_within_limit
from amr_cli.encoders.extraction import CHANGED
from amr_cli.encoders.recording import EMBEDDINGS
from amr_cli.encoders.transcript import GIVEN_WORDS, WORDS, SpeechOptions, Transcript
from amr_cli.index.folder import IndexFolder
from amr_cli.index.inventory import Inventory
from amr_cli.index.packing import PART_BLOCKS, PART_SECONDS
from amr_cli.index.parts import Encoding, encode_part, transcriber
from amr_cli.index.places import Stamp
from amr_cli.index.schema import Entry, Part
from amr_cli.index.workers import Workers, lost_cluster
from amr_cli.model.manifest import MANIFEST
from amr_cli.model.runtime import Engine
from amr_cli.search.api import Model
from amr_cli.speech.given import GivenTranscripts
from amr_cli.support.errors import AmrError, BadAudio, warn_about
from amr_cli.support.files import digest, fingerprint, real_path
from amr_cli.support.progress import Advance, progress

log = logging.getLogger(__name__)

SECONDS_BETWEEN_LOOKS = 2


@dataclass
class Changes:
    counts: Counter[str] = field(default_factory=Counter)
    """Of files that are new, changed, moved, copied, tagged, transcribed or unchanged."""
    failed: list[str] = field(default_factory=list)


@dataclass
class _Job:
    """A recording that is being encoded."""

    path: Path
    stamp: Stamp
    entry: Entry
    change: str
    streams: tuple[str, ...]
    """Those that it lacks."""
    stored: set[int]
    planned: int
    """How many parts it is thought to have. Only decoding gives the true number."""
    over: bool = False


class Builder:
    def __init__(
        self,
        folder: IndexFolder,
        device: str,
        engine: Engine,
        tagger: str | None,
        speech: SpeechOptions | None,
        transcript: str | None,
    ) -> None:
        """A `tagger` is added to those that the index has already. The last two add words."""
        self._given = GivenTranscripts(transcript) if transcript else None
        self._model = Model(folder.model, device=device, engine=engine, cache=False)
        self._transcripts: dict[Entry, Transcript] = {}
        self._catalogue, self.inventory = folder.catalogue, Inventory(folder)
        settings = folder.catalogue.settings
        if tagger and settings.slow > 1:
            raise AmrError("a tagger cannot hear slowed audio; leave it out, or make another index")
        if tagger:
            stream = self._model.load_tagger(tagger).stream
            source = os.path.abspath(tagger) if os.path.exists(tagger) else tagger
            others = {name: own for name, own in settings.taggers.items() if own != source}
            settings = replace(settings, taggers=others | {stream: source})
        if speech:
            settings = replace(settings, speech=_chosen(speech, SpeechOptions(*settings.speech)))
        heard = settings.channel, settings.track, tuple(settings.taggers.items())
        state = fingerprint(folder.model / MANIFEST)
        speech = SpeechOptions(*settings.speech) if settings.speech else None
        self._encoding = Encoding(
            folder.model, state, device, engine, *heard, speech, settings.slow
        )
        self._further = list(settings.taggers)
        if speech:
            self._further.append(transcriber(speech).stream)
        if settings != self._catalogue.settings:
            if speech and list(speech) != list(self._catalogue.settings.speech):
                transcriber(speech).load()  # So that a mistyped option is not kept.
            with self._catalogue.transaction():
                self._catalogue.save_settings(settings)
        self._jobs: dict[Entry, _Job] = {}
        self._changes = Changes()

    def update(self, files: Sequence[Path], workers: Workers) -> Changes:
        self.inventory.begin(files)
        with progress("indexing", len(files)) as advance:
            self._encode(files, workers, advance)
        self._store_words()
        self.inventory.finish(files)
        return self._changes

    def _store_words(self) -> None:
        """The transcripts that were given, and the vectors of any that have none yet."""
        catalogue, entries = self._catalogue, self.inventory.searched()
        for entry in filter(self._transcripts.__contains__, entries):
            words = self._transcripts[entry]
            if entry.words != (name := GIVEN_WORDS + digest(words.pack().hex())):
                with catalogue.transaction():
                    catalogue.save_words(entry, name, words)
                self._changes.counts["with a new transcript"] += 1
        done = catalogue.with_sentences()
        entries = [entry for entry in entries if entry.words and entry.id not in done]
        with progress("reading the words", len(entries), bool(entries)) as advance:
            for entry in entries:
                table = self._model.topics.sentences(catalogue.transcript(entry)).as_table()
                with catalogue.transaction():
                    catalogue.save_sentences(entry, table)
                advance(1)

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
                what = self._encoding, real_path(job.path), job.stamp, job.streams, number
                running[workers.submit(encode_part, *what)] = task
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
        if not os.path.exists(path):
            raise BadAudio(f"{path}: no such file")
        stamp = Stamp.of(path)
        entry, change = self.inventory.identify(path, stamp)
        # A copy of a file that is being encoded needs no job of its own.
        is_copy = entry in self._jobs and not self._jobs[entry].over
        streams = [EMBEDDINGS] * (not entry.complete)
        if self._given and (self._given.path_for(str(path)) or not self._encoding.speech):
            try:
                self._transcripts[entry] = self._given(str(path))
            except BadAudio as error:  # Its sounds are still indexed.
                self._fail(path, error)
        # A person's own transcript is never replaced by a recogniser's.
        is_given = entry in self._transcripts or (entry.words or "").startswith(GIVEN_WORDS)
        further = [name for name in self._further if not (is_given and name.startswith(WORDS))]
        streams += [name for name in further if name not in entry.streams]
        if not streams or is_copy:
            self._changes.counts["copied" if is_copy else change] += 1
            return None
        seconds = entry.seconds or expected_seconds(path, 0, None) or 0
        require_within_limit(str(path), seconds)
        blocks = set.intersection(*(self._catalogue.stored_blocks(entry, name) for name in streams))
        stored = {block // PART_BLOCKS for block in blocks}
        at_least = 1 if entry.seconds else max(stored, default=-1) + 2
        planned = max(math.ceil(seconds / PART_SECONDS), at_least)
        self._jobs[entry] = _Job(path, stamp, entry, change, tuple(streams), stored, planned)
        return self._jobs[entry]

    def _receive(self, job: _Job, number: int, future: Future[Part | None]) -> None:
        try:
            part = future.result()
            if Stamp.of(job.path) != job.stamp:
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
        end = job.entry.seconds or part.end
        job.over = bool(end and job.stored >= set(range(math.ceil(end / PART_SECONDS))))
        with self._catalogue.transaction():
            self._catalogue.save_part(job.entry, part)
            if job.over and part.streams:
                self._catalogue.finish_streams(job.entry, part.streams)
            if job.over and job.entry.complete:
                spoken = job.entry.words in part.streams
                self._changes.counts["transcribed" if spoken else "tagged"] += 1
            elif job.over:
                self._changes.counts[self.inventory.complete(job.entry) or job.change] += 1
        for warning in part.warnings:
            warn_about(job.path, warning)

    def _fail(self, path: Path, error: Exception) -> None:
        log.error("%s", error if isinstance(error, BadAudio) else f"{path}: {error}")
        self._changes.failed.append(str(path))


def _chosen(given: SpeechOptions, stored: SpeechOptions) -> list[str | None]:
    """An option that is not given stays as it was."""
    model = given.model and os.path.isdir(given.model) and os.path.abspath(given.model)
    return [model or given.model or stored.model, given.language or stored.language]
