"""One run of `amr index --out`, from finding the files to the summary."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from amr_cli.audio.discovery import audio_files, survey
from amr_cli.encoders.transcript import SpeechOptions
from amr_cli.index.building import Builder
from amr_cli.index.folder import writing
from amr_cli.index.workers import workers
from amr_cli.model.runtime import Engine
from amr_cli.search.wall_clock import WallClock
from amr_cli.speech.given import BESIDE
from amr_cli.support.errors import AmrError, counted
from amr_cli.support.timeline import clock

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Update:
    model: str | None
    tagger: str | None
    device: str
    engine: Engine
    channel: int | None
    track: int | None
    clock_format: str | None
    prune: bool
    cluster: str | None
    speech: SpeechOptions | None = None
    transcript: str | None = None
    slow: int | None = None

    def run(self, out: Path, paths: Sequence[Path], share: tuple[int, int] = (1, 1)) -> bool:
        """Whether every file could be read."""
        # An empty folder is no fault if it is given in order to forget what it held.
        filled = [p for p in paths if not (self.prune and p.is_dir() and not audio_files(p))]
        listing, pattern = survey(filled), WallClock(self.clock_format).format
        if self.transcript not in (None, BESIDE) and len(listing.files) > 1:
            raise AmrError(
                f"one transcript cannot serve several recordings; use --transcript {BESIDE}"
            )
        with (
            workers(self.cluster) as pool,
            writing(out, self.model, self.channel, self.track, self.slow) as folder,
        ):
            if pattern:
                with (catalogue := folder.catalogue).transaction():
                    catalogue.save_settings(replace(catalogue.settings, clock_format=pattern))
            words = self.speech, self.transcript
            builder = Builder(folder, self.device, self.engine, self.tagger, *words)
            inventory = builder.inventory
            listing.drop_clips(named_too=True, beside_recordings=inventory.holds_recordings())
            changes = builder.update(listing.share(*share), pool)
            # A folder that could not be read may be a disk that is not connected.
            if self.prune and (listing.faults or not all(map(os.path.exists, paths))):
                log.warning("nothing was pruned, since some of AUDIO could not be read")
            elif self.prune:
                inventory.prune(paths)
            inventory.report_lost()
        entries = inventory.searched()
        held, seconds = counted(len(entries), "recording"), sum(e.seconds or 0 for e in entries)
        counts = ", ".join(f"{count} {change}" for change, count in (+changes.counts).items())
        log.info(
            "%s holds %s, %s of audio (%s)", out, held, clock(seconds, 0), counts or "none new"
        )
        listing.close(changes.failed)
        return not (changes.failed or listing.faults)
