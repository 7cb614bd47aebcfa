"""From the arguments of a searching command to its model, its queries and its recordings."""

import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from amr_cli.audio.discovery import EXTENSIONS, survey
from amr_cli.audio.inputs import as_files
from amr_cli.audio.pipes import STDIN, is_pipe
from amr_cli.commands import options
from amr_cli.commands.reporting import Outputs
from amr_cli.encoders.extraction import CHANGED, Selection
from amr_cli.encoders.interface import MOST_SLOW
from amr_cli.model.onnx.prepared import graphs_folder
from amr_cli.model.stored import DEFAULT_MODEL
from amr_cli.output.formats import FOR_ONE_FILE
from amr_cli.query.query import check_queries
from amr_cli.query.spoken import about, check_quotes, quoted
from amr_cli.search.api import Model
from amr_cli.search.collection import Collection
from amr_cli.search.files import Files
from amr_cli.support.errors import AmrError
from amr_cli.support.files import fingerprint, has_changed

if TYPE_CHECKING:
    from amr_cli.index.index import Index

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ModelChoice:
    name: Annotated[
        str | None,
        Option(
            "--model",
            "-m",
            envvar="AMR_MODEL",
            help="A name from `amr models`, or a folder. By default `default`, or an index's own.",
        ),
    ] = None
    tagger: options.Tagger = None
    encoder: options.Encoder = None
    slow: Annotated[
        int | None,
        Option(
            min=1,
            max=MOST_SLOW,
            metavar="N",
            help="Hear N times slower, for brief or high sounds. By default --like chooses.",
        ),
    ] = None
    speech_model: Annotated[
        str | None,
        Option(
            metavar="WHISPER",
            help="A Whisper, by hub name or folder. By default openai/whisper-base.",
        ),
    ] = None
    language: Annotated[
        str | None,
        Option(metavar="CODE", help="The spoken language, as in de. By default detected."),
    ] = None
    transcript: Annotated[
        str | None,
        Option(
            metavar="FILE",
            help="Take the words from an .srt, .vtt or .json; `beside` takes each recording's own.",
        ),
    ] = None
    device: options.Device = "auto"
    engine: options.EngineChoice = "auto"
    no_cache: options.NoCache = False

    @property
    def inputs(self) -> list[Path]:
        return [Path(self.transcript)] if self.transcript else []

    def load(self) -> Model:
        settings = asdict(self)
        name, no_cache = settings.pop("name"), settings.pop("no_cache")
        return Model(name or DEFAULT_MODEL, cache=not no_cache, **settings)

    def open_index(self, folder: Path, heard: Selection) -> "Index":
        from amr_cli.index.index import Index

        if self.encoder:
            raise AmrError("an index has its own encoders; leave out --encoder")
        if self.speech_model or self.language or self.transcript:
            raise AmrError("an index has its own words; give the speech options to `amr index`")
        index = Index(
            folder,
            device=self.device,
            engine=self.engine,
            cache=not self.no_cache,
            tagger=self.tagger,
        )
        index.folder.require(self.name, heard.channel, heard.track, self.slow)
        return index


