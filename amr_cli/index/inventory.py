"""Deciding which recording each file holds. A recording is its audio and its start time."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Literal

from amr_cli.audio.reading import AudioFile
from amr_cli.audio.start_time import may_be_same_time, start_time
from amr_cli.index.folder import IndexFolder
from amr_cli.index.likeness import begins_with, is_copy, may_be_copies, opening_rms
from amr_cli.index.places import Place, Stamp
from amr_cli.index.recordings import IndexedFile, from_here
from amr_cli.index.schema import Entry
from amr_cli.support.errors import counted
from amr_cli.support.files import checksum, real_path, relative_path

log = logging.getLogger(__name__)

Change = Literal["new", "changed", "moved", "copied", "unchanged"]


class Inventory:
    """An index's recordings, for the one process that writes to it."""

    def __init__(self, folder: IndexFolder) -> None:
        self._folder, self._catalogue, self._home = folder, folder.catalogue, folder.home
        self._track = self._catalogue.settings.track
        self.entries = dict.fromkeys(self._catalogue.entries())
        self._by_path: dict[str, dict[Entry, None]] = defaultdict(dict)
        self._by_sha256: dict[str, dict[Entry, None]] = defaultdict(dict)
        self._by_length: dict[float | None, dict[Entry, None]] = defaultdict(dict)
        self._by_time: dict[datetime | None, dict[Entry, None]] = defaultdict(dict)
        self._opening_rms = cache(lambda entry: opening_rms(self._file(entry)))
        self._left: dict[Entry, None] = {}
        """Those that a file has stopped holding."""
        for entry in self.entries:
            self._register(entry)

    def begin(self, files: Sequence[Path]) -> None:
        """Notes the files that are to come, so that a search can tell if the run was cut short."""
        new = [path for path in map(real_path, files) if str(path) not in self._by_path]
        pending = {*self._catalogue.settings.pending, *map(self._key, new)}
        with self._catalogue.transaction():
            self._save_pending(pending)
            # What a file held before it grew is deleted only now, when no search is reading it.
            for entry in [entry for entry in self.entries if entry.start_of and entry.is_replaced]:
                self._forget(entry)

    def identify(self, path: Path, stamp: Stamp) -> tuple[Entry, Change]:
        """The recording that a file holds, as far as its bytes tell; else a new, empty one."""
        real = real_path(path)
        seen = list(self._places_at(real))
        began = start_time(path, self._catalogue.settings.clock_format)
        for entry, place in seen:
            if place.state == "present" and place.stamp.matches(stamp):
                self._see(entry, place, real, stamp)
                self._correct_time(entry, began)
                return entry, "unchanged" if entry.complete else "new"
        sha256 = checksum(path)
        known = self._with_bytes(real, sha256, stamp, began)
        with self._catalogue.transaction():
            for entry, place in seen:
                if (entry, place.sha256) != (known, sha256) and place.state != "grown":
                    self._vacate(entry, place)
        turn = max((place.turn + 1 for _, place in seen), default=0)
        place = Place.of(real, self._home, stamp, sha256, turn)
        change: Change = "changed" if any(entry.complete for entry, _ in seen) else "new"
        if known is None:
            with AudioFile(path, track=self._track) as audio:
                known = Entry([place], began, audio.sample_rate)
        elif earlier := [p for entry, p in seen if (entry, p.sha256) == (known, sha256)]:
            was_there = earlier[0].state != "replaced"
            self._see(known, earlier[0], real, stamp)
            change = "unchanged" if was_there and known.complete else change
        else:
            if known.complete:
                change = "copied" if self._is_there(known) else "moved"
            known.places.append(place)
            known.began = began or known.began
            with self._catalogue.transaction():
                self._save(known)
        self._register(known)
        return known, change

    def complete(self, entry: Entry) -> Change | None:
        """Once all of a recording is stored, its audio may turn out to be known. Says so if it is.

        Call it in the transaction that stores the last part.
        """
        entry.complete, file = True, self._file(entry)
        opening = self._opening_rms
        for other in self._of_same_time(entry, self._by_length[_length(entry)]):
            if may_be_copies(opening(other), opening(entry)) and is_copy(self._file(other), file):
                return self._merge(entry, into=other)
        # A file that grows keeps its path; a copy made meanwhile keeps its start time.
        related = {other: None for path in self._paths(entry) for other in self._by_path[path]}
        related |= self._by_time[entry.began] if entry.began else {}
        for other in filter(self._is_searched, self._of_same_time(entry, related)):
            shorter, longer = sorted([other, entry], key=lambda one: one.seconds or 0)
            if not entry.start_of and begins_with(self._file(longer), self._file(shorter)):
                shorter.start_of, longer.began = longer.id, longer.began or shorter.began
                self._save(other)
        self._save(entry)
        self._register(entry)
        return None

    def finish(self, files: Sequence[Path]) -> None:
        done = {self._key(real_path(path)) for path in files}
        pending = set(self._catalogue.settings.pending) - done
        with self._catalogue.transaction():
            self._save_pending(key for key in pending if os.path.exists(self._home / key))
            for entry in self.entries:
                for place in entry.present:
                    if not os.path.exists(place.locate(self._home)):
                        place.state = "gone"
                        self._save(entry)
                        self._left[entry] = None

    def report_lost(self) -> None:
        """Names each recording that has lost its last file in this run."""
        for entry in self._left:
            if entry in self.entries and self._is_searched(entry) and not entry.present:
                what = "its file now holds other audio" if entry.is_replaced else "has gone"
                log.warning(
                    "%s: %s, but it is still searched; --prune forgets it",
                    self._file(entry).name,
                    what,
                )

    def prune(self, named: Sequence[Path]) -> None:
        """Forgets the recordings that no file holds, and lists them.

        A folder that has lost every recording may only be offline. Its recordings are kept, unless
        it is itself one of the `named` folders, or none is named.
        """
        lost = [entry for entry in self.entries if not self._is_there(entry)]
        places = (place for entry in self.entries for place in entry.places if place.may_hold_it)
        paths = filter(os.path.exists, (place.locate(self._home) for place in places))
        held = {folder for path in paths for folder in path.parents}
        given = {path.resolve() for path in named} - held

        def offline_folders(entry: Entry) -> set[Path]:
            gone = (place.locate(self._home) for place in entry.places if place.state == "gone")
            return {
                p.parent
                for p in gone
                if named and p.parent not in held and given.isdisjoint(p.parents)
            }

        forgotten = [entry for entry in lost if not offline_folders(entry)]
        names = [self._file(entry).name for entry in forgotten if not entry.start_of]
        with self._catalogue.transaction():
            for entry in forgotten:
                self._forget(entry)
        for name in names:
            log.info("forgot %s", name)
        for folder, count in Counter(f for entry in lost for f in offline_folders(entry)).items():
            log.info(
                "kept %s of %s, which may only be offline; "
                "give that folder itself, or no AUDIO, to forget them",
                *(counted(count, "recording"), from_here(folder)),
            )

    def holds_recordings(self) -> bool:
        """Other than amr's own clips."""
        return not all(self._file(entry).is_clip for entry in self.searched())

    def searched(self) -> list[Entry]:
        return list(filter(self._is_searched, self.entries))

    def _with_bytes(
        self, path: Path, sha256: str, stamp: Stamp, began: datetime | None
    ) -> Entry | None:
        """A recording that has been seen with these very bytes, and is not from another time."""
        matches = [
            (entry, place)
            for entry in self._by_sha256[sha256]
            for place in entry.places
            if entry in self.entries and place.sha256 == sha256 and place.state != "grown"
        ]
        matches.sort(
            key=lambda match: (str(path) not in match[1].paths(self._home), match[0].began != began)
        )
        for entry, _ in matches:
            if may_be_same_time(entry.began, began):
                return entry
        # Renaming a file keeps its modification time, and is how a wrong start time is corrected.
        for entry, place in matches:
            if place.stamp.mtime_ns == stamp.mtime_ns and not self._is_there(entry):
                return entry
        return None

    def _of_same_time(self, entry: Entry, others: Iterable[Entry]) -> Iterator[Entry]:
        """The other complete recordings that may have begun when it did."""
        for other in others:
            is_held = other is not entry and other.complete and other in self.entries
            if is_held and may_be_same_time(other.began, entry.began):
                yield other

    def _merge(self, entry: Entry, into: Entry) -> Change:
        rewritten = self._paths(into) & self._paths(entry)
        change: Change = "copied" if self._is_there(into) else "moved"
        for stream in set(entry.streams) - set(into.streams):
            self._catalogue.move_stream(stream, entry, into)
        into.places += entry.places
        into.began = into.began or entry.began
        self._delete(entry)
        self._save(into)
        self._register(into)
        return "unchanged" if rewritten else change

    def _see(self, entry: Entry, place: Place, path: Path, stamp: Stamp) -> None:
        """A place's path changes only when its file is seen, never while its disk is offline."""
        seen = Place.of(path, self._home, stamp, place.sha256, place.turn)
        if seen != place:
            entry.places[entry.places.index(place)] = seen
            with self._catalogue.transaction():
                self._save(entry)

    def _correct_time(self, entry: Entry, began: datetime | None) -> None:
        """Another --clock-format, or a later amr, may read a file's time otherwise."""
        if began and began != entry.began and (began.tzinfo or len(entry.present) == 1):
            entry.began = began
            self._register(entry)
            with self._catalogue.transaction():
                self._save(entry)

    def _vacate(self, entry: Entry, place: Place) -> None:
        if place.state == "replaced":
            return
        place.state = "replaced"
        self._left[entry] = None
        if entry.is_replaced and not entry.complete:
            self._delete(entry)  # It can never be finished.
        else:
            self._save(entry)

    def _forget(self, entry: Entry) -> None:
        """A longer version inherits its paths, by which marks know it."""
        self._delete(entry)
        for other in self.entries:
            if other.id == entry.start_of:
                other.places += [replace(place, state="grown") for place in entry.places]
                self._register(other)
            elif other.start_of == entry.id:
                other.start_of = entry.start_of
            else:
                continue
            self._save(other)

    def _delete(self, entry: Entry) -> None:
        self._catalogue.delete(entry)
        self.entries.pop(entry, None)

    def _save(self, entry: Entry) -> None:
        if entry.id:  # A new recording is first stored along with its first part.
            self._catalogue.save(entry)

    def _save_pending(self, keys: Iterable[str]) -> None:
        settings = self._catalogue.settings
        if (pending := sorted(keys)) != list(settings.pending):
            self._catalogue.save_settings(replace(settings, pending=pending))

    def _register(self, entry: Entry) -> None:
        self.entries[entry] = self._by_time[entry.began][entry] = None
        self._by_length[_length(entry)][entry] = None
        for place in entry.places:
            self._by_sha256[place.sha256][entry] = None
        for path in self._paths(entry):
            self._by_path[path][entry] = None

    def _places_at(self, path: Path) -> Iterator[tuple[Entry, Place]]:
        for entry in self._by_path.get(str(path), ()):
            for place in entry.places if entry in self.entries else ():
                if place.locate(self._home) == path:
                    yield entry, place

    def _paths(self, entry: Entry) -> set[str]:
        return {path for place in entry.places for path in place.paths(self._home)}

    def _is_there(self, entry: Entry) -> bool:
        places = (place for place in entry.places if place.may_hold_it)
        return any(os.path.exists(place.locate(self._home)) for place in places)

    def _is_searched(self, entry: Entry) -> bool:
        return entry.complete and not entry.start_of

    def _file(self, entry: Entry) -> IndexedFile:
        return IndexedFile(self._folder, entry)

    def _key(self, path: Path) -> str:
        return relative_path(path, self._home)


def _length(entry: Entry) -> float | None:
    return entry.seconds and round(entry.seconds, 2)
