"""The page's web server, which answers only this machine's user."""

import secrets
import socket
import threading
from collections.abc import Awaitable, Callable
from importlib.resources import files
from typing import TypeVar

import uvicorn
from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route

from amr_cli.review.api import Api, Asked, Cleaned, Export, OneFile, Place, Verdict, as_text
from amr_cli.support.errors import AmrError
from amr_cli.support.settings import explain

LOOPBACK = "127.0.0.1"
STATIC = {"": "text/html", "review.css": "text/css"}
STATIC |= {f"{name}.js": "text/javascript" for name in ("review", "card", "timeline", "server")}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; media-src 'self' blob:; img-src 'self' data:; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


Fields = TypeVar("Fields", bound=BaseModel)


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
                return PlainTextResponse(as_text(error), 409)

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
        route(api.timeline, OneFile, "GET"),
        route(api.export, Export, "GET"),
        route(api.detector, Asked, "GET"),
        route(api.cleaned, Cleaned, "GET", alone=False),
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
