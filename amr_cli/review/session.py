"""What the page asks for: the next hits, ranked by the marks so far."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Literal, NamedTuple

from amr_cli.index.contents import Contents
from amr_cli.index.index import Index, IndexCollection
from amr_cli.index.recordings import IndexedFile
from amr_cli.index.shortlist import Shortlist
from amr_cli.query.query import Query, check_queries
from amr_cli.review.marks_file import MarksFile, restored_note
from amr_cli.search.examples import Excerpt, Request
from amr_cli.search.marks import Mark, latest, recording_id, same_hit
from amr_cli.search.moment import Moment, best
from amr_cli.search.results import Results
from amr_cli.support.errors import AmrError, BadAudio

log = logging.getLogger(__name__)

Order = Literal["best", "unsure"]

SHOWN = 8
STRETCHES = 80
LEAST_CONFIDENCE = 0.01
UNSURE_LOG_ODDS = -1.0
MOST_NOTES = 3
NO_WORDS = "these recordings have no words; start the review with --said, or index with --speech"


class Marked(NamedTuple):
    """One query's marks, with the last of each hit."""

    everywhere: list[Mark]
    """The ranking learns from them all."""
    here: list[tuple[IndexedFile, Mark]]
    """Those in the recordings that are being reviewed."""
    notes: list[str]


