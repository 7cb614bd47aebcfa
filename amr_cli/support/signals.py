"""Ending cleanly when the system asks."""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NoReturn


@contextmanager
def exit_on_signals() -> Iterator[None]:
    """Has SIGTERM and SIGHUP unwind the stack as Ctrl-C does, so that temporary files go."""

    def leave(number: int, _: object) -> NoReturn:
        raise SystemExit(128 + number)

    with ExitStack() as stack:
        stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, leave))
        # Windows has no SIGHUP, and nohup ignores it. The server shuts down only for SIGTERM.
        if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            before = signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
            stack.callback(signal.signal, signal.SIGHUP, before)
        yield
