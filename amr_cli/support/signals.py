"""Ending cleanly on Ctrl-C, or when the system asks."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from traceback import walk_stack
from types import FrameType
from typing import NoReturn

Handler = Callable[[int, FrameType | None], object]
RETRY_SECONDS = 0.005


def outside_pyav(handler: Handler) -> Handler:
    """Delays a signal that lands in PyAV, as about one in ten does while audio is decoded.

    PyAV makes tracebacks as it works, and discards whatever is raised while it makes one.
    """

    def handle(number: int, frame: FrameType | None) -> None:
        in_pyav = frame and frame.f_code.co_filename.startswith(("av/", "av\\"))
        # On a busy machine, the retry can come before this handler has returned to PyAV.
        nested = frame and any(outer.f_code is handle.__code__ for outer, _ in walk_stack(frame))
        if in_pyav or nested:
            threading.Timer(RETRY_SECONDS, signal.raise_signal, [number]).start()
        else:
            handler(number, frame)

    return handle


def never_lose_ctrl_c() -> None:
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # As it is in a background job.
        signal.signal(signal.SIGINT, outside_pyav(signal.default_int_handler))


@contextmanager
def exit_on_signals() -> Iterator[None]:
    """Has SIGTERM and SIGHUP unwind the stack as Ctrl-C does, so that temporary files go."""

    def leave(number: int, _: object) -> NoReturn:
        raise SystemExit(128 + number)

    def handle(number: int, handler: Handler) -> None:
        stack.callback(signal.signal, number, signal.signal(number, outside_pyav(handler)))

    with ExitStack() as stack:
        handle(signal.SIGTERM, leave)
        # Windows has no SIGHUP, and nohup ignores it. The server shuts down only for SIGTERM.
        if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            handle(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
        yield
