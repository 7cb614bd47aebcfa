"""What `search` and `describe` share: the one way from their arguments to an exit status."""

import logging
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from amr_cli.audio.discovery import EXTENSIONS, Listing, survey
from amr_cli.audio.inputs import as_files
from amr_cli.audio.pipes import STDIN, is_pipe
from amr_cli.audio.start_time import start_time
from amr_cli.commands.reporting import Outputs
from amr_cli.engines.runtime import Engine
from amr_cli.features.extraction import CHANGED, Selection
from amr_cli.features.recording import Recording
from amr_cli.index.index import Index
from amr_cli.output.formats import FOR_ONE_FILE
from amr_cli.query.query import check_queries
from amr_cli.search.collection import Search
from amr_cli.search.counts import without_copies
from amr_cli.search.examples import ExampleSource
from amr_cli.search.model import Model
from amr_cli.search.results import Results
from amr_cli.store.catalogue import DEFAULT_MODEL
from amr_cli.support.errors import AmrError
from amr_cli.support.files import fingerprint, has_changed, identity

log = logging.getLogger(__name__)

MOST_NAMED = 20


class ModelChoice(NamedTuple):
    name: str | None
    tagger: str | None
    device: str
    engine: Engine
    cache: bool = True
    encoder: str | None = None

    def load(self) -> Model:
        options = self._asdict()
        return Model(options.pop("name") or DEFAULT_MODEL, **options)

    def refuse_tagger(self) -> None:
        if self.tagger:
            raise AmrError("an index holds no tagger's scores; use --tagger on the files instead")


@dataclass(frozen=True)
class Run(ABC):
    model: Model
    selection: Selection
    outputs: Outputs

    def carry_out(self, job: Search, verb: str, explain: Callable[[Search, Results], None]) -> int:
        """The exit status, as grep's. `explain` says what the results leave out."""
        outputs = self.outputs
        with self._results(job, verb) as results:
            results.clocked = outputs.clock
            if results.files:
                outputs.print(results)
                explain(job, results)
                if outputs.needs_times:
                    _name_the_timeless(results, bool(outputs.count_by))
                outputs.write_extras(results)
        short_totals = outputs.count_by and results.unfinished
        return 2 if results.failures or short_totals else 0 if results.moments else 1

    @abstractmethod
    def example_source(self) -> ExampleSource: ...

    @abstractmethod
    def _results(self, job: Search, verb: str) -> AbstractContextManager[Results]:
        """Their audio can be read again until the context ends."""


@dataclass(frozen=True)
class _FilesRun(Run):
    listing: Listing

    def example_source(self) -> ExampleSource:
        return ExampleSource(self._encode)

    def _encode(self, path: Path, start: float, end: float | None) -> Recording:
        # An example from a searched file is heard as that is. Another may lack the channel.
        if identity(path) not in map(identity, self.listing.files):
            return self.model.encode_span(path, start, end)
        channel, track = self.selection.channel, self.selection.track
        return self.model.encode(path, start=start, end=end, channel=channel, track=track)

    @contextmanager
    def _results(self, job: Search, verb: str) -> Iterator[Results]:
        files, selection, model = self.listing.files, self.selection, self.model
        states = {path: fingerprint(path) for path in files if os.path.isfile(path)}
        with as_files(files, read_twice=self.outputs.reread_audio or model.reads_twice) as named:
            timed = self.outputs.needs_times or self.outputs.clips
            times = {name: start_time(Path(name)) if timed else None for name in named}
            copies: set[str] = set()
            if self.outputs.count_by in ("hour", "day"):
                # Of two copies, the one that has a time is the one to count.
                named = dict(sorted(named.items(), key=lambda item: times[item[0]] is None))
            recordings = model.extractor.recordings(named, selection, verb)
            if self.outputs.count_by in ("hour", "day"):
                recordings = without_copies(recordings, times, copies)
            results = job.run(recordings, named)
            results.failures += len(self.listing.faults) - len(copies)
            for name, file in results.files.items():
                results.files[name] = replace(file, began=times[name])
            try:
                yield replace(results, channel=selection.channel, track=selection.track)
            finally:
                for path, state in states.items():
                    if str(path) in results.files and has_changed(path, state):
                        log.warning("%s: %s", path, CHANGED)
        self.listing.close(failed=named.keys() - results.files.keys() - copies)


