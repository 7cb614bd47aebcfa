"""Opening the review in a browser."""

import threading
import webbrowser
from pathlib import Path


def open_browser(address: str, private_folder: Path) -> None:
    """Through a page that redirects, since other users can read a browser's command line."""
    page = private_folder / "open.html"
    page.touch(0o600)
    page.write_text(f'<!doctype html><meta http-equiv="refresh" content="0; url={address}">')
    threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()
