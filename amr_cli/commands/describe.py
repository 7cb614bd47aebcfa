"""`amr describe`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from amr_cli.commands import options
from amr_cli.commands.reporting import Outputs, choose_format
from amr_cli.commands.searching import ModelChoice, opened
from amr_cli.search import description
from amr_cli.search.wall_clock import WallClock


def describe(
    paths: Annotated[
        list[Path] | None,
        Argument(metavar="AUDIO...", help="Files, folders or - for standard input."),
    ] = None,
    index: options.IndexFolder = None,
    min_confidence: Annotated[
        float | None,
        Option(min=0.01, max=1, help="Leave out moments below this. The default is strict."),
    ] = None,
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
    overwrite: options.Overwrite = False,
    model_name: options.ModelUnlessIndexed = None,
    tagger: options.Tagger = None,
    device: options.Device = "auto",
    engine: options.EngineChoice = "auto",
    no_cache: options.NoCache = False,
) -> None:
    """List the sounds that are heard, and when. Exits 0 if any, 1 if none, 2 on an error."""
    form = choose_format(form, as_json, output)
    wall_clock = WallClock(clock_format, timezone, between, since, until)
    outputs = Outputs(
        form,
        output,
        overwrite,
        clips,
        pad,
        by_sound=True,
        clock=show_clock,
        count_by=count_by,
        level=level,
        fps=options.frame_rate(fps),
    )
    selection = options.selection(start, end, channel, track)
    choice = ModelChoice(model_name, tagger, device, engine, not no_cache)
    with opened(paths or [], index, selection, outputs, choice, wall_clock) as (model, collection):
        sounds, settings = model.every_sound(min_confidence)
        results = description.describe(collection, sounds, settings)
        nothing = f"no known sound was heard (--min-confidence is {settings.min_confidence:g})"
        status = outputs.report(results, [] if results.moments else [nothing])
    raise Exit(status)
