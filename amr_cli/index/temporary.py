"""An index for one sitting, made from the cache's frames, so that files can be searched as one."""

import math
from collections.abc import Sequence
from pathlib import Path

from amr_cli.audio.reading import AudioFile
from amr_cli.encoders.extraction import Selection
from amr_cli.encoders.recording import Recording
from amr_cli.encoders.transcript import WORDS
from amr_cli.index.catalogue import Catalogue
from amr_cli.index.folder import writing
from amr_cli.index.packing import PART_SECONDS, pack_part
from amr_cli.index.places import Place, Stamp
from amr_cli.index.schema import Entry
from amr_cli.search.api import Model
from amr_cli.support.errors import AmrError
from amr_cli.support.files import checksum


def index_of(
    paths: Sequence[Path], model: Model, heard: Selection, out: Path, speech: bool
) -> list[str]:
    """Writes it in the empty folder `out`, and returns the files that failed."""
    files = {str(path): path for path in paths}
    if pipes := [name for name, path in files.items() if name == "-" or path.is_fifo()]:
        raise AmrError(f"{pipes[0]}: a pipe cannot be played again; save it to a file")
    failed = set(files)
    with writing(out, model.name, heard.channel, heard.track, model.slow) as folder:
        extractor = model.extractor_with(speech)
        for recording in extractor.recordings(files, heard, "reading"):
            path = files[recording.name]
            place = Place.of(path, folder.home, Stamp.of(path), checksum(path))
            with AudioFile(path, track=heard.track) as audio:
                entry = Entry([place], None, audio.sample_rate, breaks=recording.breaks)
            store_whole(folder.catalogue, entry, model.scorer().embedded(recording))
            failed.remove(recording.name)
    if len(failed) == len(files):
        raise AmrError("none of the recordings could be read")
    return sorted(failed)


def store_whole(catalogue: Catalogue, entry: Entry, recording: Recording) -> None:
    entry.seconds, entry.complete = recording.timeline.end, True
    with catalogue.transaction():
        for number in range(math.ceil(entry.seconds / PART_SECONDS)):
            catalogue.save_part(entry, part := pack_part(recording, number))
        catalogue.finish_streams(entry, part.streams)
        if recording.words:
            catalogue.save_words(entry, WORDS, recording.words)
