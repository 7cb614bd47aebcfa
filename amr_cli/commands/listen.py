"""`amr listen`."""

import json
import logging
import os
import signal
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from amr_cli.audio.pipes import STDIN, is_pipe
from amr_cli.audio.start_time import start_time, why_no_time
from amr_cli.commands import options
from amr_cli.commands.groups import Without
from amr_cli.commands.searching import ModelChoice, split_arguments
from amr_cli.output.meter import meter
from amr_cli.search.results import one_line
from amr_cli.support.errors import AmrError
from amr_cli.support.streams import reader_has_left
from amr_cli.support.timeline import clock

if TYPE_CHECKING:
    from amr_cli.live.clips import LiveClips
    from amr_cli.live.clock import LiveClock
    from amr_cli.live.listener import Listener
    from amr_cli.live.source import Block, LiveSource
    from amr_cli.live.tracker import LiveMoment

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 0.2
STALLED_SECONDS = 2
KILLED_BY = 128


def listen(
    arguments: Annotated[
        list[str],
        Argument(metavar="SOURCE QUERY", help="- for a pipe, a growing file or a folder; a query."),
    ],
    *,
    asked: Annotated[options.Asked, Without({"said", "said_from", "about"})],
    min_confidence: Annotated[
        float | None, Option(min=0.01, max=1, help="Leave out moments below this.")
    ] = None,
    early: Annotated[
        bool, Option("--early", help="Also print a line when a sound begins.")
    ] = False,
    show_clock: Annotated[bool, Option("--clock", help="Add wall-clock times.")] = False,
    times: Annotated[options.Times, Without({"between", "since", "until"})],
    as_json: Annotated[bool, Option("--json", help="Print JSON Lines even on a terminal.")] = False,
    clips: options.Clips = None,
    pad: options.Pad = 0.0,
    overwrite: options.Overwrite = False,
    idle: Annotated[
        float | None,
        Option(
            min=0, help="Stop after this many seconds with no audio. For a file, 60 by default."
        ),
    ] = None,
    part: options.WholeRecordings,
    choice: Annotated[
        ModelChoice, Without({"encoder", "speech_model", "language", "transcript", "no_cache"})
    ],
) -> None:
    """Print each moment of live audio as soon as it has ended."""
    from amr_cli.live.clips import LiveClips
    from amr_cli.live.clock import LiveClock
    from amr_cli.live.following import follow
    from amr_cli.live.listener import Listener
    from amr_cli.live.source import LiveSource

    (path, *others), texts = split_arguments(arguments, asked, None)
    if others:
        raise AmrError("give one source to listen to; run amr listen once for each")
    if path == STDIN and os.isatty(0):
        raise AmrError("standard input is a terminal; pipe audio in, or name a file")
    wall_clock = times.wall_clock()
    if show_clock and path.is_file() and start_time(path, times.clock_format) is None:
        raise AmrError(f"{path}: {why_no_time(path, times.clock_format)}")
    cutter = LiveClips(clips, pad, overwrite) if clips else None
    model = choice.load()
    every = model.queries(texts, *asked.examples)
    if not (queries := [query for query in every if query.answerable]):
        raise Exit(2)
    listener = Listener(model, queries, min_confidence=min_confidence, early=early, name=str(path))
    live_clock = LiveClock(wall_clock) if show_clock else None
    lines = _Lines(as_json or not sys.stdout.isatty(), early, live_clock, cutter)
    with TemporaryDirectory() as scratch, _signals() as caught:
        source = LiveSource(
            follow(path, idle, Path(scratch)), part.channel, part.track, path.is_dir()
        )
        _follow(source, listener, lines, caught, tells_of_stalls=is_pipe(path))
    status = 2 if queries != every else 0 if lines.count or reader_has_left() else 1
    raise Exit(KILLED_BY + caught[0] if caught else status)


@dataclass
class _Lines:
    as_json: bool
    early: bool
    times: "LiveClock | None"
    clips: "LiveClips | None"
    count: int = 0

    def add(self, block: "Block") -> None:
        for keeper in filter(None, [self.times, self.clips]):
            keeper.add(block)

    def print(self, moments: "Iterable[LiveMoment]") -> None:
        for moment in moments:
            self.count += moment.final
            fields = {k: v for k, v in vars(moment).items() if k != "final" or self.early}
            del fields["text"]
            start, when = self.times.at(moment.start) if self.times else None, clock(moment.start)
            if start:
                fields["time"] = start.isoformat(timespec="milliseconds")
                when = start.isoformat(" ", "seconds")
            else:
                del fields["time"]
            if self.clips and moment.final:
                path = self.clips.write(moment, start)
                fields["clip"] = path and str(path)
            length = f"{moment.end - moment.start:.1f} s" if moment.final else "began"
            plain = f"{when}  {length:>7}  {moment.confidence:4.0%}  {one_line(moment.query)}"
            print(json.dumps(fields) if self.as_json else plain, flush=True)


def _follow(
    source: "LiveSource",
    listener: "Listener",
    lines: _Lines,
    caught: list[int],
    tells_of_stalls: bool,
) -> None:
    last_heard, stalled = None, False
    with meter() as show:
        try:
            while not (caught or reader_has_left()):
                block = source.take(PATIENCE_SECONDS)
                waited = time.monotonic() - last_heard if last_heard else 0
                if block:
                    if stalled and tells_of_stalls:
                        log.warning("the audio has resumed, after %.0f s", waited)
                    lines.add(block)
                    lines.print(listener.feed(block.mono, block.rate))
                    show(listener.seconds, {t.query.name: t.level for t in listener.trackers})
                    last_heard, stalled = time.monotonic(), False
                elif waited > STALLED_SECONDS and not stalled:
                    stalled = True
                    if tells_of_stalls:
                        log.warning("the audio has stalled at %s; waiting", clock(listener.seconds))
                    lines.print(listener.pause())
        except EOFError:
            pass
        finally:
            lines.print(listener.finish())


@contextmanager
def _signals() -> Iterator[list[int]]:
    """Those that ask it to stop, which it does only after telling of the moment in progress."""
    caught: list[int] = []
    before = {
        kind: signal.signal(kind, lambda number, _: caught.append(number))
        for kind in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield caught
    finally:
        for kind, handler in before.items():
            signal.signal(kind, handler)
