"""What an index holds at one moment, and which of its recordings a path or a mark means."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

from amr_cli.index.folder import IndexFolder
from amr_cli.index.places import Place
from amr_cli.index.recordings import IndexedFile, changed_since_indexing, from_here
from amr_cli.search.marks import Mark, changed_since_marked, recording_id
from amr_cli.search.wall_clock import WallClock
from amr_cli.support.files import real_path

MOST_NAMED = 10


class Contents:
    def __init__(
        self, folder: IndexFolder, streams: Mapping[str, int], clock: WallClock | None
    ) -> None:
        """`streams` are the further ones that a recording must have, with their frame rates."""
        self._home, self.clock = folder.home, clock or WallClock()
        pending, entries = folder.catalogue.settings.pending, folder.catalogue.entries()
        self._complete = {
            e.id: IndexedFile(folder, e, streams, clock) for e in entries if e.complete
        }
        files = [file for file in self._complete.values() if not file.entry.start_of]
        recordings = [file for file in files if not file.is_clip] or files
        self.clips, files = len(files) - len(recordings), recordings
        self.files = {f.entry.id: f for f in files if streams.keys() <= set(f.entry.streams)}
        """By id: each recording once. amr's own clips count only if there is nothing else."""
        reached = {place.relative for entry in entries for place in entry.places}
        not_begun, half_done = len(set(pending) - reached), len(entries) - len(self._complete)
        lacking_streams = len(files) - len(self.files)
        self.unfinished = not_begun + half_done + lacking_streams
        """How many files `amr index` was given, and has not finished."""

    def stale_warnings(self) -> Iterator[str]:
        """Of every file, with or without a hit: its new audio may hold one."""
        places = (place for file in self._complete.values() for place in file.entry.places)
        stale = [
            place.locate(self._home)
            for place in places
            if place.may_hold_it and place.looks_changed(self._home)
        ]
        for path in stale[:MOST_NAMED]:
            yield f"{from_here(path)}: may have changed since it was indexed; run `amr index` again"
        if len(stale) > MOST_NAMED:
            yield f"{len(stale) - MOST_NAMED} more files may have changed"

    def named(self, path: Path) -> IndexedFile | None:
        """The recording that is at a path or was last there, or that a search names so."""
        real = real_path(path)
        seen = self._by_path.get(str(real), [])
        held = [(file, place) for file, place in seen if place.may_hold_it]
        if not os.path.isfile(real):
            replaced = (file for file in self.files.values() if file.entry.is_replaced)
            by_name = (file for file in replaced if real_path(Path(file.name)) == real)
            return held[-1][0] if held else next(by_name, None)
        for file, place in held:
            if place.is_unchanged(real):
                return file
        if any(place.locate(self._home) == real for _, place in held):
            raise changed_since_indexing(real)
        return None

    def marked(self, mark: Mark) -> IndexedFile | None:
        """The recording that a mark was made on, wherever it is now. None if it is not here.

        A mark that names no recording is of the first that was seen at its path.
        """
        seen = self._by_path.get(str(mark.path), [])
        if not mark.recording:
            found = [file for file, place in seen if place.turn == 0]
        else:
            found = [file for file, place in seen if recording_id(place.sha256) == mark.recording]
            # An identical file that is not here is another recording, unless it has been renamed.
            if not found and (seen or not os.path.exists(mark.path)):
                found = self._by_id.get(mark.recording, [])
        if found:
            return self._longest(found[-1])
        if seen:
            raise changed_since_marked(from_here(mark.path), seen[-1][1].sha256)
        return None

    def _longest(self, file: IndexedFile) -> IndexedFile:
        longer = self._complete.get(file.entry.start_of or 0)
        return self._longest(longer) if longer else file

    @cached_property
    def _by_path(self) -> dict[str, list[tuple[IndexedFile, Place]]]:
        found = defaultdict(list)
        for file in self._complete.values():
            for place in file.entry.places:
                for path in place.paths(self._home):
                    found[path].append((file, place))
        return found

    @cached_property
    def _by_id(self) -> dict[str, list[IndexedFile]]:
        found = defaultdict(list)
        for file in self._complete.values():
            for place in file.entry.places:
                found[recording_id(place.sha256)].append(file)
        return found
