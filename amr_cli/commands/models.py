"""`amr models`."""

import json
import shutil
import textwrap
from typing import Annotated, Any

from typer import Argument

from amr_cli.commands import options
from amr_cli.encoders.specs import CLAP_SOURCES, clap_source
from amr_cli.model.stored import bundled_models, locate
from amr_cli.query.meaning import listed_sounds
from amr_cli.search.results import one_line

UNTRAINED = (
    "any sound, with no training; its accuracy is unmeasured and its confidence uncalibrated"
)


def models(
    name: Annotated[str | None, Argument(metavar="[MODEL]", help="A name or a folder.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """List the models, and the sounds that each was trained on."""
    width = shutil.get_terminal_size().columns
    for entry in map(_describe, [name] if name else [*bundled_models(), *CLAP_SOURCES]):
        if as_json:
            print(json.dumps(entry))
            continue
        print(one_line(entry["name"]))
        for line in (" + ".join(entry["encoders"]), entry["note"], ", ".join(entry["sounds"])):
            if line:
                print(textwrap.indent(textwrap.fill(one_line(line), width - 2), "  "))


def _describe(name: str) -> dict[str, Any]:
    _, manifest, _, tagger = locate(name)
    pair, sounds = manifest.encoders or manifest.feature_encoders, listed_sounds(manifest)
    if tagger:
        return {"name": name, "encoders": [clap_source(tagger)], "note": UNTRAINED, "sounds": []}
    if pair is None:
        note = "trained on feature files: it evaluates, and needs --encoder to search"
    else:
        note = f"trained on {len(sounds)} sounds" if sounds else "trained on captions"
    if manifest.export:
        note += f"; exported, with {manifest.export.precision} encoders"
    encoders = list(dict.fromkeys([pair.audio.source, pair.text.source])) if pair else []
    return {"name": name, "encoders": encoders, "note": note, "sounds": sounds}
