"""An index for one sitting, made from the cache's frames, so that files can be searched as one."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from amr_cli.audio.reading import AudioFile
from amr_cli.features.extraction import Selection
from amr_cli.features.recording import Recording
from amr_cli.index.catalogue import Catalogue
from amr_cli.index.folder import writing
from amr_cli.index.parts import PART_SECONDS, pack_part
from amr_cli.index.places import Place, Stamp
from amr_cli.index.schema import Entry
from amr_cli.search.model import Model
from amr_cli.support.errors import AmrError
from amr_cli.support.files import checksum


def index_of(paths: Sequence[Path], model: Model, heard: Selection, out: Path) -> list[str]:
    """Writes it in the empty folder `out`, and returns the files that failed."""
    files = {str(path): path for path in paths}
    if pipes := [name for name, path in files.items() if name == "-" or path.is_fifo()]:
        raise AmrError(f"{pipes[0]}: a pipe cannot be played again; save it to a file")
    failed = set(files)
    with writing(out, model.name, heard.channel, heard.track) as folder:
        for recording in model.extractor.recordings(files, heard, "reading"):
            path, timeline = files[recording.name], recording.timeline
            place = Place.of(path, folder.home, Stamp.of(path), checksum(path))
            with AudioFile(path, track=heard.track) as audio:
                entry = Entry([place], None, audio.sample_rate)
            # The first release cached no levels. Even ones have every frame of an example count.
            levels = np.zeros(timeline.length) if recording.levels is None else recording.levels
            whole = replace(recording, levels=levels, embedded=model.scorer().embedded(recording))
            store_whole(folder.catalogue, entry, whole)
            failed.remove(recording.name)
    if len(failed) == len(files):
        raise AmrError("none of the recordings could be read")
    return sorted(failed)


def store_whole(catalogue: Catalogue, entry: Entry, recording: Recording) -> None:
    entry.seconds, entry.complete = recording.timeline.end, True
    with catalogue.transaction():
        for number, start in enumerate(np.arange(0, entry.seconds, PART_SECONDS).tolist()):
            part = recording.part(start, start + PART_SECONDS)
            catalogue.save_part(entry, pack_part(part, number))
