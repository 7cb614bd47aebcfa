"""`amr search`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from amr_cli.commands import options
from amr_cli.commands.reporting import Outputs, search_hints
from amr_cli.commands.searching import ModelChoice, opened, split_arguments
from amr_cli.model.manifest import Decoder
from amr_cli.search.api import Wanted
from amr_cli.search.moment import STANDARD_COUNT
from amr_cli.support.errors import AmrError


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
            help="Moments for each query. By default 10, or all with -o.",
        ),
    ] = None,
    every: Annotated[
        bool, Option("--all", help="Give every moment that is confident enough.")
    ] = False,
    min_confidence: options.MinConfidence = None,
    save: Annotated[
        Path | None, Option(metavar="NAME.sound", help="Keep the fitted query, for --like.")
    ] = None,
    lengths: options.MomentLengths,
    part: options.Part,
    times: options.Times,
    outputs: Outputs,
    decoder: Annotated[
        Decoder | None, Option(help="The rule that ranks spans. By default the model's.")
    ] = None,
    choice: ModelChoice,
) -> None:
    """Find the moments that match a description. Exits 0 if any, 1 if none, 2 on an error."""
    paths, texts = split_arguments(arguments, asked, index)
    if outputs.count_by and min_confidence == 0:
        raise AmrError("--count-by counts confident moments; give a --min-confidence above 0")
    asked.keep_inputs_from(outputs.path, outputs.plot, outputs.html)
    options.check_outputs([save], outputs.overwrite, paths)
    keeps_all = outputs.is_a_record and top_k is None and min_confidence != 0
    most = None if every or outputs.count_by or keeps_all else top_k or STANDARD_COUNT
    with opened(paths, index, part, times, outputs, choice) as (model, collection):
        wanted = Wanted(most, min_confidence, decoder, lengths)
        if save:
            source = collection.example_source(model.example_source())
            saved = model.save_from(source, save, texts, *asked.examples, min_confidence)
            results = model.search_in(collection, saved, (), (), wanted, outputs.display)
        else:
            results = model.search_in(collection, texts, *asked.examples, wanted, outputs.display)
        status = outputs.report(results, search_hints(results, not outputs.is_on_a_terminal))
    raise Exit(status)
