"""Searching many recordings for many queries, holding one recording at a time."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from amr_cli.encoders.recording import Recording
from amr_cli.query.query import Query
from amr_cli.search.evidence import Evidence
from amr_cli.search.examples import ExampleSource
from amr_cli.search.find import SearchSettings, find_moments
from amr_cli.search.moment import Moment, best
from amr_cli.search.results import Results, SearchedFile

Observer = Callable[[Recording, Query, Evidence, Sequence[Moment]], None]
"""Shown what each query for sounds gave on each recording. It has no say in the ranking."""


class Collection(ABC):
    """Recordings to search: files, or an index."""

    results: Results
    """Each recording is added to its `files` when it has been read."""

    count: int
    """How many recordings there are."""

    @abstractmethod
    def recordings(self, queries: Sequence[Query] = ()) -> Iterator[Recording]:
        """With the streams that the queries need. With no queries, those that sounds need."""

    @abstractmethod
    def example_source(self) -> ExampleSource: ...

    def search(
        self, queries: Sequence[Query], settings: SearchSettings, observers: Sequence[Observer] = ()
    ) -> list[Moment]:
        """Unranked: each recording's moments in turn."""
        moments = []
        self.results.with_text = any(query.has_words for query in queries)
        for recording in self.recordings(queries):
            for query in queries:
                if query.has_words:
                    moments += find_moments(recording, query, settings)
                    continue
                evidence = settings.evidence(recording, query)
                found = find_moments(recording, query, settings, evidence)
                for observe in observers:
                    observe(recording, query, evidence, found)
                moments += found
        return moments

    def _wanted_parts(
        self, file: SearchedFile, read: Callable[[float, float], Recording]
    ) -> Iterator[Recording]:
        """Lists a file in `results`, unless none of its times are wanted."""
        if file.parts is None or file.parts:
            self.results.files[file.name] = file
        elif file.began is None:
            self.results.timeless.append(file.name)
        whole = [(file.timeline.start, file.timeline.end)]
        return (read(*part) for part in (whole if file.parts is None else file.parts))

    def rank(self, moments: Iterable[Moment], queries: Iterable[str], top_k: int | None) -> Results:
        """`results`, with the best of each query's moments."""
        results, by_query = self.results, defaultdict(list)
        results.queries = list(queries)
        for moment in moments:
            time = results.files[moment.file].time_at(moment.start)
            by_query[moment.query].append(replace(moment, time=time))
        for query in results.queries:
            # Scores are the decoder's own within a file; only confidence compares across files.
            if self.count > 1 or results.filters:
                by_query[query].sort(key=lambda moment: -moment.confidence)
            results.moments += best(by_query[query], top_k)
            results.truncated |= top_k is not None and len(by_query[query]) > top_k
        return results
