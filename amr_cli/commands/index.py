"""`amr index`."""

import logging
import os
import re
import zlib
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from amr_cli.audio.discovery import survey
from amr_cli.commands import options
from amr_cli.features.extraction import Selection
from amr_cli.search.model import Model
from amr_cli.store.catalogue import DEFAULT_MODEL
from amr_cli.support.errors import AmrError
from amr_cli.support.timeline import clock

log = logging.getLogger(__name__)


def index(
    paths: Annotated[list[Path], Argument(metavar="AUDIO...", help="Files or folders.")],
    shard: Annotated[
        str, Option(metavar="I/N", help="Take only share I of N, counted from 1.")
    ] = "1/1",
    channel: options.Channel = None,
    track: options.Track = None,
    model_name: options.ModelName = DEFAULT_MODEL,
    tagger: options.Tagger = None,
    device: options.Device = "auto",
    engine: options.EngineChoice = "auto",
) -> None:
    """Encode recordings ahead of time. Run it again to carry on, or to take in new files."""
    match = re.fullmatch(r"(\d+)/(\d+)", shard)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise AmrError(f"--shard {shard}: write I/N with I from 1 to N, as in 3/8")
    if Path("-") in paths:
        raise AmrError("standard input cannot be indexed; save it to a file")
    listing = survey(paths)
    # By a hash of the path, so that jobs agree even if files arrive between their starts.
    files = {
        str(path): path
        for path in listing.files
        if zlib.crc32(os.fsencode(os.path.realpath(path))) % int(match[2]) == int(match[1]) - 1
    }
    model = Model(model_name, device=device, engine=engine, tagger=tagger)
    encoded = model.extractor.recordings(files, Selection(channel=channel, track=track), "indexing")
    durations = {recording.name: recording.timeline.end for recording in encoded}
    if model.cache and model.cache.refused:
        raise AmrError(f"{model.cache.refused} recordings could not be kept in the cache")
    log.info("indexed %d files, %s of audio", len(durations), clock(sum(durations.values()), 0))
    if model.cache and model.cache.evicted:
        log.warning(
            "%d older entries made room; raise AMR_CACHE_GB to keep all", model.cache.evicted
        )
    listing.close(failed=[name for name in files if name not in durations])
    raise Exit(2 if len(durations) < len(files) or listing.faults else 0)
