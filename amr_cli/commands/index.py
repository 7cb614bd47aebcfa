"""`amr index`."""

import logging
import os
import re
import zlib
from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from amr_cli.audio.discovery import survey
from amr_cli.commands import options
from amr_cli.commands.searching import ModelChoice
from amr_cli.encoders.extraction import Selection
from amr_cli.index.folder import IndexFolder, writing
from amr_cli.index.schema import Entry
from amr_cli.index.workers import workers
from amr_cli.support.errors import AmrError, counted
from amr_cli.support.timeline import clock

log = logging.getLogger(__name__)


def index(
    paths: Annotated[
        list[Path] | None, Argument(metavar="AUDIO...", help="Files or folders.")
    ] = None,
    out: Annotated[
        Path | None, Option(help="The folder of a lasting index. Without it, the cache is filled.")
    ] = None,
    prune: Annotated[
        bool,
        Option("--prune", help="With --out: forget recordings that have gone or been replaced."),
    ] = False,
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
    if prune and not out:
        raise AmrError("--prune needs the index; add --out DIR")
    if not paths and not prune:
        raise AmrError("give the recordings to index: amr index AUDIO... --out DIR")
    if not paths and out:
        IndexFolder(out).close()  # So that a mistyped name makes no new index.
    paths = paths or []
    if Path("-") in paths:
        raise AmrError("standard input cannot be indexed; save it to a file")
    if cluster and not out:
        raise AmrError("--cluster builds a lasting index; add --out DIR")
    listing = survey(paths)
    choice = ModelChoice(model_name, tagger, device, engine)
    heard = Selection(channel=channel, track=track)
    share = int(match[1]), int(match[2])
    if out is None:
        failed = _cache(_share_of(listing.files, *share), choice, heard)
    else:
        from amr_cli.index.building import Builder

        with workers(cluster) as pool, writing(out, choice.name, channel, track) as folder:
            builder = Builder(folder, device, engine, tagger)
            inventory = builder.inventory
            listing.drop_clips(named_too=True, beside_recordings=inventory.holds_recordings())
            changes = builder.update(_share_of(listing.files, *share), pool)
            # A folder that could not be read may be a disk that is not connected.
            if prune and (listing.faults or not all(map(os.path.exists, paths))):
                log.warning("nothing was pruned, since some of AUDIO could not be read")
            elif prune:
                inventory.prune(paths)
            inventory.report_lost()
        _summarise(out, inventory.searched(), changes.counts)
        failed = changes.failed
    listing.close(failed)
    raise Exit(2 if failed or listing.faults else 0)


def _share_of(files: list[Path], number: int, shares: int) -> list[Path]:
    """By a hash of the path, so that jobs agree even if files arrive between their starts."""
    hashes = {path: zlib.crc32(os.fsencode(os.path.realpath(path))) for path in files}
    return [path for path in files if hashes[path] % shares == number - 1]


def _summarise(out: Path, entries: list[Entry], changes: Counter[str]) -> None:
    held, seconds = counted(len(entries), "recording"), sum(entry.seconds or 0 for entry in entries)
    counts = ", ".join(f"{count} {change}" for change, count in (+changes).items()) or "none new"
    log.info("%s holds %s, %s of audio (%s)", out, held, clock(seconds, 0), counts)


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
