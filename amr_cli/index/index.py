"""The Python API of an index: open it once, and ask it many queries."""

import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from amr_cli.engines.runtime import Engine
from amr_cli.features.extraction import Selection
from amr_cli.features.recording import Recording
from amr_cli.index.folder import IndexFolder
from amr_cli.index.recordings import IndexedFile
from amr_cli.index.shortlist import search_likely, worthwhile
from amr_cli.moments.decoders import Decoder
from amr_cli.moments.moment import STANDARD_COUNT, Moment
from amr_cli.search.collection import Search
from amr_cli.search.model import Examples, Model, Queries
from amr_cli.search.results import Results
from amr_cli.support.errors import AmrError
from amr_cli.support.progress import progress
from amr_cli.support.timeline import clock

log = logging.getLogger(__name__)

WHOLE = Selection()


class Index:
    """A folder that `amr index --out` wrote. It searches with its own copy of a model."""

    def __init__(self, path: str | Path, *, device: str = "auto", engine: Engine = "auto") -> None:
        if not isinstance(path, str | os.PathLike):
            raise AmrError(f"an index is given by its folder; not {type(path).__name__}")
        self.folder = IndexFolder(Path(path))
        self.model = Model(self.folder.model, device=device, engine=engine)

    def search(
        self,
        query: Queries = (),
        *,
        like: Examples = (),
        unlike: Examples = (),
        top_k: int | None = STANDARD_COUNT,
        min_confidence: float | None = None,
        decoder: Decoder | None = None,
    ) -> list[Moment]:
        """As `Model.search`, over every recording in the index."""
        query = self.model.with_examples(query, like, unlike, self.encode)
        job = self.model.plan(query, top_k=top_k, min_confidence=min_confidence, decoder=decoder)
        return self.run(replace(job, near_misses=False)).moments

    def describe(self, *, min_confidence: float | None = None) -> list[Moment]:
        return self.run(self.model.plan_description(min_confidence)).moments

    def encode(self, path: Path, start: float, end: float | None) -> Recording:
        """A part of a recording, for an example. An indexed one needs no audio."""
        catalogue = self.folder.catalogue
        if entry := catalogue.whole(self.folder.key(path)):
            return IndexedFile(self.folder, self.model.manifest, entry).part(Selection(start, end))
        return self.model.encode_span(path, start, end)

    def files(self) -> dict[int, IndexedFile]:
        """Those that can be searched now. More may be added at any time."""
        entries, manifest = self.folder.catalogue.entries(), self.model.manifest
        files = {e.id: IndexedFile(self.folder, manifest, e) for e in entries if e.searchable}
        if partial := len({e.path for e in entries} - {e.path for e in entries if e.searchable}):
            log.warning("not searched, since indexing has not finished them: %d files", partial)
        if not files:
            raise AmrError(f"{self.folder.path}: holds no recordings yet; run `amr index` on some")
        return files

    def run(self, job: Search, part: Selection = WHOLE) -> Results:
        if job.decoding.decoder == "detr":
            raise AmrError("an index holds embeddings for the CRF; choose another --decoder")
        files = self.files()
        if (part.start, part.end) == (0, None) and worthwhile(job, files):
            results = search_likely(job, self.folder.catalogue, files)
        else:
            results = _search_all(job, list(files.values()), part)
        for file in results.files.values() if results.exhaustive else results.files_with_hits():
            for warning in file.indexed.warnings if file.indexed else ():
                log.warning("%s: %s", file.name, warning)
        _, channel, track = self.folder.catalogue.settings
        return replace(results, channel=channel, track=track)


def _search_all(job: Search, files: Sequence[IndexedFile], part: Selection) -> Results:
    """Each recording is read whole, and goes the way that a file's frames do."""
    long_enough = [file for file in files if part.start < file.timeline.end]
    if not long_enough:
        raise AmrError(f"no indexed recording has audio from {clock(part.start)} on")

    def recordings() -> Iterator[Recording]:
        with progress("searching", len(long_enough)) as advance:
            for file in long_enough:
                yield file.part(part)
                advance(1)

    results = job.run(recordings(), {})
    for file in long_enough:
        heard = results.files[file.name].timeline
        results.files[file.name] = replace(file.searched, timeline=heard)
    return results
