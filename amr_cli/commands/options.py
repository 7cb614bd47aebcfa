"""Options that several commands share, singly and in groups."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

from amr_cli.audio.pipes import STDIN
from amr_cli.commands.groups import Without
from amr_cli.encoders.extraction import Selection
from amr_cli.model.runtime import Engine
from amr_cli.search.lengths import Lengths
from amr_cli.search.wall_clock import WallClock
from amr_cli.support.errors import AmrError
from amr_cli.support.extras import require_extra
from amr_cli.support.files import identity, read_text, remove_partials, require_absent
from amr_cli.support.timecode import FrameRate
from amr_cli.support.timeline import parse_time

PICTURE_SUFFIXES = (".png", ".svg", ".pdf")

ModelName = Annotated[
    str, Option("--model", "-m", envvar="AMR_MODEL", help="A name from `amr models`, or a folder.")
]
IndexFolder = Annotated[
    Path | None, Option("--index", help="Search this index, in place of AUDIO.")
]
Device = Annotated[str, Option(help="Where to run: auto, cpu, cuda, cuda:1 and so on.")]
EngineChoice = Annotated[
    Engine, Option(help="auto uses fast int8 ONNX graphs on a CPU; torch uses full precision.")
]
NoCache = Annotated[
    bool, Option("--no-cache", help="Do not use the cache of encoded audio and words.")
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


@dataclass(frozen=True)
class Asked:
    query: Annotated[
        list[str] | None,
        Option("--query", "-q", help="A query, in place of QUERY. Repeat it for several."),
    ] = None
    said: Annotated[
        list[str] | None,
        Option(metavar="WORDS", help="Find where these words are spoken. May repeat."),
    ] = None
    said_from: Annotated[
        Path | None, Option(metavar="FILE", help="The same for each line of a text file.")
    ] = None
    about: Annotated[
        list[str] | None,
        Option(metavar="TOPIC", help="Find where this is discussed, in any words. May repeat."),
    ] = None
    like: Annotated[
        list[str] | None,
        Option(
            metavar="EXAMPLE",
            help="Sounds to find: FILE, FILE#t=START,END, a folder, marks.csv or NAME.sound.",
        ),
    ] = None
    unlike: Annotated[
        list[str] | None, Option(metavar="EXAMPLE", help="An example of what should not be found.")
    ] = None

    @property
    def examples(self) -> tuple[list[str], list[str]]:
        return self.like or [], self.unlike or []

    @property
    def phrases(self) -> list[str]:
        """The spoken words that are asked for."""
        lines = read_text(self.said_from).splitlines() if self.said_from else []
        listed = [line.strip() for line in lines if re.search(r"[^\W_]", line)]
        if self.said_from and not listed:
            raise AmrError(f"{self.said_from}: has no words; write one phrase on each line")
        return [*(self.said or ()), *listed]

    def keep_inputs_from(self, *outputs: Path | None) -> None:
        files = [Path(example.split("#t=")[0]) for side in self.examples for example in side]
        check_outputs(outputs, True, [*files, *filter(None, [self.said_from])])


@dataclass(frozen=True)
class MomentLengths(Lengths):
    min_length: Annotated[
        float, Option(min=0, metavar="SECONDS", help="Leave out moments that are shorter.")
    ] = 0.0
    join: Annotated[
        float, Option(min=0, metavar="SECONDS", help="First merge moments with a shorter gap.")
    ] = 0.0


@dataclass(frozen=True)
class Part:
    start: Annotated[str | None, Option(help="Search from here: seconds or h:mm:ss.")] = None
    end: Annotated[str | None, Option(help="Search up to here.")] = None
    channel: Annotated[
        int | None, Option(min=1, help="Hear one channel, counted from 1, instead of their mean.")
    ] = None
    track: Annotated[
        int | None,
        Option(min=1, help="Hear this sound track, counted from 1, not the default one."),
    ] = None

    def selection(self) -> Selection:
        end = parse_time(self.end) if self.end else None
        return Selection(parse_time(self.start or "0"), end, self.channel, self.track)


@dataclass(frozen=True)
class Times:
    clock_format: Annotated[
        str | None,
        Option(metavar="PATTERN", help="The strptime pattern of the time in names, or `metadata`."),
    ] = None
    timezone: Annotated[
        str | None,
        Option(metavar="ZONE", help="Show times in this zone, and assume it if none is stated."),
    ] = None
    between: Annotated[
        str | None,
        Option(metavar="HH:MM-HH:MM", help="Only these times of day, as in 22:00-07:00."),
    ] = None
    since: Annotated[
        str | None, Option(metavar="DATE", help="Only from this date, or date and time.")
    ] = None
    until: Annotated[
        str | None, Option(metavar="DATE", help="Only up to this time, or through this date.")
    ] = None

    def wall_clock(self) -> WallClock:
        return WallClock(self.clock_format, self.timezone, self.between, self.since, self.until)


WholeRecordings = Annotated[Part, Without({"start", "end"})]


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
        remove_partials(path)


def check_picture(path: Path | None) -> None:
    if path and path.suffix.lower() not in PICTURE_SUFFIXES:
        raise AmrError(f"{path}: a plot's name must end in {', '.join(PICTURE_SUFFIXES)}")
    if path:
        require_extra("plot", "--plot")
