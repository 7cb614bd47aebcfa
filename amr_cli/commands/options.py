"""Options that several commands share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Option

from amr_cli.audio.pipes import STDIN
from amr_cli.encoders.extraction import Selection
from amr_cli.model.runtime import Engine
from amr_cli.output.formats import Format
from amr_cli.search.counts import Period
from amr_cli.support.errors import AmrError
from amr_cli.support.extras import require_extra
from amr_cli.support.files import identity, require_absent
from amr_cli.support.timecode import FrameRate
from amr_cli.support.timeline import parse_time

PICTURE_SUFFIXES = (".png", ".svg", ".pdf")

ModelName = Annotated[
    str, Option("--model", "-m", envvar="AMR_MODEL", help="A name from `amr models`, or a folder.")
]
ModelUnlessIndexed = Annotated[
    str | None,
    Option(
        "--model",
        "-m",
        envvar="AMR_MODEL",
        help="A name from `amr models`, or a folder. By default `default`, or an index's own.",
    ),
]
Queries = Annotated[
    list[str] | None,
    Option("--query", "-q", help="A query, in place of QUERY. Repeat it for several."),
]
Said = Annotated[
    list[str] | None, Option(metavar="WORDS", help="Find where these words are spoken. May repeat.")
]
SpeechModel = Annotated[
    str | None,
    Option(
        metavar="WHISPER", help="A Whisper, by hub name or folder. By default openai/whisper-base."
    ),
]
Language = Annotated[
    str | None, Option(metavar="CODE", help="The spoken language, as in de. By default detected.")
]
Like = Annotated[
    list[str] | None,
    Option(
        metavar="EXAMPLE", help="Find sounds like this: FILE, FILE#t=START,END or a CSV of marks."
    ),
]
Unlike = Annotated[
    list[str] | None, Option(metavar="EXAMPLE", help="An example of what should not be found.")
]
IndexFolder = Annotated[
    Path | None, Option("--index", help="Search this index, in place of AUDIO.")
]
Clock = Annotated[
    bool, Option("--clock", help="Add wall-clock times, from files' names or metadata.")
]
ClockFormat = Annotated[
    str | None,
    Option(metavar="PATTERN", help="The strptime pattern of the time in names, or `metadata`."),
]
Timezone = Annotated[
    str | None,
    Option(metavar="ZONE", help="Show times in this zone, and assume it if none is stated."),
]
Between = Annotated[
    str | None, Option(metavar="HH:MM-HH:MM", help="Only these times of day, as in 22:00-07:00.")
]
Since = Annotated[str | None, Option(metavar="DATE", help="Only from this date, or date and time.")]
Until = Annotated[
    str | None, Option(metavar="DATE", help="Only up to this time, or through this date.")
]
Level = Annotated[bool, Option("--level", help="Add each moment's RMS and peak in dBFS.")]
CountBy = Annotated[Period | None, Option(help="Give totals instead of listing the moments.")]
Device = Annotated[str, Option(help="Where to run: auto, cpu, cuda, cuda:1 and so on.")]
EngineChoice = Annotated[
    Engine, Option(help="auto uses fast int8 ONNX graphs on a CPU; torch uses full precision.")
]
NoCache = Annotated[
    bool, Option("--no-cache", help="Do not use the cache of encoded audio and words.")
]
Channel = Annotated[
    int | None, Option(min=1, help="Hear one channel, counted from 1, instead of their mean.")
]
Track = Annotated[
    int | None, Option(min=1, help="Hear this sound track, counted from 1, not the default one.")
]
Tagger = Annotated[
    str | None,
    Option(
        "--tagger",
        metavar="TAGGER",
        help="Blend in a classifier's scores: yamnet, a .tflite file, a folder or a hub name.",
    ),
]
Encoder = Annotated[
    str | None,
    Option(
        "--encoder",
        metavar="ENCODER",
        help="What made the feature files that the model was trained on: msclap, or msclap:FOLDER.",
    ),
]
Start = Annotated[str | None, Option(help="Search from here: seconds or h:mm:ss.")]
End = Annotated[str | None, Option(help="Search up to here.")]
OutputFormat = Annotated[
    Format | None, Option("--format", help="By default a table on a terminal, and jsonl in a pipe.")
]
AsJsonLines = Annotated[bool, Option("--json", help="The same as --format jsonl.")]
Output = Annotated[
    Path | None,
    Option("--output", "-o", help="Write to this file, in the format of its extension."),
]
Fps = Annotated[
    str | None,
    Option(
        metavar="RATE",
        help="A timeline's frame rate if there is no picture, as in 25 or 29.97df. By default 30.",
    ),
]
MinConfidence = Annotated[
    float | None,
    Option(min=0, max=1, help="Leave out moments below this. By default the model's own limit."),
]
Clips = Annotated[Path | None, Option(help="Write each moment as a WAV in this folder.")]
Pad = Annotated[float, Option(min=0, max=3600, help="Seconds to add before and after each clip.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace output files that exist.")]
AudioDir = Annotated[Path | None, Option(help="The recordings that the annotations name.")]
Overrides = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a recipe setting, as in loss.risk=0."),
]


def selection(
    start: str | None, end: str | None, channel: int | None, track: int | None
) -> Selection:
    return Selection(parse_time(start or "0"), parse_time(end) if end else None, channel, track)


def frame_rate(fps: str | None) -> FrameRate | None:
    return None if fps is None else FrameRate.parse(fps)


def check_outputs(paths: Iterable[Path | None], overwrite: bool, inputs: Iterable[Path]) -> None:
    """Refuse before the work, not after it."""
    targets = [path for path in paths if path]
    identities = {identity(path) for path in targets}
    read = (identity(0 if path == STDIN else path) for path in inputs)
    if len(identities) < len(targets) or (targets and not identities.isdisjoint(read)):
        raise AmrError(
            "an output has the same name as an input or another output, or is the same file"
        )
    for path in targets:
        if path.exists() and not path.is_file():
            raise AmrError(f"{path}: not a plain file; give a file's name")
        if not overwrite:
            require_absent(path, "choose another name, or add --overwrite")


def keep_examples(outputs: Iterable[Path | None], examples: Iterable[str]) -> None:
    check_outputs(outputs, True, [Path(example.split("#t=")[0]) for example in examples])


def check_picture(path: Path | None) -> None:
    if path and path.suffix.lower() not in PICTURE_SUFFIXES:
        raise AmrError(f"{path}: a plot's name must end in {', '.join(PICTURE_SUFFIXES)}")
    if path:
        require_extra("plot", "--plot")
