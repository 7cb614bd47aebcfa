"""`amr review`."""

import logging
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Argument, Option

from amr_cli.audio.discovery import survey
from amr_cli.commands import options
from amr_cli.commands.groups import Without
from amr_cli.commands.messages import flush_warnings
from amr_cli.commands.searching import ModelChoice, require_one_source, split_arguments
from amr_cli.search.examples import Request, gather
from amr_cli.search.marks import read_sheet, text_of
from amr_cli.support.errors import AmrError
from amr_cli.support.signals import exit_on_signals

log = logging.getLogger(__name__)


def review(
    arguments: Annotated[
        list[str] | None,
        Argument(metavar="AUDIO... [QUERY]", help="Files or folders; a query to begin with."),
    ] = None,
    *,
    asked: options.Asked,
    folder: options.IndexFolder = None,
    marks: Annotated[Path, Option(help="The CSV that keeps the marks.")] = Path("marks.csv"),
    port: Annotated[
        int, Option(min=0, max=65535, help="The port to serve on. By default any free one.")
    ] = 0,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
    fps: options.Fps = None,
    times: options.Times,
    part: options.WholeRecordings,
    choice: Annotated[ModelChoice, Without({"encoder"})],
) -> None:
    """Mark hits right or wrong on a local page, which ranks the rest again."""
    from amr_cli.index.index import IndexCollection
    from amr_cli.index.temporary import index_of
    from amr_cli.review.api import Api
    from amr_cli.review.launch import open_browser
    from amr_cli.review.marks_file import MarksFile
    from amr_cli.review.server import listen, serve
    from amr_cli.review.session import Session

    paths, texts = split_arguments(arguments, asked, folder, optional=True)
    if len(texts) > 1:
        raise AmrError("a review begins with one query; join the two, or leave one out")
    require_one_source(paths, folder)
    if marks.suffix.lower() != ".csv":
        raise AmrError(f"--marks {marks}: its name must end in .csv")
    earlier = read_sheet(marks).marks if marks.exists() else []
    # A review goes on with the query that it was last at.
    first = texts[0] if texts else earlier[-1].query if earlier else ""
    wall_clock, heard, frame_rate = times.wall_clock(), part.selection(), options.frame_rate(fps)
    with exit_on_signals(), ExitStack() as stack:
        listener = stack.enter_context(listen(port))
        scratch = Path(stack.enter_context(TemporaryDirectory()))
        if not folder:
            listing, folder = survey(paths), scratch / "index"
            listing.drop_clips(named_too=False)
            model, text = choice.load(), text_of(first)
            if any(asked.examples) and model.slow is None:
                model.slow = gather(texts, *asked.examples, model.example_source())[0].slow
            speech = any([*model.speech, model.transcript, text and model.asks_for_words(text)])
            listing.close(index_of(listing.files, model, heard, folder, speech))
            choice = replace(choice, speech_model=None, language=None, transcript=None)
        index = choice.open_index(folder, heard)
        contents = index.contents(wall_clock)
        if not any(file.wants(0, file.timeline.end) for file in contents.files.values()):
            raise AmrError(f"no recording has a time {wall_clock.filters}; see --clock-format")
        if any(asked.examples):
            source = IndexCollection(index, contents).example_source(index.model.example_source())
            opening = gather(texts, *asked.examples, source)[0]
        else:
            opening = Request("like the marks", text_of(first) or None, [], first)
        marks_file = MarksFile(marks)
        stack.callback(marks_file.read)  # Restores what a spreadsheet has just overwritten.

        def announce(address: str) -> None:
            flush_warnings()
            print(address, flush=True)
            log.info("open that address; marks are saved in %s, and Ctrl-C ends it", marks)
            if not no_browser:
                open_browser(address, scratch)

        serve(Api(Session(index, contents, marks_file, opening), frame_rate), listener, announce)
