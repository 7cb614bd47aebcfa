"""The Python API of an index: open it once, and ask it many queries."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Self

from amr_cli.encoders.extraction import Selection
from amr_cli.encoders.recording import Recording
from amr_cli.encoders.transcript import SpeechOptions
from amr_cli.index.contents import Contents
from amr_cli.index.folder import IndexFolder
from amr_cli.index.recordings import IndexedFile
from amr_cli.index.shortlist import Shortlist, worthwhile
from amr_cli.model.manifest import Decoder
from amr_cli.model.runtime import Engine
from amr_cli.query.query import Query
from amr_cli.query.tree import Topic, joins
from amr_cli.search.api import Examples, Model, Queries, Wanted, with_words
from amr_cli.search.collection import Collection
from amr_cli.search.examples import ExampleSource
from amr_cli.search.find import Found, SearchSettings
from amr_cli.search.lengths import Lengths
from amr_cli.search.moment import STANDARD_COUNT, Moment
from amr_cli.search.results import Results
from amr_cli.search.wall_clock import WallClock
from amr_cli.support.errors import AmrError, counted, warn_about
from amr_cli.support.progress import progress
from amr_cli.support.timeline import Timeline
from amr_cli.support.timeline import clock as as_clock

log = logging.getLogger(__name__)

WHOLE = Selection()


class Index:
    """A folder that `amr index --out` wrote. It searches with its own copy of a model."""

    def __init__(
        self,
        path: str | Path,
        *,
        device: str = "auto",
        engine: Engine = "auto",
        cache: bool = True,
        tagger: str | Path | None = None,
    ) -> None:
        """A `tagger` must be one that it was indexed with. `cache` is for examples from outside."""
        if not isinstance(path, str | os.PathLike):
            raise AmrError(f"an index is given by its folder; not {type(path).__name__}")
        self.folder = IndexFolder(Path(path))
        slow = self.folder.catalogue.settings.slow
        self.model = Model(
            self.folder.model, device=device, engine=engine, cache=cache, tagger=tagger, slow=slow
        )

    @classmethod
    def build(
        cls,
        path: str | Path,
        audio: str | Path | Sequence[str | Path],
        *,
        model: str | Path | None = None,
        tagger: str | Path | None = None,
        channel: int | None = None,
        track: int | None = None,
        slow: int | None = None,
        clock_format: str | None = None,
        prune: bool = False,
        cluster: str | None = None,
        speech: bool = False,
        speech_model: str | Path | None = None,
        language: str | None = None,
        transcript: str | Path | None = None,
        device: str = "auto",
        engine: Engine = "auto",
    ) -> Self:
        """Makes an index of files and folders, or brings one up to date, as `amr index` does.

        A bad file is logged, and the rest are still indexed.
        """
        from amr_cli.index.updating import Update

        paths = [Path(audio)] if isinstance(audio, str | os.PathLike) else list(map(Path, audio))
        names = (str(model) if model else None), (str(tagger) if tagger else None)
        words = SpeechOptions(str(speech_model) if speech_model else None, language)
        update = Update(*names, device, engine, channel, track, clock_format, prune, cluster)
        update = replace(update, speech=words if speech or any(words) else None)
        update = replace(update, transcript=str(transcript) if transcript else None, slow=slow)
        update.run(Path(path), paths)
        return cls(path, device=device, engine=engine, tagger=tagger)

    def search(
        self,
        query: Queries = (),
        *,
        said: str | Sequence[str] = (),
        about: str | Sequence[str] = (),
        like: Examples = (),
        unlike: Examples = (),
        top_k: int | None = STANDARD_COUNT,
        min_confidence: float | None = None,
        min_length: float = 0.0,
        join: float = 0.0,
        decoder: Decoder | None = None,
        clock: WallClock | None = None,
    ) -> list[Moment]:
        """As `Model.search`, over every recording in the index."""
        wanted = Wanted(top_k, min_confidence, decoder, Lengths(min_length, join))
        collection = IndexCollection(self, self.contents(clock or WallClock()))
        return self.model.search_in(
            collection, with_words(query, said, about), like, unlike, wanted
        ).moments

    def describe(
        self, *, min_confidence: float | None = None, clock: WallClock | None = None
    ) -> list[Moment]:
        collection = IndexCollection(self, self.contents(clock or WallClock()))
        return self.model.describe_in(collection, min_confidence).moments

    def with_words(self, path: Path) -> Recording:
        """A recording that is in the index, whole."""
        file = self.contents().named(path)
        if not (file and file.entry.words):
            raise AmrError(f"{path}: has no words in {self.folder.path}; index it with --speech")
        return replace(file.span(0, None), words=self.folder.catalogue.transcript(file.entry))

    def contents(self, clock: WallClock | None = None) -> Contents:
        """What can be searched now, with a warning of what cannot. More may be added any time."""
        tagger = self.model.tagger
        contents = Contents(
            self.folder, {tagger.stream: tagger.framing.frame_rate} if tagger else {}, clock
        )
        remedy = f"run `amr index{f' --tagger {self.model.tagger_name}' * bool(tagger)}`"
        if not contents.files and tagger:
            raise AmrError(f"{self.folder.path}: has no scores from that tagger; {remedy} on it")
        if contents.unfinished:
            log.warning(
                "not searched, since indexing has not finished them: %s; %s again",
                *(counted(contents.unfinished, "file"), remedy),
            )
        if not contents.files:
            raise AmrError(f"{self.folder.path}: holds no recordings yet; {remedy} on some")
        if contents.clips:
            log.info("skipped %s that amr cut", counted(contents.clips, "clip"))
        for warning in contents.stale_warnings():
            log.warning("%s", warning)
        return contents


class IndexCollection(Collection):
    """For one search."""

    def __init__(self, index: Index, contents: Contents, part: Selection = WHOLE) -> None:
        self._index, self._contents, self._part = index, contents, part
        heard = index.folder.catalogue.settings
        super().__init__(len(contents.files), contents.clock, heard.channel, heard.track)
        self.unfinished = contents.unfinished

    def recordings(self, queries: Sequence[Query] = ()) -> Iterator[Recording]:
        start = self._part.start
        files = [file for file in self._contents.files.values() if start < file.timeline.end]
        if not files:
            raise AmrError(f"no indexed recording has audio from {as_clock(start)} on")
        spoken = any(query.has_words for query in queries)
        files = self._with_words(files) if spoken else files
        sounds = not queries or any(query.has_sounds for query in queries)
        by_topic = any(isinstance(words, Topic) for query in queries for words in query.words)
        likely = None if sounds or by_topic else self._may_say(queries)
        with progress("searching", len(files)) as advance:
            for file in files:
                whole = file.timeline
                end = min(self._part.end or whole.end, whole.end)
                part = replace(
                    file.searched, timeline=Timeline.between(whole.frame_rate, start, end)
                )
                read = file.span if sounds else Recording(file.name, {}, whole).within
                wanted = self._wanted_parts(self._contents.clock.applied(part), read)
                if likely is None or file.entry.id in likely:
                    catalogue = self._index.folder.catalogue
                    words = catalogue.transcript(file.entry, by_topic) if spoken else None
                    yield from (replace(recording, words=words) for recording in wanted)
                advance(1)

    def _with_words(self, files: Sequence[IndexedFile]) -> list[IndexedFile]:
        remedy = f"run `amr index AUDIO... --speech --out {self._index.folder.path}`"
        transcribed = [file for file in files if file.entry.words]
        if not transcribed:
            raise AmrError(f"{self._index.folder.path}: has no spoken words; {remedy}")
        if others := len(files) - len(transcribed):
            log.warning(
                "not searched, since they have no words: %s; %s", counted(others, "file"), remedy
            )
            self.unfinished += others
        return transcribed

    def _may_say(self, queries: Sequence[Query]) -> set[int] | None:
        """The recordings that full-text search leaves in. None if it can rule none out."""
        if any(join.kind == "not" for query in queries for join in joins(query.tree)):
            return None
        catalogue, ids = self._index.folder.catalogue, set[int]()
        for words in (words for query in queries for words in query.words):
            if (own := catalogue.may_say(words.text)) is None:
                return None
            ids |= own
        return ids

    def example_source(self, plain: ExampleSource) -> ExampleSource:
        contents, remedy = self._contents, "run `amr index AUDIO... --slow {} --out NEW`"
        return replace(plain, remedy=remedy, indexed=contents.named, stored=contents.marked)

    def _find(self, queries: Sequence[Query], settings: SearchSettings) -> Iterator[Found]:
        if settings.decoding.decoder == "detr":
            raise AmrError("an index holds embeddings for the CRF; choose another --decoder")
        files, is_whole = self._contents.files, (self._part.start, self._part.end) == (0, None)
        needs_all = self.clock.filters or settings.lengths or not is_whole
        if needs_all or not worthwhile(queries, settings.top_k, files):
            yield from super()._find(queries, settings)
            return
        self.exhaustive = False
        # Whether there are several files decides how moments are shown.
        self.files |= {file.name: file.searched for file in islice(files.values(), 2)}
        for file, found in Shortlist(self._index.folder.catalogue, files, settings).search(queries):
            if found.moments:
                self.files[file.name] = file.searched
            yield found

    def results(
        self, queries: Iterable[str], moments: Iterable[Moment], settings: SearchSettings
    ) -> Results:
        # A shortlist finds them in the order of its guesses, and not of the decoder's scores.
        moments = moments if self.exhaustive else sorted(moments, key=lambda moment: -moment.score)
        results = super().results(queries, moments, settings)
        for file in results.files.values() if results.exhaustive else results.files_with_hits():
            for warning in file.indexed.warnings if file.indexed else ():
                warn_about(file.name, warning)
        return results
