"""What the page asks for: the next hits, ranked by the marks so far."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Literal

from amr_cli.index.index import Index
from amr_cli.index.shortlist import search_likely
from amr_cli.moments.moment import Moment, best
from amr_cli.query.query import Query, check_queries
from amr_cli.search.examples import Excerpt, Request, of_mark
from amr_cli.search.marks import Mark, read_marks, write_marks
from amr_cli.search.results import Results
from amr_cli.support.errors import AmrError
from amr_cli.support.files import real_path

log = logging.getLogger(__name__)

Order = Literal["best", "unsure"]

SHOWN = 8
STRETCHES = 80
LEAST_CONFIDENCE = 0.01
UNSURE_LOG_ODDS = -1.0
SAME_HIT_OVERLAP = 0.3


class Session:
    """The marks are read afresh each time, since a spreadsheet may have changed them."""

    def __init__(self, index: Index, marks: Path, examples: Request | None) -> None:
        self.index, self.marks_file, self.examples = index, marks, examples
        self.files = index.files()
        self.ids = {file.name: number for number, file in self.files.items()}
        self._names = {real_path(Path(name)): name for name in self.ids}
        self._excerpt = lru_cache(maxsize=2000)(self._excerpt_of)
        if not marks.exists():
            write_marks(marks, [])  # If it cannot be written, that is best known at once.

    def marks(self, text: str) -> list[Mark]:
        return [mark for mark in self._all_marks() if mark.answers(text)]

    def mark(self, text: str, file: int, start: float, end: float, right: bool) -> None:
        path = real_path(Path(self.files[file].name))
        mark = Mark(path, round(start, 3), round(end, 3), right, " ".join(text.split()))
        write_marks(self.marks_file, [*self._all_marks(), mark])

    def undo(self, text: str) -> Moment | None:
        """Takes back the query's last mark. Returns its span, if that is in these recordings."""
        marks = self._all_marks()
        own = [place for place, mark in enumerate(marks) if mark.answers(text)]
        if not own:
            return None
        undone = marks.pop(own[-1])
        write_marks(self.marks_file, marks)
        return next(self._moments([undone], text), None)

    def query(self, text: str) -> Query | None:
        """None if there is nothing to search for yet."""
        excerpts = [excerpt for mark in self.marks(text) if (excerpt := self._excerpt(mark))]
        if self.examples and text == (self.examples.text or ""):
            excerpts += self.examples.excerpts
        if not (text or any(excerpt.right for excerpt in excerpts)):
            return None
        check_queries([text] if text else [])
        name = text or (self.examples.name if self.examples else "like the marks")
        return self.index.model.fitted(Request(name, text or None, excerpts))

    def hits(self, text: str, query: Query, order: Order) -> list[Moment]:
        """The next few that have no mark."""
        marks, model = self.marks(text), self.index.model
        job = model.plan(query, top_k=1000, min_confidence=LEAST_CONFIDENCE)
        marked = [(self.ids[m.file], m.start, m.end) for m in self._moments(marks, text)]
        results = search_likely(
            replace(job, near_misses=False),
            self.index.folder.catalogue,
            self.files,
            stretches=STRETCHES,
            aim=UNSURE_LOG_ODDS if order == "unsure" else None,
            passed_over=marked,
        )
        hits = self._unmarked(results.moments, marks)
        nearest = 0.5 if order == "unsure" else 1.0
        return sorted(hits, key=lambda hit: abs(hit.confidence - nearest))[:SHOWN]

    def export(self, text: str, with_unmarked: bool) -> Results:
        """What was marked right, and perhaps every confident moment that has no mark."""
        marks, query = self.marks(text), self.query(text)
        if query is None:
            raise AmrError("there is nothing to export yet; search for a sound")
        moments = list(self._moments([mark for mark in marks if mark.right], query.name))
        if with_unmarked:
            moments += self._unmarked(self.index.search(query, top_k=None), marks)
        files = {m.file: self.files[self.ids[m.file]].searched for m in moments}
        _, channel, track = self.index.folder.catalogue.settings
        return Results([query.name], files, best(moments, None), channel=channel, track=track)

    def _all_marks(self) -> list[Mark]:
        return read_marks(self.marks_file) if self.marks_file.exists() else []

    def _excerpt_of(self, mark: Mark) -> Excerpt | None:
        try:
            return of_mark(mark, self.index.encode)
        except AmrError as error:
            log.warning("a mark is left out: %s", error)
            return None

    def _moments(self, marks: Iterable[Mark], query: str) -> Iterator[Moment]:
        for mark in marks:
            if name := self._names.get(mark.path):
                yield Moment(name, query, 0, mark.start, mark.end, 1.0, 1.0)

    def _unmarked(self, hits: Iterable[Moment], marks: Sequence[Mark]) -> list[Moment]:
        marked = defaultdict(list)
        for moment in self._moments(marks, ""):
            marked[moment.file].append(moment)
        return [
            hit
            for hit in hits
            if sum(max(min(m.end, hit.end) - max(m.start, hit.start), 0) for m in marked[hit.file])
            < SAME_HIT_OVERLAP * (hit.end - hit.start)
        ]
