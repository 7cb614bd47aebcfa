"""What the page can ask for. It is answered only about the recordings that are being reviewed."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator
from starlette.background import BackgroundTask
from starlette.responses import FileResponse, JSONResponse, Response

from amr_cli.encoders.recording import LEVELS
from amr_cli.index.recordings import IndexedFile
from amr_cli.output.formats import FileFormat
from amr_cli.output.page import playing_slow
from amr_cli.query.query import MAX_QUERY_CHARACTERS
from amr_cli.review import media
from amr_cli.review.export import download, write_cleaned
from amr_cli.review.session import Marked, Order, Session, as_moment
from amr_cli.search.marks import OWN_CELLS, Mark, mark_id
from amr_cli.search.moment import Moment
from amr_cli.support.arrays import peaks
from amr_cli.support.errors import AmrError
from amr_cli.support.files import digest
from amr_cli.support.timecode import FrameRate
from amr_cli.support.timeline import clock

TIMELINE_STEPS = 8000


class Asked(BaseModel):
    query: str = Field("", max_length=MAX_QUERY_CHARACTERS)
    order: Order = "best"


class OneFile(Asked):
    file: int


class Place(OneFile, allow_inf_nan=False):
    start: float = Field(ge=0)
    end: float

    @model_validator(mode="after")
    def _is_a_span(self) -> Self:
        if self.end - self.start < 0.002:
            raise ValueError("the end must come after the start")
        return self


class Verdict(Place):
    right: bool | None = None
    """Without one, the mark is removed."""
    id: str = Field("", pattern=f"^({OWN_CELLS['id']})?$")


class Export(Asked):
    format: FileFormat
    unmarked: bool = False


class Cleaned(OneFile):
    action: Literal["remove", "mute", "bleep"]
    every_query: bool = False


class Api:
    def __init__(self, session: Session, fps: FrameRate | None = None) -> None:
        self._session, self._fps = session, fps
        settings = session.index.folder.catalogue.settings
        self._heard = settings.channel, settings.track, session.slow

    def start(self, _: Asked) -> Response:
        session, seconds = self._session, sum(f.timeline.end for f in self._session.files.values())
        opening = session.opening
        files = {
            number: {
                "name": as_text(file.name),
                "seconds": file.timeline.end,
                "playingSlow": playing_slow(file.entry.sample_rate, session.slow),
            }
            for number, file in session.files.items()
        }
        return JSONResponse(
            {
                "query": opening.text or "",
                "examples": as_text(opening.name) if opening.marked_as and not opening.text else "",
                "about": f"{len(files)} recordings, {clock(seconds, 0)}; "
                f"marks are saved in {as_text(session.marks_file.path)}",
                "files": files,
                "slow": session.slow,
            }
        )

    def tally(self, asked: Asked) -> Response:
        """The page asks often, to learn of changes from a spreadsheet or another tab."""
        return JSONResponse(self._tally(asked.query, self._session.marks(asked.query)))

    def hits(self, asked: Asked) -> Response:
        session, marked = self._session, self._session.marks(asked.query)
        query = session.query(asked.query, marked)
        hits = session.hits(query, marked, asked.order) if query else []
        tally = self._tally(asked.query, marked, query.notes if query else ())
        cards = [self._hit(asked.query, hit, marked) for hit in hits]
        return JSONResponse(tally | {"hits": cards, "searched": query is not None})

    def timeline(self, asked: OneFile) -> Response:
        session, file, marked = self._session, self._file(asked), self._session.marks(asked.query)
        query, levels = session.query(asked.query, marked), session.whole(file)[LEVELS]
        hits = session.hits_in(file, query, marked) if query else []
        own = (mark for other, mark in marked.here if other is file)
        return JSONResponse(
            {
                "levels": peaks(levels, min(len(levels), TIMELINE_STEPS)).round().tolist(),
                "spans": [self._hit(asked.query, hit, marked) for hit in hits]
                + [self._marked(file, mark, bool(query and query.has_words)) for mark in own],
            }
        )

    def mark(self, verdict: Verdict) -> Response:
        session, file, span = self._session, self._file(verdict), (verdict.start, verdict.end)
        own_id = verdict.id or session.id_of(verdict.query, file, span)
        session.mark(verdict.query, file, span, verdict.right, own_id)
        return JSONResponse(own_id)

    def undo(self, asked: Asked) -> Response:
        undone = self._session.undo(asked.query)
        return JSONResponse(undone and self._marked(*undone, with_text=True))

    def export(self, asked: Export) -> Response:
        results = self._session.export(asked.query, asked.unmarked)
        if not results.moments:
            raise AmrError("there is nothing to export yet; mark a hit right")
        results = replace(results, fps=self._fps)
        name, contents = download(results, asked.format, len(self._session.files) > 1)
        return Response(contents, headers=_saved_as(name))

    def detector(self, asked: Asked) -> Response:
        return Response(self._session.detector(asked.query), headers=_saved_as("detector.sound"))

    def cleaned(self, asked: Cleaned) -> Response:
        file, marked = (
            self._file(asked),
            self._session.marks(None if asked.every_query else asked.query),
        )
        marks = [mark for other, mark in marked.here if other is file and mark.right]
        if not marks:
            raise AmrError("no moment of this recording is marked right yet")
        scratch = TemporaryDirectory()
        path = write_cleaned(file.audio(), self._heard[1], marks, asked.action, Path(scratch.name))
        return FileResponse(
            path, headers=_saved_as(path.name), background=BackgroundTask(scratch.cleanup)
        )

    def sound(self, place: Place) -> Response:
        encoded = media.sound(self._file(place).audio(), (place.start, place.end), *self._heard)
        return Response(encoded, media_type="audio/mpeg")

    def picture(self, place: Place) -> Response:
        encoded = media.picture(self._file(place).audio(), (place.start, place.end), *self._heard)
        return Response(encoded, media_type="image/jpeg")

    def _tally(self, text: str, marked: Marked, notes: Sequence[str] = ()) -> dict[str, object]:
        marks = [mark for _, mark in marked.here]
        return {
            "marked": len(marks),
            "right": sum(bool(mark.right) for mark in marks),
            "spans": [
                {"file": file.entry.id, "start": mark.start, "end": mark.end}
                for file, mark in marked.here
            ],
            "undoable": self._session.can_undo(text),
            "notes": list(map(as_text, [*marked.notes, *notes])),
            "version": digest(marks, marked.notes),
        }

    def _file(self, asked: OneFile) -> IndexedFile:
        file = self._session.files.get(asked.file)
        if file is None or (isinstance(asked, Place) and asked.end > file.timeline.end + 0.001):
            raise AmrError("that is in none of the recordings that are being reviewed")
        return file

    def _hit(self, text: str, moment: Moment, marked: Marked) -> dict[str, object]:
        file = self._session.files[self._session.ids[moment.file]]
        own_id = self._session.id_of(text, file, (moment.start, moment.end))
        # A mark that has been moved off its hit keeps the id, so the hit needs another.
        is_taken = any(mark.id == own_id for mark in marked.everywhere)
        return self._card(moment, mark_id(own_id) if is_taken else own_id)

    def _marked(self, file: IndexedFile, mark: Mark, with_text: bool) -> dict[str, object]:
        moment = as_moment(file, mark, mark.query)
        moment = self._session.with_text(moment) if with_text else moment
        return self._card(moment, mark.id) | {"confidence": None, "right": mark.right}

    def _card(self, moment: Moment, own_id: str) -> dict[str, object]:
        return {
            "id": own_id,
            "file": self._session.ids[moment.file],
            "name": as_text(moment.file),
            **{key: getattr(moment, key) for key in ("text", "confidence", "start", "end")},
        }


def _saved_as(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}


def as_text(thing: object) -> str:
    """A file's name need not be UTF-8."""
    return str(thing).encode(errors="replace").decode()
