"""An indexed recording, read back without its audio."""

import json
import math
import os
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path

import numpy as np

from amr_cli.features.extraction import Selection
from amr_cli.features.recording import Recording
from amr_cli.index.catalogue import Entry
from amr_cli.index.folder import IndexFolder, stamp
from amr_cli.index.packing import BLOCK_SECONDS, unpack_blocks
from amr_cli.search.results import Indexed, SearchedFile
from amr_cli.store.manifest import Manifest
from amr_cli.support.errors import BadAudio
from amr_cli.support.timeline import Timeline, clock


@dataclass
class IndexedFile:
    folder: IndexFolder
    manifest: Manifest
    entry: Entry

    @cached_property
    def name(self) -> str:
        """From the working folder, if it lies under that."""
        path, here = self.folder.locate(self.entry), Path.cwd()
        return str(path.relative_to(here) if path.is_relative_to(here) else path)

    @property
    def timeline(self) -> Timeline:
        return Timeline(self.manifest.frame_rate, self.entry.seconds or 0)

    @property
    def blocks(self) -> int:
        return math.ceil((self.entry.seconds or 0) / BLOCK_SECONDS)

    @cached_property
    def searched(self) -> SearchedFile:
        began = datetime.fromisoformat(self.entry.began) if self.entry.began else None
        indexed = Indexed(self.entry.sample_rate, self.timeline.end, self._warnings())
        return SearchedFile(self.name, Path(self.name), self.timeline, began, indexed)

    def part(self, part: Selection) -> Recording:
        """With its surroundings."""
        if part.start >= self.timeline.end:
            raise BadAudio(f"{self.name}: has no audio from {clock(part.start)} on")
        wider = part.widened(BLOCK_SECONDS)
        end = int(wider.end) // BLOCK_SECONDS if wider.end else self.blocks
        return self.read(int(wider.start) // BLOCK_SECONDS, end).within(part.start, part.end)

    def read(self, first: int, end: int) -> Recording:
        """The blocks from `first` up to `end`."""
        catalogue, network = self.folder.catalogue, self.manifest.network
        frames = BLOCK_SECONDS * self.manifest.frame_rate
        timeline = self.timeline.crop(first * frames, (end - first) * frames)
        blocks = catalogue.blocks(self.entry.id, first, end)
        try:
            embedded, levels = unpack_blocks(
                blocks, timeline.length, (network.alignment_width, network.width)
            )
        except ValueError as error:
            raise catalogue.damaged() from error
        no_frames = np.empty((timeline.length, 0), np.float16)
        return Recording(self.name, no_frames, timeline, levels=levels, embedded=embedded)

    def _warnings(self) -> list[str]:
        """What was wrong when it was indexed, and whether it is still the same."""
        warnings: list[str] = json.loads(self.entry.warnings)
        # A stamp's last field changes when the file is only moved.
        now = stamp(Path(self.name)) if os.path.isfile(self.name) else self.entry.stamp
        if now.split()[:-1] != self.entry.stamp.split()[:-1]:
            warnings.append("may have changed since it was indexed; run `amr index` again")
        return warnings
