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
from amr_cli.commands.reporting import Outputs, search_hints
from amr_cli.commands.searching import ModelChoice, opened, split_arguments
from amr_cli.editing.containers import container_for
from amr_cli.editing.cutting import Cutting
from amr_cli.editing.lists import listed_moments
from amr_cli.editing.plan import Action, Edges, Target
from amr_cli.output.formats import TIMELINES, format_for, require_writer
from amr_cli.query.spoken import may_have_words, quoted_phrases
from amr_cli.search.api import Wanted
from amr_cli.search.display import Display
from amr_cli.search.results import one_line
from amr_cli.support.errors import AmrError, counted
from amr_cli.support.signals import exit_on_signals
from amr_cli.support.timeline import clock

log = logging.getLogger(__name__)

DONE = {"remove": "removed", "mute": "muted", "bleep": "bleeped", "keep": "kept"}


def cut(
    arguments: Annotated[
        list[str] | None,
        Argument(metavar="AUDIO... QUERY", help="A recording, or several with --keep; a query."),
    ] = None,
    *,
    asked: options.Asked,
    listing: Annotated[
        Path | None,
        Option("--from", help="Take the moments from a search's output, labels or marks."),
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="A sound or video file, or a timeline such as cuts.edl."),
    ] = None,
    mute: Annotated[bool, Option("--mute", help="Silence the moments instead.")] = False,
    bleep: Annotated[bool, Option("--bleep", help="Put a tone in their place instead.")] = False,
    keep: Annotated[bool, Option("--keep", help="Keep only the moments.")] = False,
    pad: Annotated[float, Option(min=0, max=3600, help="Seconds to add at each end.")] = 0.0,
    leave: Annotated[
        float, Option(min=0, max=3600, help="Seconds of each moment to leave, half at each end.")
    ] = 0.0,
    lengths: options.MomentLengths,
    dry_run: Annotated[bool, Option("--dry-run", help="List the moments; write nothing.")] = False,
    min_confidence: options.MinConfidence = None,
    fps: options.Fps = None,
    overwrite: options.Overwrite = False,
    part: options.Part,
    choice: Annotated[ModelChoice, Without({"encoder"})],
) -> None:
    """Write a recording without the moments that match. Exits 1, writing nothing, if none do."""
    others = {"--mute": mute, "--bleep": bleep, "--leave": leave}
    if keep and (other := next(filter(others.get, others), None)):
        raise AmrError(f"{other} and --keep do different things; give one")
    if not (output or dry_run):
        raise AmrError("say where to write, as in -o clean.wav, or add --dry-run")
    if min_confidence == 0:
        raise AmrError("only confident moments are cut; give a --min-confidence above 0")
    if listing and (any(asked.examples) or min_confidence or part.start or part.end):
        raise AmrError("--from takes its moments as they are; leave out the options of a search")
    action: Action = "bleep" if bleep else "mute" if mute else "keep" if keep else "remove"
    paths, texts = split_arguments(arguments, asked, None, optional=bool(listing))
    found = survey(paths)
    found.drop_clips(named_too=False)
    listed = listed_moments(listing, found.files, texts) if listing else None
    files = list(listed) if listed else found.files
    _check(files, action, output, overwrite, [listing] if listing else [])
    asked.keep_inputs_from(output)
    frame_rate, failures = options.frame_rate(fps), len(found.faults)
    phrases = [words for text in texts for words in quoted_phrases(text)]
    if listed is None:
        with opened(files, None, part, options.Times(), Outputs(), choice) as (model, collection):
            wanted = Wanted(None, min_confidence, lengths=lengths)
            results = model.search_in(collection, texts, *asked.examples, wanted, Display(rows=1))
            spoken = (model.query(text).heard_as for text in texts if may_have_words(text))
            phrases = [words for text in spoken for words in quoted_phrases(text)]
        if results.refused and not results.queries:
            raise Exit(2)
        for hint in search_hints(results, names_the_best_span=True) if results.files else ():
            log.warning("%s", hint)
        listed = {file: [] for file in files}
        for moment in results.moments:
            listed[Path(moment.file)].append(Target((moment.start, moment.end), moment.heard_as))
        failures += results.failures + len(results.refused)
    phrases += (
        w for own in listed.values() for target in own for w in quoted_phrases(target.query)
    )
    moments = {probe(file, part.track, frame_rate): own for file, own in listed.items() if own}
    cutting = Cutting(action, Edges(lengths, pad, leave), output, frozenset(phrases))
    with exit_on_signals():
        has_cut = _cut(cutting, moments, dry_run)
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
        if action == "bleep":
            raise AmrError("a timeline has no tone to put in; use --mute, or write a recording")
    elif output:
        container_for(output)


def _cut(cutting: Cutting, moments: Mapping[Media, Sequence[Target]], dry_run: bool) -> bool:
    """Whether there was anything to cut."""
    spans = cutting.spans(moments)
    every = [(media, *span) for media, own in spans.items() for span in own]
    if not every:
        log.info("there is nothing to %s, so nothing was written", cutting.action)
        return False
    seconds = sum(end - start for _, start, end in every)
    whole = clock(sum(media.seconds for media in spans))
    total = f"{counted(len(every), 'moment')}, {clock(seconds)} of {whole}"
    if dry_run:
        for media, start, end in every:
            name = f"\t{one_line(str(media.path))}" * (len(spans) > 1)
            print(f"{clock(start, 2)}\t{clock(end, 2)}\t{end - start:.2f} s{name}")
        log.info("would %s %s", cutting.action, total)
    else:
        cutting.write(spans)
        log.info("%s %s; wrote %s", DONE[cutting.action], total, cutting.output)
    return True
