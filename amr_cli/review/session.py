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
from amr_cli.search.detector import Excerpt
from amr_cli.search.examples import Request
from amr_cli.search.find import find_moments
from amr_cli.search.marks import Mark, mark_id, query_key, recording_id
from amr_cli.search.moment import Moment, apart, best
from amr_cli.search.results import Results
from amr_cli.support.errors import AmrError, BadAudio
from amr_cli.support.timeline import Span

log = logging.getLogger(__name__)

Order = Literal["best", "unsure"]

SHOWN = 8
STRETCHES = 80
LEAST_CONFIDENCE = 0.01
UNSURE_LOG_ODDS = -1.0
MOST_NOTES = 3
HEARD_SHARE = 0.3
"""A hit is not offered if it shares this much of its length, or of a mark's, with that mark."""
NO_WORDS = "these recordings have no words; start the review with --said, or index with --speech"


class Marked(NamedTuple):
    """One query's marks, as they now stand."""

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
        self.files, self.slow = contents.files, index.model.slow or 1
        self.whole = lru_cache(maxsize=1)(lambda file: file.span(0, None))
        self.ids = {file.name: number for number, file in self.files.items()}
        self._contents, self._source = (
            contents,
            IndexCollection(index, contents).example_source(index.model.example_source()),
        )
        self._excerpt = lru_cache(maxsize=2000)(self._excerpt_of)
        # Marks do not change a query for words, so it is searched for once.
        self._all_moments = lru_cache(maxsize=1)(self._search)
        self._transcript = lru_cache(maxsize=16)(index.folder.catalogue.transcript)

    def marks(self, text: str | None) -> Marked:
        """With no `text`, those of every query."""
        sheet, marked = self.marks_file.read(), Marked([], [], [])
        problems, query = dict.fromkeys(sheet.problems), self._marked_as(text or "")
        is_the_first = not any(mark.query for mark in sheet.rows)
        for mark in sheet.marks:
            is_adopted = is_the_first and mark.id in sheet.unassigned
            if text is not None and not (mark.answers(query) or is_adopted):
                continue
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
        if query and any(not m.query and m not in marked.everywhere for m in sheet.marks):
            marked.notes.append(
                "marks with a blank query are left out, since they may be of another search; "
                f'to use them here, make their query "{query}"'
            )
        marked.notes.extend(list(problems)[:MOST_NOTES])
        return marked

    def id_of(self, text: str, file: IndexedFile, span: Span) -> str:
        """Of a mark on a hit that has none yet. It is the same in every tab."""
        return mark_id(file.place.sha256, file.path.name, span, query_key(self._marked_as(text)))

    def mark(
        self, text: str, file: IndexedFile, span: Span, right: bool | None, own_id: str
    ) -> None:
        start, end = (round(seconds, 3) for seconds in span)
        recording, query = recording_id(file.place.sha256), self._marked_as(text)
        self.marks_file.add(Mark(file.path, start, end, right, query, recording, own_id))

    def can_undo(self, text: str) -> bool:
        return self.marks_file.can_undo(self._marked_as(text))

    def undo(self, text: str) -> tuple[IndexedFile, Mark] | None:
        """Takes back this review's last change for a query, and returns the mark as it now is."""
        mark = self.marks_file.undo(self._marked_as(text))
        return (file, mark) if mark and (file := self._file_of(mark)) else None

    def detector(self, text: str) -> bytes:
        if (request := self._request(text, self.marks(text))) is None:
            raise AmrError("there is nothing to save yet; search for a sound")
        return self.index.model.detector(request, self._source, None).packed()

    def query(self, text: str, marked: Marked) -> Query | None:
        """None if there is nothing to search for yet."""
        request = self._request(text, marked)
        return request and self.index.model.fitted(request)

    def hits_in(self, file: IndexedFile, query: Query, marked: Marked) -> list[Moment]:
        """Every confident one of a recording that has no mark."""
        if query.has_words:
            found = [hit for hit in self._all_moments(query) if hit.file == file.name]
        else:
            found = find_moments(self.whole(file), query, self.index.model.settings([query], None))
        return _unmarked([hit for hit in found if file.wants(hit.start, hit.end)], marked.here)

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
            found = list(apart(sorted(found, key=lambda moment: -moment.score)))
        hits = _unmarked(found, marked.here)
        nearest = 0.5 if order == "unsure" else 1.0
        return sorted(hits, key=lambda hit: abs(hit.confidence - nearest))[:SHOWN]

    def export(self, text: str, with_unmarked: bool) -> Results:
        """What was marked right, and perhaps every confident moment that has no mark."""
        marked = self.marks(text)
        query = self.query(text, marked)
        if query is None:
            raise AmrError("there is nothing to export yet; search for a sound")
        moments = [as_moment(file, mark, query.name) for file, mark in marked.here if mark.right]
        if with_unmarked:
            moments += _unmarked(self._all_moments(query), marked.here)
        if query.has_words:
            moments = list(map(self.with_text, moments))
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

    def _request(self, text: str, marked: Marked) -> Request | None:
        excerpts = list(filter(None, map(self._excerpt, marked.everywhere)))
        is_opening = text == (self.opening.text or "")
        excerpts = [*self.opening.excerpts * is_opening, *excerpts]
        if not (text or any(excerpt.right for excerpt in excerpts)):
            return None
        check_queries([text] if text else [])
        name = text or ("like the marks" if self.opening.text else self.opening.name)
        saved = self.opening.saved if is_opening else None
        return Request(name, text or None, excerpts, slow=self.slow, saved=saved)

    def _search(self, query: Query) -> list[Moment]:
        if query.has_words and not any(file.entry.words for file in self.files.values()):
            raise AmrError(NO_WORDS)
        found = self.index.search(query, top_k=None, clock=self._contents.clock)
        return [hit for hit in found if hit.file in self.ids]

    def with_text(self, moment: Moment) -> Moment:
        from amr_cli.search.spoken import words_around

        entry = self.files[self.ids[moment.file]].entry
        if moment.text is not None or not entry.words:
            return moment
        text = words_around(self._transcript(entry), moment.start, moment.end, moment.query)
        return replace(moment, text=text)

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


def as_moment(file: IndexedFile, mark: Mark, query: str) -> Moment:
    return Moment(file.name, query, 0, mark.start, mark.end, 1.0, 1.0, heard_as=query)


def _unmarked(hits: Iterable[Moment], marks: Sequence[tuple[IndexedFile, Mark]]) -> list[Moment]:
    spans = defaultdict(list)
    for file, mark in marks:
        spans[file.name].append(mark.span)
    return [
        hit
        for hit in hits
        if not any(_overlap(span, (hit.start, hit.end)) for span in spans[hit.file])
    ]


def _overlap(one: Span, other: Span) -> bool:
    shared = min(one[1], other[1]) - max(one[0], other[0])
    return shared >= HEARD_SHARE * min(one[1] - one[0], other[1] - other[0])
