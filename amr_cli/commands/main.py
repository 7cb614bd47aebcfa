"""The `amr` program: its commands, its messages and its exit status."""

import glob
import logging
import os
import sys
from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Annotated

import typer

from amr_cli import __version__
from amr_cli.commands.groups import with_groups_spread
from amr_cli.commands.help import GroupedHelp
from amr_cli.commands.messages import Messages
from amr_cli.support.errors import AmrError

log = logging.getLogger("amr_cli")

ERROR = 2

SEARCHING = (
    "search",
    "cut",
    "describe",
    "transcribe",
    "listen",
    "review",
    "index",
    "models",
    "cache",
)
TRAINING = "train", "evaluate", "synth", "download", "export"
COMMANDS = (*SEARCHING, *TRAINING)


def application(arguments: Sequence[str] = ()) -> typer.Typer:
    """If the arguments name a command, only that is imported: `commands.NAME` has `NAME`."""
    app = typer.Typer(
        rich_markup_mode=None, context_settings={"help_option_names": ["-h", "--help"]}
    )
    app.callback(invoke_without_command=True)(root)
    for name in set(arguments[:1]) & set(COMMANDS) or COMMANDS:
        command = resolve_name(f"amr_cli.commands.{name}:{name}")
        app.command(cls=GroupedHelp)(with_groups_spread(command))
    return app


def root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    """Search a recording by describing a sound: amr search clip.wav "dog barking"."""
    if version or not context.invoked_subcommand:
        print(f"amr {__version__}" if version else context.get_help())
        raise typer.Exit


def run(arguments: list[str]) -> int:
    log.handlers, log.propagate = [messages := Messages()], False
    log.setLevel(logging.INFO)
    try:
        command = typer.main.get_command(application(arguments))
        if sys.platform == "win32":
            arguments = [word for argument in arguments for word in _expanded(argument)]
        return command.main(arguments, "amr", standalone_mode=False) or 0
    except Exception as error:
        if os.environ.get("AMR_DEBUG"):
            raise
        messages.flush()
        log.error("%s", _describe(error))
        return ERROR
    finally:
        messages.flush()


def _expanded(argument: str) -> list[str]:
    """Windows leaves wildcards to the program. Typer's expansion would alter $ and % too."""
    has_wildcard = "*" in argument or "?" in argument
    matches = glob.glob(argument.replace("[", "[[]")) if has_wildcard else []
    return sorted(matches) or [argument]


def _describe(error: Exception) -> str:
    if isinstance(error, AmrError):
        return str(error)
    if isinstance(error, typer.TyperException):
        return f"{error.format_message().rstrip('.')}; see --help"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return f"unexpected {type(error).__name__}: {error}; AMR_DEBUG=1 shows where"
