"""Searching many recordings for many queries, holding one recording at a time."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from amr_cli.encoders.recording import Recording
from amr_cli.query.query import Query
from amr_cli.search.display import Display, Gatherer
from amr_cli.search.find import Found, SearchSettings, find
from amr_cli.search.moment import Moment, best
from amr_cli.search.results import Results, SearchedFile
from amr_cli.search.wall_clock import WallClock

if TYPE_CHECKING:
    from amr_cli.search.examples import ExampleSource


@dataclass(eq=False)
class Collection(ABC):
    """Recordings for one search: files, or an index. It notes what it reads, as `Results` do."""

    count: int
    """How many recordings there are."""
    clock: WallClock
    channel: int | None
    track: int | None
    files: dict[str, SearchedFile] = field(default_factory=dict)
    timeless: list[str] = field(default_factory=list)
    failures: int = 0
    unfinished: int = 0
    exhaustive: bool = True

    @abstractmethod
    def recordings(self, queries: Sequence[Query] = ()) -> Iterator[Recording]:
        """With the streams that the queries need. With no queries, those that sounds need."""

    @abstractmethod
    def example_source(self, plain: "ExampleSource") -> "ExampleSource":
        """From the model's own, one that hears examples as these recordings are heard."""

    def search(self, asked: Sequence[Query], settings: SearchSettings, display: Display) -> Results:
        queries = list(filter(settings.searches_for, asked))
        moments: dict[str, list[Moment]] = {query.name: [] for query in queries}
        gatherer = Gatherer(display, settings)
        for found in self._find(queries, settings) if queries else ():
            moments[found.query.name] += found.moments
            gatherer.add(found, self.files, confident=len(moments[found.query.name]))
        return replace(
            self.results(moments, (m for own in moments.values() for m in own), settings),
            curves=gatherer.curves,
            unsure={name: gatherer.unsure(name, own) for name, own in moments.items()},
            refused=[query.name for query in asked if not query.answerable],
            slow=asked[0].slow,
            with_text=any(query.has_words for query in asked),
        )

    def results(
        self, queries: Iterable[str], moments: Iterable[Moment], settings: SearchSettings
    ) -> Results:
        """With the best of each query's moments."""
        queries, by_query = list(queries), defaultdict(list)
        for moment in moments:
            by_query[moment.query].append(moment)
        # Scores are the decoder's own within a file; only confidence compares across files.
        for own in by_query.values() if self.count > 1 or self.clock.filters else ():
            own.sort(key=lambda moment: -moment.confidence)
        for own in by_query.values():
            kept = settings.lengths.of_moments(own)
            own[:] = (replace(m, time=self.files[m.file].time_at(m.start)) for m in kept)
        return Results(
            queries,
            self.files,
            [moment for query in queries for moment in best(by_query[query], settings.top_k)],
            left_out={q: len(by_query[q]) - len(by_query[q][: settings.top_k]) for q in queries},
            min_confidence=settings.min_confidence,
            exhaustive=self.exhaustive,
            filters=self.clock.filters,
            clock_format=self.clock.format,
            timeless=self.timeless,
            unread=self.failures,
            unfinished=self.unfinished,
            channel=self.channel,
            track=self.track,
        )

    def _find(self, queries: Sequence[Query], settings: SearchSettings) -> Iterator[Found]:
        for recording in self.recordings(queries):
            yield from (find(recording, query, settings) for query in queries)

    def _wanted_parts(
        self, file: SearchedFile, read: Callable[[float, float], Recording]
    ) -> Iterator[Recording]:
        """Lists a file in `files`, unless none of its times are wanted."""
        if file.parts is None or file.parts:
            self.files[file.name] = file
        elif file.began is None:
            self.timeless.append(file.name)
        whole = [(file.timeline.start, file.timeline.end)]
        return (read(*part) for part in (whole if file.parts is None else file.parts))
