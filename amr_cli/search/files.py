"""Files, pipes and arrays as a collection to search."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from hashlib import blake2b
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from amr_cli.audio.inputs import AudioInput, as_files
from amr_cli.audio.pipes import Source
from amr_cli.audio.start_time import start_time
from amr_cli.encoders.extraction import Extractor, Selection
from amr_cli.encoders.recording import Recording
from amr_cli.query.query import Query
from amr_cli.search.collection import Collection
from amr_cli.search.results import SearchedFile
from amr_cli.search.wall_clock import WallClock
from amr_cli.support.errors import AmrError
from amr_cli.support.files import identity
from amr_cli.support.timeline import Timeline

if TYPE_CHECKING:
    from amr_cli.search.examples import ExampleSource

log = logging.getLogger(__name__)


class Files(Collection):
    def __init__(
        self,
        extractor: Callable[[Sequence[Query]], Extractor],
        sources: Mapping[str, Source],
        selection: Selection,
        *,
        encoded: Sequence[Recording] = (),
        clock: WallClock | None = None,
        each_once: bool = False,
    ) -> None:
        """`sources` are by name. Without a `clock`, their times are not read.

        With `each_once`, a copy of an earlier file is skipped.
        """
        self._extractor, self._selection, self._encoded = extractor, selection, encoded
        self._sources, self._each_once = sources, each_once
        names = [*sources, *(recording.name for recording in encoded)] if clock else []
        count = len(sources) + len(encoded)
        super().__init__(count, clock or WallClock(), selection.channel, selection.track)
        self._times = {name: start_time(Path(name), self.clock.format) for name in names}
        self.unread: set[str] = set()
        """After a search, the names of those that failed."""

    def recordings(self, queries: Sequence[Query] = ()) -> Iterator[Recording]:
        sources = {name: file for name, file in self._sources.items() if self._may_be_wanted(name)}
        self.unread = set(sources)
        read = (
            self._extractor(queries).recordings(sources, self._selection, "searching")
            if sources
            else ()
        )
        for recording in chain(self._encoded, self._without_copies(read)):
            name = recording.name
            source, began = self._sources.get(name, Path(name)), self._times.get(name)
            file = SearchedFile(name, source, recording.timeline, began, None, recording.breaks)
            yield from self._wanted_parts(self.clock.applied(file), recording.within)
        self.failures += len(self.unread)

    def example_source(self, plain: "ExampleSource") -> "ExampleSource":
        def heard(path: Path) -> Selection:
            # --channel and --track apply only to searched files; another may not have them.
            searched = identity(path) in (identity(Path(name)) for name in self._sources)
            return self._selection if searched else Selection()

        if not self._encoded:
            return replace(plain, heard=heard)
        rate = plain.extractor(1).encoders[0].framing.frame_rate
        slow, remedy = self._encoded[0].timeline.frame_rate / rate, "encode with Model(slow={})"
        return replace(plain, heard=heard, slow=round(slow), remedy=remedy)

    def _may_be_wanted(self, name: str) -> bool:
        """Before it is encoded, by the length in its header if that can be trusted."""
        if not self.clock.filters:
            return True
        from amr_cli.audio.length import longest_seconds

        timeline = Timeline(1, longest_seconds(self._sources[name]))
        file = self.clock.applied(SearchedFile(name, Path(name), timeline, self._times[name]))
        self.timeless += [name] * (file.began is None and os.path.exists(name))
        return bool(file.parts) or not os.path.exists(name)

    def _without_copies(self, recordings: Iterable[Recording]) -> Iterator[Recording]:
        first_names: dict[object, str] = {}
        for recording in recordings:
            name = recording.name
            self.unread.discard(name)
            key = (_contents(recording), self._times[name]) if self._each_once else name
            if (first := first_names.setdefault(key, name)) == name:
                yield recording
            else:
                log.info("%s: is the same recording as %s, so it counts once", name, first)


def read_span(
    extractor: Extractor, audio: AudioInput, selection: Selection, sample_rate: int | None = None
) -> Recording:
    """A part of one file, pipe, file object or array."""
    if isinstance(audio, str | os.PathLike) and os.path.isdir(audio):
        raise AmrError(f"{audio}: a folder is many recordings; give it to search instead")
    with as_files([audio], sample_rate) as files:
        ((name, file),) = files.items()
        return extractor.recording(file, selection, name=name)


def _contents(recording: Recording) -> bytes:
    contents = blake2b()
    for stream in recording.streams:
        contents.update(np.ascontiguousarray(recording[stream]).data)
    return contents.digest()