class Session:
    """The marks are read afresh each time, since a spreadsheet may have changed them."""

    def __init__(
        self, index: Index, contents: Contents, marks: MarksFile, opening: Request
    ) -> None:
        """`opening` is the query to begin with, and any examples that go with it."""
        self.index, self.marks_file, self.opening = index, marks, opening
        self.files = contents.files
        self.ids = {file.name: number for number, file in self.files.items()}
        self._contents, self._source = contents, IndexCollection(index, contents).example_source()
        self._excerpt = lru_cache(maxsize=2000)(self._excerpt_of)
        # Marks do not change a query for words, so it is searched for once.
        self._all_moments = lru_cache(maxsize=1)(self._search)
        self._transcript = lru_cache(maxsize=16)(index.folder.catalogue.transcript)

    def marks(self, text: str) -> Marked:
        sheet = self.marks_file.read()
        own = [mark for mark in sheet.marks if mark.answers(self._marked_as(text))]
        marked = Marked([], [], [])
        problems = dict.fromkeys(sheet.problems)
        for mark in latest(own, self._source.recording_of):
            try:
                file = self._contents.marked(mark)
            except BadAudio as error:
                problems[str(error)] = None
                continue
            marked.everywhere.append(mark)
            if file and file.entry.id in self.files:
                marked.here.append((file, mark))
        if restored := self.marks_file.restored:
            marked.notes.append(restored_note(sheet.path, restored))
        if not text and self._marked_as(text) and any(not mark.query for mark in sheet.marks):
            marked.notes.append(
                "marks with a blank query are left out, since they may be of other examples; "
                f'to use them here, make their query "{self._marked_as(text)}"'
            )
        marked.notes.extend(list(problems)[:MOST_NOTES])
        return marked

    def mark(self, text: str, file: IndexedFile, start: float, end: float, right: bool) -> None:
        unnamed = Mark(file.path, round(start, 3), round(end, 3), right, self._marked_as(text))
        named = replace(unnamed, recording=recording_id(file.place.sha256))
        self.marks_file.add(named, needs_recording=self._file_of(unnamed) is not file)

    def last_mark(self, text: str) -> Mark | None:
        """Of those that this review has made for a query."""
        own = reversed(self.marks_file.own_marks)
        return next((mark for mark in own if mark.answers(self._marked_as(text))), None)

    def undo(self, text: str) -> Moment | None:
        """Takes back `last_mark`, and returns its hit."""
        self.marks_file.read()
        if mark := self.last_mark(text):
            self.marks_file.remove(mark)
            return _moment(file, mark, text) if (file := self._file_of(mark)) else None
        return None

    def query(self, text: str, marked: Marked) -> Query | None:
        """None if there is nothing to search for yet."""
        excerpts = list(filter(None, map(self._excerpt, marked.everywhere)))
        if text == (self.opening.text or ""):
            excerpts += self.opening.excerpts
        if not (text or any(excerpt.right for excerpt in excerpts)):
            return None
        check_queries([text] if text else [])
        name = text or ("like the marks" if self.opening.text else self.opening.name)
        return self.index.model.fitted(Request(name, text or None, excerpts))

    def hits(self, query: Query, marked: Marked, order: Order) -> list[Moment]:
        """The next few that have no mark."""
        if query.has_words:
            found = self._all_moments(query)
        else:
            settings = self.index.model.settings([query], min_confidence=LEAST_CONFIDENCE)
            stretches = Shortlist(self.index.folder.catalogue, self.files, settings).search(
                [query],
                STRETCHES,
                aim=UNSURE_LOG_ODDS if order == "unsure" else None,
                last=[(file.entry.id, *mark.span) for file, mark in marked.here],
            )
            found = [moment for _, stretch in stretches for moment in stretch.moments]
            found.sort(key=lambda moment: -moment.score)
        hits = _unmarked(found, marked.here)
        nearest = 0.5 if order == "unsure" else 1.0
        return sorted(hits, key=lambda hit: abs(hit.confidence - nearest))[:SHOWN]

    def export(self, text: str, with_unmarked: bool) -> Results:
        """What was marked right, and perhaps every confident moment that has no mark."""
        marked = self.marks(text)
        query = self.query(text, marked)
        if query is None:
            raise AmrError("there is nothing to export yet; search for a sound")
        moments = [_moment(file, mark, query.name) for file, mark in marked.here if mark.right]
        if with_unmarked:
            moments += _unmarked(self._all_moments(query), marked.here)
        if query.has_words:
            moments = list(map(self._with_text, moments))
        files = {m.file: self.files[self.ids[m.file]].searched for m in moments}
        settings = self.index.folder.catalogue.settings
        return Results(
            [query.name],
            files,
            best(moments, None),
            channel=settings.channel,
            track=settings.track,
            with_text=query.has_words,
        )

    def _search(self, query: Query) -> list[Moment]:
        if query.has_words and not any(file.entry.words for file in self.files.values()):
            raise AmrError(NO_WORDS)
        found = self.index.search(query, top_k=None, clock=self._contents.clock)
        return [hit for hit in found if hit.file in self.ids]

    def _with_text(self, moment: Moment) -> Moment:
        from amr_cli.search.spoken import words_around

        entry = self.files[self.ids[moment.file]].entry
        if moment.text is not None or not entry.words:
            return moment
        return replace(moment, text=words_around(self._transcript(entry), moment.start, moment.end))

    def _marked_as(self, text: str) -> str:
        return " ".join(text.split()) or ("" if self.opening.text else self.opening.marked_as)

    def _file_of(self, mark: Mark) -> IndexedFile | None:
        with suppress(BadAudio):
            return self._contents.marked(mark)
        return None

    def _excerpt_of(self, mark: Mark) -> Excerpt | None:
        try:
            return self._source.excerpt(mark)
        except AmrError as error:
            log.warning("a mark is left out: %s", error)
            return None


def _moment(file: IndexedFile, mark: Mark, query: str) -> Moment:
    return Moment(file.name, query, 0, mark.start, mark.end, 1.0, 1.0, heard_as=query)


def _unmarked(hits: Iterable[Moment], marks: Sequence[tuple[IndexedFile, Mark]]) -> list[Moment]:
    spans = defaultdict(list)
    for file, mark in marks:
        spans[file.name].append(mark.span)
    return [
        hit
        for hit in hits
        if not any(same_hit(span, (hit.start, hit.end)) for span in spans[hit.file])
    ]