@contextmanager
def opened(
    paths: Sequence[Path],
    folder: Path | None,
    part: options.Part,
    times: options.Times,
    outputs: Outputs,
    choice: ModelChoice,
) -> Iterator[tuple[Model, Collection]]:
    """The files, or the index in `folder`. Their audio can be read again until the context ends.

    Whatever can be refused is, before a model has to be downloaded.
    """
    require_one_source(paths, folder)
    selection, clock = part.selection(), times.wall_clock()
    timed = clock if outputs.needs_times or outputs.clips or clock.filters else None
    if folder:
        from amr_cli.index.index import IndexCollection

        index = choice.open_index(folder, selection)
        contents = index.contents(timed)
        # Thousands of paths take a while to work out, and only a file or one format can clash.
        may_clash = outputs.path or outputs.plot or outputs.html or outputs.form in FOR_ONE_FILE
        outputs.check([file.path for file in contents.files.values()] if may_clash else [])
        outputs.keep_out_of(folder)
        yield index.model, IndexCollection(index, contents, selection)
        return

    listing, in_periods = survey(paths), outputs.count_by in ("hour", "day")
    outputs.check(listing.files)
    options.check_outputs([outputs.path], True, choice.inputs)
    listing.drop_clips(named_too=in_periods)
    if STDIN in listing.files and os.isatty(0):
        raise AmrError("standard input is a terminal; pipe audio in, or name a file")
    if len(listing.files) == 1 and not is_pipe(only := listing.files[0]):
        _require_audio(only, selection.track)
    model = choice.load()
    states = {path: fingerprint(path) for path in listing.files if os.path.isfile(path)}
    with as_files(listing.files, read_twice=outputs.reread_audio) as sources:
        files = Files(model.extractor_for, sources, selection, clock=timed, each_once=in_periods)
        files.failures += len(listing.faults)
        try:
            yield model, files
        finally:
            for path, state in states.items():
                if str(path) in files.files and has_changed(path, state):
                    log.warning("%s: %s", path, CHANGED)
    listing.close(failed=files.unread)


def _require_audio(path: Path, track: int | None) -> None:
    """Before the first search's download. Later ones may need no decoder, which is slow to load."""
    if not (os.path.isfile(path) and os.path.isdir(graphs_folder())):
        from amr_cli.audio.reading import AudioFile

        with AudioFile(path, track=track):
            pass


def require_one_source(paths: Sequence[Path], index: Path | None) -> None:
    if bool(paths) == bool(index):
        raise AmrError("give recordings or --index, but not both" if paths else "give a recording")


def split_arguments(
    arguments: list[str] | None, asked: options.Asked, index: Path | None, optional: bool = False
) -> tuple[list[Path], list[str]]:
    """The recordings and the queries. The last argument is the query, unless that is `optional`."""
    arguments, queries, said = arguments or [], asked.query or [], asked.phrases
    topics = asked.about or []
    if not queries and not (
        (optional or said or topics or asked.like) and _ends_in_audio(arguments, index)
    ):
        words = list(takewhile(_is_a_bare_word, reversed(arguments)))
        if asked.said and words and not index:
            phrase = " ".join([asked.said[-1], *words[::-1]])
            raise AmrError(
                f'put several words in quotes: --said "{phrase}"; or give a sound with -q'
            )
        *arguments, query = _with_query_last(arguments, index)
        queries = [query]
    queries = [*queries, *map(quoted, said), *map(about, topics)]
    check_queries(queries)
    for query in queries:
        check_quotes(query)
    return list(map(Path, arguments)), list(dict.fromkeys(queries))


def _is_named_as_audio(argument: str) -> bool:
    return argument == "-" or Path(argument).suffix.lower() in EXTENSIONS


def _is_a_bare_word(argument: str) -> bool:
    return bool(re.fullmatch(r"\w[\w',-]*", argument)) and not os.path.lexists(argument)


def _ends_in_audio(arguments: list[str], index: Path | None) -> bool:
    *_, last = arguments or [""]
    return not last or _is_named_as_audio(last) or (os.path.exists(last) and not index)


def _with_query_last(arguments: list[str], index: Path | None) -> list[str]:
    if index:
        if len(arguments) != 1:
            raise AmrError(
                'give the index and one query, in quotes: amr search --index DIR "a dog"'
            )
        return arguments
    *others, last = arguments or [""]
    # A query may be a folder's name by chance, but then the audio exists too.
    swapped = os.path.exists(last) and not any(map(os.path.exists, others)) and "-" not in others
    if not others or _is_named_as_audio(last) or swapped:
        raise AmrError('give the audio first and the query last: amr search clip.wav "a dog"')
    if words := list(takewhile(_is_a_bare_word, reversed(others[1:]))):
        raise AmrError(
            f'put a query of several words in quotes: "{" ".join([*words[::-1], last])}"'
        )
    return arguments
