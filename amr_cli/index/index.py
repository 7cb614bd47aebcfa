"""The Python API of an index: open it once, and ask it many queries."""

import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from amr_cli.engines.runtime import Engine
from amr_cli.features.extraction import Selection
from amr_cli.features.recording import Recording
from amr_cli.index.contents import Contents
from amr_cli.index.folder import IndexFolder
from amr_cli.index.recordings import IndexedFile
from amr_cli.index.shortlist import search_likely, worthwhile
from amr_cli.moments.decoders import Decoder
from amr_cli.moments.moment import STANDARD_COUNT, Moment
from amr_cli.search.collection import Search
from amr_cli.search.examples import ExampleSource
from amr_cli.search.model import Examples, Model, Queries
from amr_cli.search.results import Results
from amr_cli.support.errors import AmrError
from amr_cli.support.progress import progress
from amr_cli.support.timeline import clock

log = logging.getLogger(__name__)

WHOLE = Selection()


class Index:
    """A folder that `amr index --out` wrote. It searches with its own copy of a model."""

    def __init__(
        self, path: str | Path, *, device: str = "auto", engine: Engine = "auto", cache: bool = True
    ) -> None:
        """`cache` is for examples that are not in the index."""
        if not isinstance(path, str | os.PathLike):
            raise AmrError(f"an index is given by its folder; not {type(path).__name__}")
        self.folder = IndexFolder(Path(path))
        self.model = Model(self.folder.model, device=device, engine=engine, cache=cache)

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
        query = self.model.with_examples(query, like, unlike, self.example_source())
        job = self.model.plan(query, top_k=top_k, min_confidence=min_confidence, decoder=decoder)
        return self.run(replace(job, near_misses=False)).moments

    def describe(self, *, min_confidence: float | None = None) -> list[Moment]:
        return self.run(self.model.plan_description(min_confidence)).moments

    def contents(self) -> Contents:
        """What can be searched now. More may be added at any time."""
        contents = Contents(self.folder)
        if contents.unfinished:
            log.warning(
                "not searched, since indexing has not finished them: %d files; "
                "run `amr index` again",
                contents.unfinished,
            )
        if not contents.files:
            raise AmrError(f"{self.folder.path}: holds no recordings yet; run `amr index` on some")
        return contents

    def example_source(self, contents: Contents | None = None) -> ExampleSource:
        """An example that is indexed needs no audio."""
        current = cache(lambda: contents or self.contents())

        def encode(path: Path, start: float, end: float | None) -> Recording:
            if file := current().named(path):
                return file.span(start, end)
            return self.model.encode_span(path, start, end)

        return ExampleSource(encode, lambda mark: current().marked(mark))

    def run(self, job: Search, part: Selection = WHOLE) -> Results:
        if job.decoding.decoder == "detr":
            raise AmrError("an index holds embeddings for the CRF; choose another --decoder")
        contents = self.contents()
        files = contents.files
        if (part.start, part.end) == (0, None) and worthwhile(job, files):
            results = search_likely(job, self.folder.catalogue, files)
        else:
            results = _search_all(job, list(files.values()), part)
        for file in results.files.values() if results.exhaustive else results.files_with_hits():
            for warning in file.indexed.warnings if file.indexed else ():
                log.warning("%s: %s", file.name, warning)
        for warning in contents.stale_warnings():
            log.warning("%s", warning)
        settings = self.folder.catalogue.settings
        return replace(
            results, channel=settings.channel, track=settings.track, unfinished=contents.unfinished
        )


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
