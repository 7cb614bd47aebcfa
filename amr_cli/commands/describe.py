"""`amr describe`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from amr_cli.commands import options
from amr_cli.commands.groups import Without
from amr_cli.commands.reporting import Outputs
from amr_cli.commands.searching import ModelChoice, opened


def describe(
    paths: Annotated[
        list[Path] | None,
        Argument(metavar="AUDIO...", help="Files, folders or - for standard input."),
    ] = None,
    *,
    index: options.IndexFolder = None,
    min_confidence: Annotated[
        float | None,
        Option(min=0.01, max=1, help="Leave out moments below this. The default is strict."),
    ] = None,
    part: options.Part,
    times: options.Times,
    outputs: Annotated[Outputs, Without({"plot", "html"})],
    choice: Annotated[ModelChoice, Without({"encoder", "speech_model", "language", "transcript"})],
) -> None:
    """List the sounds that are heard, and when. Exits 0 if any, 1 if none, 2 on an error."""
    with opened(paths or [], index, part, times, outputs, choice) as (model, collection):
        results = model.describe_in(collection, min_confidence)
        nothing = f"no known sound was heard (--min-confidence is {results.min_confidence:g})"
        status = outputs.report(results, [] if results.moments else [nothing], by_sound=True)
    raise Exit(status)
