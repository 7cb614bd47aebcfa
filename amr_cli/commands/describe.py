"""`amr describe`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from amr_cli.commands import options
from amr_cli.commands.reporting import Outputs, choose_format
from amr_cli.commands.searching import Run
from amr_cli.search.collection import Search
from amr_cli.search.model import Model
from amr_cli.search.results import Results
from amr_cli.store.catalogue import DEFAULT_MODEL

log = logging.getLogger(__name__)


def describe(
    paths: Annotated[
        list[Path], Argument(metavar="AUDIO...", help="Files, folders or - for standard input.")
    ],
    min_confidence: Annotated[
        float | None,
        Option(min=0.01, max=1, help="By default the model's own, which is above a search's."),
    ] = None,
    start: options.Start = None,
    end: options.End = None,
    channel: options.Channel = None,
    track: options.Track = None,
    form: options.OutputFormat = None,
    as_json: options.AsJsonLines = False,
    output: options.Output = None,
    clips: options.Clips = None,
    pad: options.Pad = 0.0,
    overwrite: options.Overwrite = False,
    model_name: options.ModelName = DEFAULT_MODEL,
    tagger: options.Tagger = None,
    device: options.Device = "auto",
    engine: options.EngineChoice = "auto",
    no_cache: options.NoCache = False,
) -> None:
    """List the sounds that are heard, and when. Exits 0 if any, 1 if none, 2 on an error."""
    form = choose_format(form, as_json, output)
    outputs = Outputs(form, output, overwrite, clips, pad, by_sound=True)
    run = Run.checked(paths, options.selection(start, end, channel, track), outputs)
    model = Model(model_name, device=device, engine=engine, cache=not no_cache, tagger=tagger)
    raise Exit(run.carry_out(model, model.plan_description(min_confidence), "describing", _explain))


def _explain(job: Search, results: Results) -> None:
    if not results.moments:
        log.info("no known sound was heard (--min-confidence is %g)", job.min_confidence)
