"""`amr search`."""

import logging
import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from amr_cli.audio.discovery import EXTENSIONS, expand
from amr_cli.audio.inputs import as_files
from amr_cli.commands import options
from amr_cli.features.extraction import Selection
from amr_cli.moments.decoders import Decoder
from amr_cli.output.formats import FOR_ONE_FILE, Format, format_for, render
from amr_cli.query.query import check_queries
from amr_cli.search.model import Model
from amr_cli.search.results import Results
from amr_cli.store.catalogue import DEFAULT_MODEL
from amr_cli.support.errors import AmrError
from amr_cli.support.files import write_text
from amr_cli.support.timeline import clock, parse_time

log = logging.getLogger(__name__)


def search(
    arguments: Annotated[
        list[str],
        Argument(metavar="AUDIO... QUERY", help="Files, folders or - for standard input; a query."),
    ],
    query: Annotated[
        list[str] | None, Option("--query", "-q", help="Instead of QUERY. May repeat.")
    ] = None,
    top_k: Annotated[int, Option("--top-k", "-k", min=1, max=1000, help="Moments a query.")] = 10,
    every: Annotated[bool, Option("--all", help="Every moment that is confident enough.")] = False,
    min_confidence: Annotated[
        float | None, Option(min=0, max=1, help="By default the model's own; 0 turns it off.")
    ] = None,
    start: Annotated[str | None, Option(help="Search from here: seconds or h:mm:ss.")] = None,
    end: Annotated[str | None, Option(help="Search up to here.")] = None,
    channel: options.Channel = None,
    form: Annotated[
        Format | None, Option("--format", help="By default a table on a terminal, else jsonl.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="The same as --format jsonl.")] = False,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Write here; the extension suggests a format.")
    ] = None,
    clips: Annotated[Path | None, Option(help="Write each moment as a WAV in this folder.")] = None,
    pad: Annotated[float, Option(min=0, max=3600, help="Seconds around each clip.")] = 0.0,
    plot: Annotated[Path | None, Option(help="Draw the spectrogram, posterior and spans.")] = None,
    html: Annotated[Path | None, Option(help="Write a page that plays each hit.")] = None,
    overwrite: options.Overwrite = False,
    model_name: options.ModelName = DEFAULT_MODEL,
    decoder: Annotated[Decoder | None, Option(help="By default the model's own.")] = None,
    device: options.Device = "auto",
    engine: options.EngineChoice = "auto",
    no_cache: options.NoCache = False,
) -> None:
    """Find the moments that match a description. Exits 0 if any, 1 if none, 2 on an error."""
    paths, queries = _split(arguments, query)
    check_queries(queries)
    selection = Selection(parse_time(start or "0"), parse_time(end) if end else None, channel)
    files = expand(paths)
    form = _choose_format(form, as_json, output, len(files))
    options.check_picture(plot)
    options.check_outputs([output, plot, html], overwrite, files)
    _fail_early(files)

    model = Model(model_name, device=device, engine=engine, cache=not no_cache)
    with as_files(files, read_twice=bool(clips or plot or html or form == "raven")) as named:
        recordings = model.extractor.recordings(named, selection, "searching")
        most = None if every else top_k
        job = model.plan(queries, top_k=most, min_confidence=min_confidence, decoder=decoder)
        results = replace(job.run(recordings, named), channel=channel)
        if results.files:
            _print(results, form, output)
            _advise(model, results, job.min_confidence)
            _write_extras(results, clips, plot, html, pad, overwrite)
    raise Exit(2 if results.failures else 0 if results.moments else 1)


def _split(arguments: list[str], queries: list[str] | None) -> tuple[list[Path], list[str]]:
    if not queries:
        *arguments, last = arguments
        is_audio = last == "-" or Path(last).suffix.lower() in EXTENSIONS
        # A query may be a folder's name by chance, but then the audio exists too.
        swapped = os.path.exists(last) and not any(map(os.path.exists, arguments))
        if not arguments or is_audio or (swapped and "-" not in arguments):
            raise AmrError('give the audio first and the query last: amr search clip.wav "a dog"')
        queries = [last]
    return [Path(argument) for argument in arguments], list(dict.fromkeys(queries))


def _choose_format(form: Format | None, as_json: bool, output: Path | None, files: int) -> Format:
    if as_json and form not in (None, "jsonl"):
        raise AmrError(f"--json and --format {form} disagree; give one")
    if as_json:
        return "jsonl"
    form = form or (format_for(output) if output else "table" if sys.stdout.isatty() else "jsonl")
    if form in FOR_ONE_FILE and files > 1:
        raise AmrError(f"the {form} format cannot name files; search one, or use raven or csv")
    return form


def _fail_early(files: list[Path]) -> None:
    """A lone bad file should not have to wait for a model to be downloaded."""
    from amr_cli.audio.reading import STDIN, AudioFile

    if files == [STDIN] and sys.stdin.isatty():
        raise AmrError("standard input is a terminal; pipe audio in, or name a file")
    if len(files) == 1 and files != [STDIN] and not files[0].is_fifo():
        with AudioFile(files[0]):
            pass


def _print(results: Results, form: Format, output: Path | None) -> None:
    if output:
        write_text(output, render(results, form))
    elif form == "table" and sys.stdout.isatty():
        from rich.console import Console

        from amr_cli.output.table import show

        show(results, Console())
    else:
        try:
            sys.stdout.buffer.write(render(results, form).encode(errors="backslashreplace"))
            sys.stdout.flush()
        except BrokenPipeError:
            # The reader has had enough, as with `| head`. Python flushes again at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _advise(model: Model, results: Results, min_confidence: float) -> None:
    for query in results.queries:
        if nearest := model.nearest_sounds(query):
            log.warning(
                '"%s" is far from every sound that this model knows (nearest: %s); '
                "try --model clap, or teach it with `amr train --init %s --clips DIR`",
                *(query, ", ".join(nearest), model.name),
            )
        if miss := results.near_misses.get(query):
            where = f" of {miss.file}" * (len(results.files) > 1)
            log.info(
                'nothing found for "%s"; the best span was %s to %s%s, with confidence %.2f '
                "(--min-confidence is %g)",
                *(query, clock(miss.start), clock(miss.end), where),
                *(miss.confidence, min_confidence),
            )
        elif not results.of(query):
            log.info('nothing found for "%s"', query)


def _write_extras(
    results: Results,
    clips: Path | None,
    plot: Path | None,
    html: Path | None,
    pad: float,
    overwrite: bool,
) -> None:
    if plot:
        from amr_cli.output.plot import write_plot

        write_plot(results, plot)
    if html:
        from amr_cli.output.page import write_page

        write_page(results, html, pad)
    if clips:
        from amr_cli.output.clips import write_clips

        write_clips(results, clips, pad, overwrite)
