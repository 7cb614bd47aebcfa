"""`amr transcribe`."""

import json
import logging
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, cast, get_args

from typer import Argument, Exit, Option

from amr_cli.commands import options
from amr_cli.commands.groups import Without
from amr_cli.commands.searching import ModelChoice
from amr_cli.encoders.extraction import Selection
from amr_cli.encoders.recording import Recording
from amr_cli.encoders.transcript import Caption
from amr_cli.search.api import Model
from amr_cli.search.files import read_span
from amr_cli.search.results import one_line
from amr_cli.speech.sentences import SENTENCE_END
from amr_cli.support.cues import Cue, written
from amr_cli.support.errors import AmrError
from amr_cli.support.files import write_text

log = logging.getLogger(__name__)

Format = Literal["txt", "srt", "vtt", "json"]


def transcribe(
    audio: Annotated[Path, Argument(metavar="AUDIO", help="A file, or - for standard input.")],
    *,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Write a .txt, .srt, .vtt or .json file.")
    ] = None,
    named: Annotated[Format | None, Option("--format", help="By default plain text.")] = None,
    as_json: Annotated[bool, Option("--json", help="The same as --format json.")] = False,
    sounds: Annotated[
        bool, Option("--sounds", help="Add confident sounds, as in [applause].")
    ] = False,
    index: Annotated[
        Path | None, Option("--index", help="Take the words of AUDIO from this index.")
    ] = None,
    overwrite: options.Overwrite = False,
    part: options.Part,
    choice: Annotated[ModelChoice, Without({"encoder", "slow"})],
) -> None:
    """Give the words that are spoken. Exits 0 if there are any, 1 if none, 2 on an error."""
    form = named or ("json" if as_json else _format_for(output))
    options.check_outputs([output], overwrite, [audio, *choice.inputs])
    if index:
        model, recording = _indexed(index, audio, part.selection(), choice)
    else:
        model = choice.load()
        extractor = model.extractor_with(speech=True, sounds=sounds)
        recording = read_span(extractor, audio, part.selection())
    captions = model.transcribe(recording, sounds=sounds)
    if not captions:
        log.info("no words were heard")
    text = _rendered(captions, form)
    if output:
        write_text(output, text)
    else:
        sys.stdout.buffer.write(text.encode(errors="backslashreplace"))
    raise Exit(0 if captions else 1)


def _format_for(output: Path | None) -> Format:
    form = output.suffix.lower().removeprefix(".") if output else "txt"
    if form not in get_args(Format):
        raise AmrError(f"{output}: a transcript is .txt, .srt, .vtt or .json; or add --format")
    return cast(Format, form)


def _indexed(
    folder: Path, audio: Path, part: Selection, choice: ModelChoice
) -> tuple[Model, Recording]:
    index = choice.open_index(folder, part)
    return index.model, index.with_words(audio).within(part.start, part.end)


def _rendered(captions: Sequence[Caption], form: Format) -> str:
    if form == "json":
        words = [word._asdict() for caption in captions for word in caption.words]
        sounds = [
            {"sound": c.text.strip("[]"), "start": c.start, "end": c.end}
            for c in captions
            if not c.words
        ]
        return json.dumps({"words": words, "sounds": sounds}, ensure_ascii=False, indent=1) + "\n"
    cues = [Cue(c.start, c.end, "\n".join(map(one_line, c.text.split("\n")))) for c in captions]
    if form != "txt":
        return written(cues, form)
    endings = ("\n" if SENTENCE_END.search(c.text) or not c.words else " " for c in captions)
    text = "".join(one_line(cue.text) + end for cue, end in zip(cues, endings, strict=True))
    return text.rstrip() + "\n" * bool(text)
