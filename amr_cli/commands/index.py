"""`amr index`."""

import logging
import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from amr_cli.audio.discovery import survey
from amr_cli.commands import options
from amr_cli.commands.groups import Without
from amr_cli.commands.searching import ModelChoice
from amr_cli.encoders.extraction import Selection
from amr_cli.encoders.transcript import SpeechOptions
from amr_cli.index.folder import IndexFolder
from amr_cli.support.errors import AmrError
from amr_cli.support.timeline import clock

log = logging.getLogger(__name__)


def index(
    paths: Annotated[
        list[Path] | None, Argument(metavar="AUDIO...", help="Files or folders.")
    ] = None,
    *,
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
    speech: Annotated[bool, Option("--speech", help="Also keep the spoken words.")] = False,
    times: Annotated[options.Times, Without({"timezone", "between", "since", "until"})],
    part: options.WholeRecordings,
    choice: Annotated[ModelChoice, Without({"encoder", "no_cache"})],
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
    if choice.transcript and not out:
        raise AmrError("--transcript is kept only in a lasting index; add --out DIR")
    share = int(match[1]), int(match[2])
    words = SpeechOptions(choice.speech_model, choice.language)
    speech = speech or any(words)
    if out:
        from amr_cli.index.updating import Update

        model = choice.name, choice.tagger, choice.device, choice.engine
        heard = part.channel, part.track, times.clock_format
        update = Update(
            *model,
            *heard,
            prune,
            cluster,
            words if speech else None,
            choice.transcript,
            choice.slow,
        )
        raise Exit(0 if update.run(out, paths, share) else 2)
    listing = survey(paths)
    failed = _cache(listing.share(*share), choice, part.selection(), speech)
    listing.close(failed)
    raise Exit(2 if failed or listing.faults else 0)


def _cache(paths: list[Path], choice: ModelChoice, heard: Selection, speech: bool) -> list[str]:
    model, files = choice.load(), {str(path): path for path in paths}
    extractor = model.extractor_with(speech)
    encoded = extractor.recordings(files, heard, "indexing")
    durations = {recording.name: recording.timeline.end for recording in encoded}
    if model.cache and model.cache.refused:
        raise AmrError(f"{model.cache.refused} recordings could not be kept in the cache")
    log.info("indexed %d files, %s of audio", len(durations), clock(sum(durations.values()), 0))
    if model.cache and model.cache.evicted:
        log.warning(
            "%d older entries made room; raise AMR_CACHE_GB to keep all", model.cache.evicted
        )
    return [name for name in files if name not in durations]
