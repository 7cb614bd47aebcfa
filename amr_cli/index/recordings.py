"""An indexed recording, read back without its audio."""

import math
import os
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path

from amr_cli.audio.clip_tags import has_clip_name
from amr_cli.audio.start_time import named_time, start_time
from amr_cli.encoders.extraction import Selection
from amr_cli.encoders.recording import EMBEDDINGS, SPECTRUM, Recording, Stream
from amr_cli.index.folder import IndexFolder
from amr_cli.index.packing import BLOCK_SECONDS, unpack_blocks, unpack_values
from amr_cli.index.places import Place
from amr_cli.index.schema import Entry
from amr_cli.search.marks import recording_id
from amr_cli.search.results import Indexed, SearchedFile
from amr_cli.search.wall_clock import WallClock
from amr_cli.support.errors import BadAudio
from amr_cli.support.timeline import Timeline, clock


@dataclass(eq=False)
class IndexedFile:
    folder: IndexFolder
    entry: Entry
    streams: Mapping[str, int] = field(default_factory=dict)
    """The frame rate of each further stream to read, by its name."""
    clock: WallClock | None = None
    """Without one, it has the time that was stored."""

    @cached_property
    def place(self) -> Place:
        """The first of its files that is there; else the one that it was last seen in."""
        places = [place for place in self.entry.places if place.may_hold_it]
        if len(places) > 1 and (found := next(self._files(), None)):
            return found[0]
        return (self.entry.present or places or self.entry.places)[-1]

    @cached_property
    def path(self) -> Path:
        return self.place.locate(self.folder.home)

    @cached_property
    def name(self) -> str:
        """Its path, from the working folder if it lies under that. No two recordings share one."""
        name = from_here(self.path)
        if self.entry.is_replaced:
            return f"{name} (replaced, {recording_id(self.place.sha256)})"
        return name

    @property
    def is_clip(self) -> bool:
        return all(has_clip_name(place.absolute) for place in self.entry.places)

    @property
    def timeline(self) -> Timeline:
        return Timeline(self.folder.frame_rate, self.entry.seconds or 0)

    @property
    def blocks(self) -> int:
        return math.ceil((self.entry.seconds or 0) / BLOCK_SECONDS)

    @cached_property
    def searched(self) -> SearchedFile:
        entry = self.entry
        indexed = Indexed(entry.sample_rate, self.timeline.end, entry.warnings, self.audio)
        began = self._began(self.clock.format) if self.clock else entry.began
        file = SearchedFile(self.name, Path(self.name), self.timeline, began, indexed, entry.breaks)
        return self.clock.applied(file) if self.clock else file

    def wants(self, start: float, end: float) -> bool:
        """Whether any of a span is among the times that are searched."""
        if not (self.clock and self.clock.filters):
            return True
        return any(first < end and start < last for first, last in self.searched.parts or ())

    def _began(self, pattern: str | None) -> datetime | None:
        """Read afresh, so that a time is corrected with no need to index again."""
        pattern = pattern or self.folder.catalogue.settings.clock_format
        if os.path.isfile(self.path) and not self.place.looks_changed(self.folder.home):
            return start_time(self.path, pattern) or self.entry.began
        return named_time(self.path, pattern, self.entry.began)

    def audio(self) -> Path:
        """A file that is sure to hold this recording."""
        files = list(self._files())
        for place, path in files:
            if place.is_unchanged(path):
                return path
        if files:
            raise changed_since_indexing(files[0][1])
        if self.entry.is_replaced:
            raise BadAudio(f"{self.name}: its file now holds another recording; index a copy of it")
        raise BadAudio(f"{self.name}: the audio is offline; connect its disk, or index it again")

    def span(self, start: float, end: float | None) -> Recording:
        """In seconds, with its context."""
        if start >= self.timeline.end:
            raise BadAudio(f"{self.name}: has no audio from {clock(start)} on")
        wider = Selection(start, end).widened()
        last = int(wider.end) // BLOCK_SECONDS if wider.end else self.blocks
        return self.read(int(wider.start) // BLOCK_SECONDS, last).within(start, end)

    def read(self, first: int, end: int) -> Recording:
        """The blocks from `first` up to `end`."""
        catalogue, network = self.folder.catalogue, self.folder.manifest.network
        rate, start = self.folder.frame_rate, first * BLOCK_SECONDS
        timeline = self.timeline.crop(start * rate, (end - first) * BLOCK_SECONDS * rate)
        rows = partial(catalogue.blocks, self.entry, first=first, end=end)
        try:
            widths = network.alignment_width, network.width
            unpacked = unpack_blocks(rows(EMBEDDINGS), timeline.length, widths)
            streams = {
                name: Stream(values, rate, start * rate) for name, values in unpacked.items()
            }
            further = {SPECTRUM: rate, **self.streams}
            for name in further.keys() & self.entry.streams:
                own_rate = further[name]
                streams[name] = Stream(unpack_values(rows(name)), own_rate, start * own_rate)
        except (ValueError, TypeError, zlib.error) as error:
            raise catalogue.damaged() from error
        return Recording(self.name, streams, timeline)

    def _files(self) -> Iterator[tuple[Place, Path]]:
        """The files that exist, of those that are not known to hold something else."""
        for place in self.entry.places:
            path = place.locate(self.folder.home)
            if place.may_hold_it and os.path.isfile(path):
                yield place, path


def from_here(path: Path) -> str:
    here = Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)


def changed_since_indexing(path: Path) -> BadAudio:
    return BadAudio(f"{from_here(path)}: has changed since it was indexed; run `amr index` again")
