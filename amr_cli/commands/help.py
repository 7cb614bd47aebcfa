"""`--help` in groups, with the everyday options first."""

import re
from typing import Any

from typer.core import TyperCommand

GROUPS = {
    "Which part to hear": "--start --end --channel --track --slow",
    "Times of day and totals": "--clock --between --since --until --count-by --level --timezone "
    "--clock-format",
    "Plots, pages and timelines": "--plot --html --fps",
    "Spoken words": "--transcript --speech-model --language",
    "Models, decoders and engines": "--model --tagger --encoder --decoder --device --engine "
    "--no-cache",
}
"""They come after a command's other options, in this order."""
PLAIN_TYPES = {
    r"<(list\[)?str\]?>": "TEXT",
    r"<(list\[)?[pP]ath\]?>": "PATH",
    r"<(int|float)( range)?>": "NUMBER",
}


class GroupedHelp(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        headings = {flag: name for name, flags in GROUPS.items() for flag in flags.split()}
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        sections |= {name: [] for name in GROUPS}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                is_option = parameter.param_type_name == "option"
                heading = headings.get(parameter.opts[0], "Options") if is_option else "Arguments"
                usage, text = record
                for python_type, word in PLAIN_TYPES.items():
                    usage = re.sub(python_type, word * is_option, usage)
                sections[heading].append((usage.rstrip(), text))
        for heading, records in sections.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)
