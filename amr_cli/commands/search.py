"""`amr search`."""

from collections.abc import Iterator
from typing import Annotated

from typer import Argument, Exit, Option

from amr_cli.commands import options
from amr_cli.commands.reporting import Outputs
from amr_cli.commands.searching import ModelChoice, opened, split_arguments
from amr_cli.model.manifest import Decoder
from amr_cli.search.moment import STANDARD_COUNT
from amr_cli.search.results import Results
from amr_cli.support.errors import AmrError, counted
from amr_cli.support.timeline import clock


def search(
    arguments: Annotated[
        list[str] | None,
        Argument(metavar="AUDIO... QUERY", help="Files, folders or - for standard input; a query."),
    ] = None,
    *,
    asked: options.Asked,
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
    part: options.Part,
    times: options.Times,
    outputs: Outputs,
    choice: ModelChoice,
    decoder: Annotated[
        Decoder | None, Option(help="The rule that ranks spans. By default the model's.")
    ] = None,
) -> None:
    """Find the moments that match a description. Exits 0 if any, 1 if none, 2 on an error."""
    paths, texts = split_arguments(arguments, asked, index)
    if outputs.count_by and min_confidence == 0:
        raise AmrError("--count-by counts confident moments; give a --min-confidence above 0")
    asked.keep_examples_from(outputs.path, outputs.plot, outputs.html)
    keeps_all = outputs.is_a_record and top_k is None and min_confidence != 0
    most = None if every or outputs.count_by or keeps_all else top_k or STANDARD_COUNT
    with opened(paths, index, part, times, outputs, choice) as (model, collection):
        results = model.search_in(
            collection, texts, *asked.examples, most, min_confidence, decoder, outputs.display
        )
        status = outputs.report(results, _hints(results, not outputs.is_on_a_terminal))
    raise Exit(status)


def _hints(results: Results, names_the_best_span: bool) -> Iterator[str]:
    """What the results leave out."""
    for query in results.queries:
        name, shown = query if '"' in query else f'"{query}"', len(results.of(query))
        if not shown and results.unsure[query] and names_the_best_span:
            best = results.unsure[query][0]
            where = f" of {best.file}" * (len(results.files) > 1)
            yield (
                f"nothing found for {name}; the best span was {clock(best.start)} to "
                f"{clock(best.end)}{where}, with confidence {best.confidence:.2f} "
                f"(--min-confidence is {results.min_confidence:g})"
            )
        elif not shown:
            yield f"nothing found for {name}"
        elif (count := results.left_out[query]) and results.min_confidence:
            more = "at least " * (not results.exhaustive) + counted(count, "more confident moment")
            yield f"{more} of {name} not shown (-k is {shown}); --all shows every one"
