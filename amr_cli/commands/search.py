"""`amr search`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from amr_cli.commands import options
from amr_cli.commands.reporting import Outputs, choose_format
from amr_cli.commands.searching import ModelChoice, opened, split_arguments
from amr_cli.model.manifest import Decoder
from amr_cli.search.moment import STANDARD_COUNT, Moment
from amr_cli.search.observers import Curves, NearMisses
from amr_cli.search.results import Results
from amr_cli.search.wall_clock import WallClock
from amr_cli.support.errors import AmrError, counted
from amr_cli.support.timeline import clock


def search(
    arguments: Annotated[
        list[str] | None,
        Argument(metavar="AUDIO... QUERY", help="Files, folders or - for standard input; a query."),
    ] = None,
    query: options.Queries = None,
    said: options.Said = None,
    like: options.Like = None,
    unlike: options.Unlike = None,
    index: options.IndexFolder = None,
    top_k: Annotated[
        int | None,
        Option(
            "--top-k",
            "-k",
            min=1,
            max=1000,
            help="Moments for each query. By default 10, or all with -o unless it is JSON.",
        ),
    ] = None,
    every: Annotated[
        bool, Option("--all", help="Give every moment that is confident enough.")
    ] = False,
    min_confidence: options.MinConfidence = None,
    start: options.Start = None,
    end: options.End = None,
    channel: options.Channel = None,
    track: options.Track = None,
    show_clock: options.Clock = False,
    clock_format: options.ClockFormat = None,
    timezone: options.Timezone = None,
    between: options.Between = None,
    since: options.Since = None,
    until: options.Until = None,
    level: options.Level = False,
    count_by: options.CountBy = None,
    form: options.OutputFormat = None,
    as_json: options.AsJsonLines = False,
    output: options.Output = None,
    fps: options.Fps = None,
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
    speech_model: options.SpeechModel = None,
    language: options.Language = None,
    decoder: Annotated[
        Decoder | None, Option(help="The rule that ranks spans. By default the model's.")
    ] = None,
    device: options.Device = "auto",
    engine: options.EngineChoice = "auto",
    no_cache: options.NoCache = False,
) -> None:
    """Find the moments that match a description. Exits 0 if any, 1 if none, 2 on an error."""
    paths, texts = split_arguments(arguments or [], query or [], index, bool(like), said)
    if count_by and min_confidence == 0:
        raise AmrError("--count-by counts confident moments; give a --min-confidence above 0")
    form = choose_format(form, as_json, output)
    wall_clock = WallClock(clock_format, timezone, between, since, until)
    outputs = Outputs(
        form,
        output,
        overwrite,
        clips,
        pad,
        plot,
        html,
        clock=show_clock,
        count_by=count_by,
        level=level,
        fps=options.frame_rate(fps),
    )
    options.keep_examples([output, plot, html], [*(like or ()), *(unlike or ())])
    selection = options.selection(start, end, channel, track)
    choice = ModelChoice(
        model_name, tagger, device, engine, not no_cache, encoder, speech_model, language
    )
    with opened(paths, index, selection, outputs, choice, wall_clock) as (model, collection):
        queries = model.queries(texts, like or (), unlike or (), collection.example_source())
        keeps_all = outputs.is_a_record and top_k is None and min_confidence != 0
        most = None if every or count_by or keeps_all else top_k or STANDARD_COUNT
        settings = model.settings(queries, most, min_confidence, decoder)
        misses = NearMisses(settings)
        curves = [Curves(collection.results)] if outputs.draws_curves else []
        found = collection.search(queries, settings, [misses, *curves])
        results = collection.rank(found, [query.name for query in queries], most)
        # A query that cannot be answered has had its line already.
        names = [query.name for query in queries if query.answerable]
        status = outputs.report(results, _hints(names, found, results, misses))
    raise Exit(status)


def _hints(
    queries: Sequence[str], found: Sequence[Moment], results: Results, misses: NearMisses
) -> Iterator[str]:
    """What the results leave out."""
    settings = misses.settings
    hidden = Counter(moment.query for moment in found if settings.min_confidence)
    shown = Counter(moment.query for moment in results.moments)
    hidden.subtract(shown)
    for query in queries:
        name = query if '"' in query else f'"{query}"'
        if not shown[query] and (miss := misses.best.get(query)):
            where = f" of {miss.file}" * (len(results.files) > 1)
            yield (
                f"nothing found for {name}; the best span was {clock(miss.start)} to "
                f"{clock(miss.end)}{where}, with confidence {miss.confidence:.2f} "
                f"(--min-confidence is {settings.min_confidence:g})"
            )
        elif not shown[query]:
            yield f"nothing found for {name}"
        elif (count := hidden[query]) > 0:
            more = "at least " * (not results.exhaustive) + counted(count, "more confident moment")
            yield f"{more} of {name} not shown (-k is {settings.top_k}); --all shows every one"
