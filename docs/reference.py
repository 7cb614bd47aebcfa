"""Writes commands.md from `--help`. With --check, fails instead if that page is stale."""

import sys
from pathlib import Path

import typer

from amr_cli.commands.main import application


def page() -> str:
    root = typer.main.get_command(application())
    top = root.context_class(root, info_name="amr", terminal_width=100, **root.context_settings)
    helps = {"amr": root.get_help(top)}
    for name, command in root.commands.items():
        helps[f"amr {name}"] = command.get_help(root.context_class(command, top, name))
    sections = (f"## {name}\n\n```text\n{text}\n```\n" for name, text in helps.items())
    return "\n".join(["# Commands\n\nGenerated from `--help` by `make reference`.\n", *sections])


if __name__ == "__main__":
    path = Path(__file__).with_name("commands.md")
    if "--check" in sys.argv:
        sys.exit(path.read_text(encoding="utf-8") != page())
    path.write_text(page(), encoding="utf-8")
