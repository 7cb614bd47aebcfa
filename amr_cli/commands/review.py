"""`amr review`."""

import logging
import threading
import webbrowser
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Argument, Option

from amr_cli.audio.discovery import survey
from amr_cli.commands import options
from amr_cli.commands.searching import ModelChoice, open_index, require_one_source, split_arguments
from amr_cli.features.extraction import Selection
from amr_cli.search.examples import gather
from amr_cli.search.marks import read_marks
from amr_cli.support.errors import AmrError

log = logging.getLogger(__name__)


def review(
    arguments: Annotated[
        list[str] | None,
        Argument(metavar="AUDIO... [QUERY]", help="Files or folders; a query to begin with."),
    ] = None,
    query: Annotated[str | None, Option("--query", "-q", help="Instead of QUERY.")] = None,
    folder: options.IndexFolder = None,
    like: options.Like = None,
    unlike: options.Unlike = None,
    marks: Annotated[Path, Option(help="The CSV that keeps the marks.")] = Path("marks.csv"),
    port: Annotated[int, Option(min=0, max=65535, help="By default, any that is free.")] = 0,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
    channel: options.Channel = None,
    track: options.Track = None,
    model_name: options.ModelUnlessIndexed = None,
    device: options.Device = "auto",
    engine: options.EngineChoice = "auto",
    no_cache: options.NoCache = False,
) -> None:
    """Mark hits right or wrong on a local page, and have the rest ranked again."""
    from amr_cli.index.temporary import index_of
    from amr_cli.review.server import Api, listen, serve
    from amr_cli.review.session import Session

    paths, texts = split_arguments(arguments or [], [query] if query else [], folder, optional=True)
    require_one_source(paths, folder)
    if marks.suffix.lower() != ".csv":
        raise AmrError(f"--marks {marks}: its name must end in .csv")
    earlier = read_marks(marks) if marks.exists() else []
    choice = ModelChoice(model_name, None, device, engine, not no_cache)
    heard = Selection(channel=channel, track=track)
    with ExitStack() as stack:
        listener = stack.enter_context(listen(port))
        if not folder:
            listing, folder = survey(paths), Path(stack.enter_context(TemporaryDirectory()))
            listing.close(index_of(listing.files, choice.load(), heard, folder))
        index = open_index(folder, heard, choice)
        examples = (
            gather(texts, like or (), unlike or (), index.encode)[0] if like or unlike else None
        )
        # A session goes on with the query that it was last at.
        last = [mark.query for mark in earlier[-1:]]
        first = (examples.text or "") if examples else next(iter(texts or last), "")

        def announce(address: str) -> None:
            print(address, flush=True)
            log.info("open that address; marks are saved in %s, and Ctrl-C ends it", marks)
            if not no_browser:
                threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

        serve(Api(Session(index, marks, examples), first), listener, announce)