@dataclass(frozen=True)
class _IndexRun(Run):
    index: Index

    def example_source(self) -> ExampleSource:
        return self.index.example_source()

    def _results(self, job: Search, verb: str) -> AbstractContextManager[Results]:
        return nullcontext(self.index.run(job, self.selection))


def split_arguments(
    arguments: list[str], queries: list[str], index: Path | None, optional: bool
) -> tuple[list[Path], list[str]]:
    """The recordings and the queries. The last argument is the query, unless that is `optional`."""
    if not queries and not (optional and _ends_in_audio(arguments, index)):
        *arguments, query = _with_query_last(arguments, index)
        queries = [query]
    check_queries(queries)
    return list(map(Path, arguments)), list(dict.fromkeys(queries))


def _is_named_as_audio(argument: str) -> bool:
    return argument == "-" or Path(argument).suffix.lower() in EXTENSIONS


def _ends_in_audio(arguments: list[str], index: Path | None) -> bool:
    *_, last = arguments or [""]
    return not last or _is_named_as_audio(last) or (os.path.exists(last) and not index)


def _with_query_last(arguments: list[str], index: Path | None) -> list[str]:
    if index:
        if len(arguments) != 1:
            raise AmrError('give the index and one query: amr search --index DIR "a dog"')
        return arguments
    *others, last = arguments or [""]
    # A query may be a folder's name by chance, but then the audio exists too.
    swapped = os.path.exists(last) and not any(map(os.path.exists, others)) and "-" not in others
    if not others or _is_named_as_audio(last) or swapped:
        raise AmrError('give the audio first and the query last: amr search clip.wav "a dog"')
    return arguments


def open_index(folder: Path, selection: Selection, choice: ModelChoice) -> Index:
    choice.refuse_tagger()
    if choice.encoder:
        raise AmrError("an index has its own encoders; leave out --encoder")
    index = Index(folder, device=choice.device, engine=choice.engine, cache=choice.cache)
    index.folder.require(choice.name, selection.channel, selection.track)
    return index


def prepare(
    paths: Sequence[Path],
    folder: Path | None,
    selection: Selection,
    outputs: Outputs,
    choice: ModelChoice,
) -> Run:
    """What can be refused is, before a model has to be downloaded."""
    require_one_source(paths, folder)
    if folder:
        index = open_index(folder, selection, choice)
        # Thousands of paths take a while to work out, and only a file or one format can clash.
        may_clash = outputs.path or outputs.plot or outputs.html or outputs.form in FOR_ONE_FILE
        files = index.contents().files.values() if may_clash else ()
        outputs.check([Path(file.name) for file in files])
        outputs.keep_out_of(folder)
        return _IndexRun(index.model, selection, outputs, index)

    listing = survey(paths)
    listing.drop_clips(named_too=outputs.count_by in ("hour", "day"))
    outputs.check(listing.files)
    if STDIN in listing.files and os.isatty(0):
        raise AmrError("standard input is a terminal; pipe audio in, or name a file")
    if len(listing.files) == 1 and not is_pipe(listing.files[0]):
        from amr_cli.audio.reading import AudioFile

        with AudioFile(listing.files[0], track=selection.track):
            pass
    return _FilesRun(choice.load(), selection, outputs, listing)


def require_one_source(paths: Sequence[Path], index: Path | None) -> None:
    if bool(paths) == bool(index):
        raise AmrError("give recordings or --index, but not both" if paths else "give a recording")


def _name_the_timeless(results: Results, counted: bool) -> None:
    files = results.files.values() if counted else results.files_with_hits()
    names = [file.name for file in files if file.began is None]
    for name in names[:MOST_NAMED]:
        log.warning("%s: has no time; name it as in 20240501_053000.wav", name)
    if len(names) > MOST_NAMED:
        log.warning("%d more files have no time", len(names) - MOST_NAMED)
