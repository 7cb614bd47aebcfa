"""The page's HTTP interface. It answers only this machine's user, and only about its recordings."""

import secrets
import socket
import threading
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from importlib.resources import files
from typing import Self, TypeVar

import uvicorn
from pydantic import BaseModel, Field, ValidationError, model_validator
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route

from amr_cli.index.recordings import IndexedFile
from amr_cli.output.formats import FileFormat
from amr_cli.query.query import MAX_QUERY_CHARACTERS
from amr_cli.review import media
from amr_cli.review.export import download
from amr_cli.review.session import Marked, Order, Session
from amr_cli.search.moment import Moment
from amr_cli.support.errors import AmrError
from amr_cli.support.files import digest
from amr_cli.support.settings import explain
from amr_cli.support.timecode import FrameRate
from amr_cli.support.timeline import clock

LOOPBACK = "127.0.0.1"
CONTEXT_SECONDS = 2
STATIC = {"": "text/html", "review.js": "text/javascript", "review.css": "text/css"}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; media-src 'self' blob:; img-src 'self' data:; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Asked(BaseModel):
    query: str = Field("", max_length=MAX_QUERY_CHARACTERS)
    order: Order = "best"


class Place(BaseModel, allow_inf_nan=False):
    file: int
    start: float = Field(ge=0)
    end: float

    @model_validator(mode="after")
    def _is_a_span(self) -> Self:
        if self.end - self.start < 0.01:
            raise ValueError("the end must come after the start")
        return self


class Verdict(Asked, Place):
    right: bool


class Export(Asked):
    format: FileFormat
    unmarked: bool = False


Fields = TypeVar("Fields", bound=BaseModel)


class Api:
    def __init__(self, session: Session, fps: FrameRate | None = None) -> None:
        self._session, self._fps = session, fps
        settings = session.index.folder.catalogue.settings
        self._heard = settings.channel, settings.track

    def start(self, _: Asked) -> Response:
        session, seconds = self._session, sum(f.timeline.end for f in self._session.files.values())
        opening = session.opening
        return JSONResponse(
            {
                "query": opening.text or "",
                "examples": _text(opening.name) if opening.marked_as and not opening.text else "",
                "about": f"{len(session.files)} recordings, {clock(seconds, 0)}; "
                f"marks are saved in {_text(session.marks_file.path)}",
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
        return JSONResponse(
            tally | {"hits": list(map(self._hit, hits)), "searched": query is not None}
        )

    def mark(self, verdict: Verdict) -> Response:
        file = self._file(verdict)
        self._session.mark(verdict.query, file, verdict.start, verdict.end, verdict.right)
        return JSONResponse(None)

    def undo(self, asked: Asked) -> Response:
        undone = self._session.undo(asked.query)
        return JSONResponse(undone and self._hit(undone) | {"confidence": None})

    def export(self, asked: Export) -> Response:
        results = self._session.export(asked.query, asked.unmarked)
        if not results.moments:
            raise AmrError("there is nothing to export yet; mark a hit right")
        results = replace(results, fps=self._fps)
        name, contents = download(results, asked.format, len(self._session.files) > 1)
        return Response(contents, headers={"Content-Disposition": f'attachment; filename="{name}"'})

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
            "right": sum(mark.right for mark in marks),
            "spans": [
                {"file": file.entry.id, "start": mark.start, "end": mark.end}
                for file, mark in marked.here
            ],
            "undoable": self._session.last_mark(text) is not None,
            "notes": list(map(_text, [*marked.notes, *notes])),
            "version": digest(marks, marked.notes),
        }

    def _file(self, place: Place) -> IndexedFile:
        file = self._session.files.get(place.file)
        if file is None or place.end > file.timeline.end + 0.001:
            raise AmrError("that is in none of the recordings that are being reviewed")
        return file

    def _hit(self, moment: Moment) -> dict[str, object]:
        number = self._session.ids[moment.file]
        length = self._session.files[number].timeline.end
        return {
            "file": number,
            "name": _text(moment.file),
            "text": moment.text,
            "confidence": moment.confidence,
            "start": moment.start,
            "end": moment.end,
            "from": max(moment.start - CONTEXT_SECONDS, 0),
            "to": min(moment.end + CONTEXT_SECONDS, length),
        }


def application(api: Api, token: str) -> Starlette:
    one_at_a_time = threading.Lock()

    def route(
        handler: Callable[[Fields], Response], fields: type[Fields], method: str, alone: bool = True
    ) -> Route:
        def call(given: Fields) -> Response:
            with one_at_a_time if alone else threading.Lock():
                return handler(given)

        async def endpoint(request: Request) -> Response:
            try:
                given = fields.model_validate(dict(request.query_params))
                return await run_in_threadpool(call, given)
            except ValidationError as error:
                return PlainTextResponse(explain(error), 400)
            except (AmrError, OSError) as error:
                return PlainTextResponse(_text(error), 409)

        return Route(f"/{handler.__name__}", endpoint, methods=[method])

    async def guard(request: Request, answer: RequestResponseEndpoint) -> Response:
        # The host is checked because another site's name can be made to point at this machine.
        host, offered = request.headers.get("host", ""), request.scope["path"][1:].split("/")[0]
        allowed = (
            host.rsplit(":", 1)[0] in (LOOPBACK, "localhost")
            and request.headers.get("origin", f"http://{host}") == f"http://{host}"
            and secrets.compare_digest(offered.encode(errors="replace"), token.encode())
        )
        refusal = PlainTextResponse("open the address that `amr review` printed", 403)
        response = await answer(request) if allowed else refusal
        response.headers.update(HEADERS)
        return response

    routes = [
        *(Route(f"/{name}", _static(name)) for name in STATIC),
        route(api.start, Asked, "GET"),
        route(api.hits, Asked, "GET"),
        route(api.export, Export, "GET"),
        # A mark is saved at once, without waiting for a ranking.
        route(api.tally, Asked, "GET", alone=False),
        route(api.mark, Verdict, "POST", alone=False),
        route(api.undo, Asked, "POST", alone=False),
        route(api.sound, Place, "GET", alone=False),
        route(api.picture, Place, "GET", alone=False),
    ]
    middleware = [Middleware(BaseHTTPMiddleware, dispatch=guard)]
    return Starlette(routes=[Mount(f"/{token}", routes=routes)], middleware=middleware)


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise AmrError(f"--port {port}: is in use or not allowed; choose another") from error


def serve(api: Api, listener: socket.socket, announce: Callable[[str], None]) -> None:
    """Until Ctrl-C or SIGTERM, which it then raises again."""
    token = secrets.token_hex(16)
    config = uvicorn.Config(
        application(api, token), log_config=None, access_log=False, proxy_headers=False, ws="none"
    )
    announce(f"http://{LOOPBACK}:{listener.getsockname()[1]}/{token}/")
    uvicorn.Server(config).run([listener])


def _static(name: str) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(_: Request) -> Response:
        contents = files(__package__).joinpath(name or "review.html").read_bytes()
        return Response(contents, media_type=STATIC[name])

    return endpoint


def _text(thing: object) -> str:
    """A file's name need not be UTF-8."""
    return str(thing).encode(errors="replace").decode()
