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
from amr_cli.commands.searching import ModelChoice
from amr_cli.features.extraction import Selection
from amr_cli.index.folder import writing
from amr_cli.index.workers import workers
from amr_cli.support.errors import AmrError
from amr_cli.support.timeline import clock

log = logging.getLogger(__name__)


def index(
    paths: Annotated[list[Path], Argument(metavar="AUDIO...", help="Files or folders.")],
    out: Annotated[
        Path | None, Option(help="The folder of a lasting index. Without it, the cache is filled.")
    ] = None,
    cluster: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="With --out: a Dask scheduler, or its .json file."),
    ] = None,
    shard: Annotated[
        str, Option(metavar="I/N", help="Take only share I of N, counted from 1.")
    ] = "1/1",
    channel: options.Channel = None,
    track: options.Track = None,
    model_name: options.ModelUnlessIndexed = None,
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
    if cluster and not out:
        raise AmrError("--cluster builds a lasting index; add --out DIR")
    listing = survey(paths)
    # By a hash of the path, so that jobs agree even if files arrive between their starts.
    files = [
        path
        for path in listing.files
        if zlib.crc32(os.fsencode(os.path.realpath(path))) % int(match[2]) == int(match[1]) - 1
    ]
    choice = ModelChoice(model_name, tagger, device, engine)
    heard = Selection(channel=channel, track=track)
    failed = _build(files, out, cluster, choice, heard) if out else _cache(files, choice, heard)
    listing.close(failed)
    raise Exit(2 if failed or listing.faults else 0)


def _build(
    files: list[Path], out: Path, cluster: str | None, choice: ModelChoice, heard: Selection
) -> list[str]:
    """Returns the files that failed, as `_cache` does."""
    from amr_cli.index.building import Builder

    choice.refuse_tagger()
    with workers(cluster) as pool, writing(out, choice.name, heard.channel, heard.track) as folder:
        changes = Builder(folder, choice.device, choice.engine).update(files, pool)
        lengths = [entry.seconds or 0 for entry in folder.catalogue.entries() if entry.searchable]
    counts = ", ".join(f"{count} {change}" for change, count in (+changes.counts).items())
    log.info(
        "%s holds %d files, %s of audio (%s)",
        *(out, len(lengths), clock(sum(lengths), 0), counts or "none new"),
    )
    return changes.failed


def _cache(paths: list[Path], choice: ModelChoice, heard: Selection) -> list[str]:
    model, files = choice.load(), {str(path): path for path in paths}
    encoded = model.extractor.recordings(files, heard, "indexing")
    durations = {recording.name: recording.timeline.end for recording in encoded}
    if model.cache and model.cache.refused:
        raise AmrError(f"{model.cache.refused} recordings could not be kept in the cache")
    log.info("indexed %d files, %s of audio", len(durations), clock(sum(durations.values()), 0))
    if model.cache and model.cache.evicted:
        log.warning(
            "%d older entries made room; raise AMR_CACHE_GB to keep all", model.cache.evicted
        )
    return [name for name in files if name not in durations]
