"""What `search` and `describe` share: checks before the work, and where its results go."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from amr_cli.audio.pipes import STDIN, is_pipe
from amr_cli.commands import options
from amr_cli.output.formats import FOR_ONE_FILE, Format, format_for, render
from amr_cli.search.results import Results
from amr_cli.support.errors import AmrError
from amr_cli.support.files import write_text


@dataclass(frozen=True)
class Outputs:
    form: Format
    path: Path | None
    overwrite: bool
    clips: Path | None = None
    pad: float = 0.0
    plot: Path | None = None
    html: Path | None = None

    @property
    def reread_audio(self) -> bool:
        return bool(self.clips or self.plot or self.html or self.form == "raven")

    def check(self, files: list[Path]) -> None:
        if self.form in FOR_ONE_FILE and len(files) > 1:
            raise AmrError(
                f"the {self.form} format cannot name files; search one, or use raven or csv"
            )
        options.check_picture(self.plot)
        options.check_outputs([self.path, self.plot, self.html], self.overwrite, files)

    def print(self, results: Results, by_sound: bool = False) -> None:
        """`by_sound` gives a table one line for each query, not one for each moment."""
        if self.path:
            write_text(self.path, render(results, self.form, by_sound))
        elif self.form == "table" and sys.stdout.isatty():
            from rich.console import Console

            from amr_cli.output.table import show

            show(results, Console(), by_sound)
        else:
            text = render(results, self.form, by_sound)
            try:
                sys.stdout.buffer.write(text.encode(errors="backslashreplace"))
                sys.stdout.flush()
            except BrokenPipeError:
                # The reader has had enough, as with `| head`. Python flushes again at exit.
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

    def write_extras(self, results: Results) -> None:
        if self.plot:
            from amr_cli.output.plot import write_plot

            write_plot(results, self.plot)
        if self.html:
            from amr_cli.output.page import write_page

            write_page(results, self.html, self.pad)
        if self.clips:
            from amr_cli.output.clips import write_clips

            write_clips(results, self.clips, self.pad, self.overwrite)


def choose_format(form: Format | None, as_json: bool, output: Path | None) -> Format:
    if as_json and form not in (None, "jsonl"):
        raise AmrError(f"--json and --format {form} disagree; give one")
    if as_json:
        return "jsonl"
    return form or (format_for(output) if output else "table" if sys.stdout.isatty() else "jsonl")


def fail_early(files: list[Path]) -> None:
    """A lone bad file should not have to wait for a model to be downloaded."""
    from amr_cli.audio.reading import AudioFile

    if files == [STDIN] and sys.stdin.isatty():
        raise AmrError("standard input is a terminal; pipe audio in, or name a file")
    if len(files) == 1 and not is_pipe(files[0]):
        with AudioFile(files[0]):
            pass


def exit_status(results: Results) -> int:
    """As grep's."""
    return 2 if results.failures else 0 if results.moments else 1
