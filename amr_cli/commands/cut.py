"""`amr cut`."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from amr_cli.audio.discovery import survey
from amr_cli.audio.media import Media, probe
from amr_cli.audio.pipes import is_pipe
from amr_cli.commands import options
from amr_cli.commands.groups import Without
from amr_cli.commands.reporting import Outputs
from amr_cli.commands.searching import ModelChoice, opened, split_arguments
from amr_cli.editing.containers import container_for
from amr_cli.editing.lists import listed_moments
from amr_cli.editing.plan import Action, chosen, pieces
from amr_cli.editing.writing import write_recording, write_timeline
from amr_cli.output.formats import TIMELINES, format_for, require_writer
from amr_cli.search.results import one_line
from amr_cli.support.errors import AmrError, counted
from amr_cli.support.signals import exit_on_signals
from amr_cli.support.timeline import Span, clock

log = logging.getLogger(__name__)

DONE = {"remove": "removed", "mute": "muted", "keep": "kept"}


def cut(
    arguments: Annotated[
        list[str] | None,
        Argument(metavar="AUDIO... QUERY", help="A recording, or several with --keep; a query."),
    ] = None,
    *,
    asked: options.Asked,
    listing: Annotated[
        Path | None,
        Option("--from", help="Take the moments from a search's output or a review's marks."),
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="A sound or video file, or a timeline such as cuts.edl."),
    ] = None,
    mute: Annotated[bool, Option("--mute", help="Silence the moments instead.")] = False,
    keep: Annotated[bool, Option("--keep", help="Keep only the moments.")] = False,
    pad: Annotated[float, Option(min=0, max=3600, help="Seconds to add at each end.")] = 0.0,
    dry_run: Annotated[bool, Option("--dry-run", help="List the moments; write nothing.")] = False,
    min_confidence: options.MinConfidence = None,
    fps: options.Fps = None,
    overwrite: options.Overwrite = False,
    part: options.Part,
    choice: Annotated[ModelChoice, Without({"encoder"})],
) -> None:
    """Write a recording without the moments that match. Exits 1, writing nothing, if none do."""
    if mute and keep:
        raise AmrError("--mute and --keep do different things; give one")
    if not (output or dry_run):
        raise AmrError("say where to write, as in -o clean.wav, or add --dry-run")
    if min_confidence == 0:
        raise AmrError("only confident moments are cut; give a --min-confidence above 0")
    if listing and (any(asked.examples) or min_confidence or part.start or part.end):
        raise AmrError("--from takes its moments as they are; leave out the options of a search")
    action: Action = "mute" if mute else "keep" if keep else "remove"
    paths, texts = split_arguments(arguments, asked, None, optional=bool(listing))
    found = survey(paths)
    found.drop_clips(named_too=False)
    listed = listed_moments(listing, found.files, texts) if listing else None
    files = list(listed) if listed else found.files
    _check(files, action, output, overwrite, [listing] if listing else [])
    asked.keep_examples_from(output)
    frame_rate, failures = options.frame_rate(fps), len(found.faults)
    if listed is None:
        with opened(files, None, part, options.Times(), Outputs(), choice) as (model, collection):
            results = model.search_in(collection, texts, *asked.examples, None, min_confidence)
        listed = {file: [] for file in files}
        for moment in results.moments:
            listed[Path(moment.file)].append((moment.start, moment.end))
        if results.refused and not results.queries:
            raise Exit(2)
        failures += results.failures + len(results.refused)
    moments = {
        probe(file, part.track, frame_rate): spans for file, spans in listed.items() if spans
    }
    with exit_on_signals():
        has_cut = _cut(moments, action, pad, output, dry_run)
    raise Exit(2 if failures else 0 if has_cut else 1)


def _check(
    files: Sequence[Path], action: Action, output: Path | None, overwrite: bool, lists: list[Path]
) -> None:
    if len(files) > 1 and action != "keep":
        raise AmrError("cut one recording at a time; only --keep joins several")
    if any(map(is_pipe, files)):
        raise AmrError("a pipe cannot be cut, since it is read twice; save it to a file")
    options.check_outputs([output], overwrite, [*files, *lists])
    if output and (form := format_for(output)) in TIMELINES:
        require_writer(form)
    elif output:
        container_for(output)


def _cut(
    moments: Mapping[Media, Sequence[Span]],
    action: Action,
    pad: float,
    output: Path | None,
    dry_run: bool,
) -> bool:
    """Whether there was anything to cut."""
    form = format_for(output) if output else None
    may_show = output is None or (form not in TIMELINES and container_for(output).picture_codec)

    def in_frames(media: Media) -> bool:
        return form in TIMELINES or bool(media.size and may_show and action != "mute")

    spans = {media: chosen(media, own, pad, in_frames(media)) for media, own in moments.items()}
    every = [(media, *span) for media, own in spans.items() for span in own]
    if not every:
        log.info("nothing was found, so nothing was written")
        return False
    seconds = sum(end - start for _, start, end in every)
    whole = clock(sum(media.seconds for media in spans))
    total = f"{counted(len(every), 'moment')}, {clock(seconds)} of {whole}"
    if dry_run or output is None:
        for media, start, end in every:
            name = f"\t{one_line(str(media.path))}" * (len(spans) > 1)
            print(f"{clock(start, 2)}\t{clock(end, 2)}\t{end - start:.2f} s{name}")
        log.info("would %s %s", action, total)
        return True
    kept = [p for media, own in spans.items() for p in pieces(media, own, action, in_frames(media))]
    if not kept:
        raise AmrError(f"{every[0][0].path}: the moments cover all of it, so nothing would be left")
    if form and form in TIMELINES:
        write_timeline(kept, output, form)
    else:
        write_recording(kept, output, same_timing=action == "mute")
    log.info("%s %s; wrote %s", DONE[action], total, output)
    return True
