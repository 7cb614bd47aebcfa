"""Opening the review in a browser, and ending it cleanly."""

import signal
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NoReturn


def open_browser(address: str, private_folder: Path) -> None:
    """Through a page that redirects, since other users can read a browser's command line."""
    page = private_folder / "open.html"
    page.touch(0o600)
    page.write_text(f'<!doctype html><meta http-equiv="refresh" content="0; url={address}">')
    threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()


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
