"""`amr search`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from amr_cli.commands import options
from amr_cli.commands.reporting import Outputs, choose_format
from amr_cli.commands.searching import ModelChoice, prepare, split_arguments
from amr_cli.moments.decoders import Decoder
from amr_cli.search.collection import Search
from amr_cli.search.results import Results
from amr_cli.support.errors import AmrError
from amr_cli.support.timeline import clock

log = logging.getLogger(__name__)


def search(
    arguments: Annotated[
        list[str] | None,
        Argument(metavar="AUDIO... QUERY", help="Files, folders or - for standard input; a query."),
    ] = None,
    query: options.Queries = None,
    like: options.Like = None,
    unlike: options.Unlike = None,
    index: options.IndexFolder = None,
    top_k: Annotated[int, Option("--top-k", "-k", min=1, max=1000, help="Moments a query.")] = 10,
    every: Annotated[bool, Option("--all", help="Every moment that is confident enough.")] = False,
    min_confidence: Annotated[
        float | None, Option(min=0, max=1, help="By default the model's own; 0 turns it off.")
    ] = None,
    start: options.Start = None,
    end: options.End = None,
    channel: options.Channel = None,
    track: options.Track = None,
    show_clock: options.Clock = False,
    count_by: options.CountBy = None,
    form: options.OutputFormat = None,
    as_json: options.AsJsonLines = False,
    output: options.Output = None,
    clips: options.Clips = None,
    pad: options.Pad = 0.0,
    plot: Annotated[
        Path | None, Option(help="Draw the spectrogram and spans, or the totals.")
    ] = None,
    html: Annotated[Path | None, Option(help="Write a page that plays each hit.")] = None,
    overwrite: options.Overwrite = False,
    model_name: options.ModelUnlessIndexed = None,
    tagger: options.Tagger = None,
    encoder: options.Encoder = None,
    decoder: Annotated[Decoder | None, Option(help="By default the model's own.")] = None,
    device: options.Device = "auto",
    engine: options.EngineChoice = "auto",
    no_cache: options.NoCache = False,
) -> None:
    """Find the moments that match a description. Exits 0 if any, 1 if none, 2 on an error."""
    paths, texts = split_arguments(arguments or [], query or [], index, optional=bool(like))
    if count_by and min_confidence == 0:
        raise AmrError("--count-by counts confident moments; give a --min-confidence above 0")
    form = choose_format(form, as_json, output)
    outputs = Outputs(form, output, overwrite, clips, pad, plot, html, False, show_clock, count_by)
    options.keep_examples([output, plot, html], [*(like or ()), *(unlike or ())])
    selection = options.selection(start, end, channel, track)
    choice = ModelChoice(model_name, tagger, device, engine, not no_cache, encoder)
    run = prepare(paths, index, selection, outputs, choice)
    queries = run.model.with_examples(texts, like or (), unlike or (), run.example_source())
    most = None if every or count_by else top_k
    job = run.model.plan(queries, top_k=most, min_confidence=min_confidence, decoder=decoder)
    raise Exit(run.carry_out(job, "searching", _explain))


def _explain(job: Search, results: Results) -> None:
    # A query that cannot be answered has had its line already.
    for query in (asked.name for asked in job.queries if asked.answerable):
        if miss := results.near_misses.get(query):
            where = f" of {miss.file}" * (len(results.files) > 1)
            log.info(
                'nothing found for "%s"; the best span was %s to %s%s, with confidence %.2f '
                "(--min-confidence is %g)",
                *(query, clock(miss.start), clock(miss.end), where),
                *(miss.confidence, job.min_confidence),
            )
        elif not results.of(query):
            log.info('nothing found for "%s"', query)
        elif hidden := results.hidden.get(query):
            log.info(
                '%s%d more confident %s of "%s" not shown (-k is %d); --all shows every one',
                "" if results.exhaustive else "at least ",
                *(hidden, "moment" if hidden == 1 else "moments", query, job.top_k),
            )
