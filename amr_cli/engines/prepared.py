"""The fast path's graphs, made on first use and kept in the cache."""

import logging
from collections.abc import Callable
from pathlib import Path

from amr_cli.encoders.hub import fetch
from amr_cli.support.files import atomic, cache_folder

log = logging.getLogger(__name__)

# Raise this when a graph's meaning changes, so that older ones are made again.
GRAPH_VERSION = 1


def prepare(what: str, source: str, identity: str, build: Callable[[Path], object]) -> Path:
    """The folder that `build` fills from `source`'s weights. Raises OSError without room."""
    folder = cache_folder() / "graphs" / f"{identity}-{GRAPH_VERSION}"
    if folder.is_dir():
        return folder
    fetch(source)  # If they cannot be had, that is all there is to say.
    try:
        with atomic(folder) as scratch:
            scratch.mkdir()
            log.info("preparing the %s for fast searches, once", what)
            build(scratch)
    except OSError:
        if not folder.is_dir():  # Otherwise another process finished first.
            raise
    return folder
