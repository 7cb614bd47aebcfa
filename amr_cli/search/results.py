"""A finished search, with all that its outputs need."""

import logging
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path, PurePath
from typing import NamedTuple

from amr_cli.audio.pipes import Source
from amr_cli.search.moment import Moment
from amr_cli.support.arrays import Floats
from amr_cli.support.errors import BadAudio
from amr_cli.support.timeline import Timeline

log = logging.getLogger(__name__)

# Controls, line and paragraph separators, and bytes of a file name that are not UTF-8.
UNPRINTABLE = frozenset({"Cc", "Cs", "Zl", "Zp"})


class Indexed(NamedTuple):
    sample_rate: int
    seconds: float
    warnings: list[str]
    audio: Callable[[], Path]
    """Finds a file that still holds it, or raises BadAudio."""


@dataclass(frozen=True)
class SearchedFile:
    name: str
    path: Source
    timeline: Timeline
    began: datetime | None = None
    indexed: Indexed | None = None
    """What an index stores about it, which needs no audio."""

    def audio(self) -> Source:
        """Where its audio can be read again."""
        return self.indexed.audio() if self.indexed else self.path


@dataclass
class Results:
    queries: list[str]
    files: dict[str, SearchedFile] = field(default_factory=dict)
    moments: list[Moment] = field(default_factory=list)
    """Query by query, best first."""
    curves: dict[tuple[str, str], Floats] = field(default_factory=dict)
    """By file and query: the chance of the sound at even steps along the file's timeline."""
    exhaustive: bool = True
    """False if only the likeliest stretches were scored, so that there may be more moments."""
    clocked: bool = False
    """Whether to show each moment's wall-clock time."""
    failures: int = 0
    unfinished: int = 0
    """Files that were left out because an index has not finished them."""
    channel: int | None = None
    track: int | None = None
    _without_audio: set[str] = field(default_factory=set)

    def of(self, query: str, file: str | None = None) -> list[Moment]:
        return [m for m in self.moments if m.query == query and file in (None, m.file)]

    def time_of(self, moment: Moment) -> datetime | None:
        began = self.files[moment.file].began
        return began and began + timedelta(seconds=moment.start)

    def shown_time(self, moment: Moment) -> str:
        time = self.time_of(moment)
        return time.isoformat(" ", "seconds") if time else "no time"

    def files_with_hits(self, query: str | None = None) -> list[SearchedFile]:
        """In the order of their best hits."""
        moments = self.moments if query is None else self.of(query)
        return [self.files[name] for name in dict.fromkeys(moment.file for moment in moments)]

    def with_audio(self, files: Iterable[SearchedFile]) -> Iterator[tuple[SearchedFile, Source]]:
        """Those whose audio can be read again. Each of the others is logged once, as a failure."""
        for file in files:
            try:
                if file.name not in self._without_audio:
                    yield file, file.audio()
            except BadAudio as error:
                log.error("%s", error)
                self._without_audio.add(file.name)
                self.failures += 1

    def short_name(self, file: str) -> PurePath:
        """Its last name, with as many folders as tell it from the other searched files."""
        path = PurePath(file)
        rivals = [other.parts for other in self._by_last_name[path.name] if other != path]
        depth = 1
        while any(parts[-depth:] == path.parts[-depth:] for parts in rivals):
            depth += 1
        return PurePath(*path.parts[-depth:])

    @cached_property
    def _by_last_name(self) -> dict[str, list[PurePath]]:
        paths = defaultdict(list)
        for path in map(PurePath, self.files):
            paths[path.name].append(path)
        return paths


def one_line(text: str) -> str:
    """With line breaks and control characters replaced by spaces."""
    return "".join(" " if unicodedata.category(c) in UNPRINTABLE else c for c in text)
