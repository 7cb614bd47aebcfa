"""SRT and WebVTT subtitles. What is written is plain text, which no player takes for styling."""

import html
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

from amr_cli.support.errors import AmrError
from amr_cli.support.files import read_text

_TIMING = re.compile(r"^[^\S\n]*\S*\d[^\S\n]*-+>", re.MULTILINE)
# The first character of a tag, of a style such as {\an8}, of a break such as \N, or an arrow's tip.
_SRT_MARKUP = re.compile(r"<(?=\s*/?\s*[a-zA-Z].*>)|\{(?=.*\})|\\(?=[Nnh])|(?<=--)>", re.DOTALL)
FULL_WIDTH_OFFSET = 0xFEE0


class Cue(NamedTuple):
    start: float
    end: float
    text: str
    """Without markup. Its lines are still apart."""


def is_subtitles(text: str) -> bool:
    return text.lstrip().startswith("WEBVTT") or bool(_TIMING.search(text))


def read_cues(path: Path) -> list[Cue]:
    import pysubs2

    text = read_text(path)
    is_vtt = text.lstrip().startswith("WEBVTT")
    events = pysubs2.SSAFile.from_string(text, "vtt" if is_vtt else "srt")
    # The library passes over a cue whose times it cannot read.
    if len(events) != len(_TIMING.findall(text)) or not (events or is_vtt or not text.strip()):
        raise AmrError(
            f"{path}: not SRT or WebVTT, or a cue's times are not as in "
            "00:00:01,500 --> 00:00:03,000"
        )
    # In WebVTT a blank line ends a cue, and the library takes in the notes and names after it.
    texts = (event.plaintext.split("\n\n")[0] if is_vtt else event.plaintext for event in events)
    return [
        Cue(event.start / 1000, event.end / 1000, html.unescape(re.sub(r"<[\d:.]+>", "", text)))
        for event, text in zip(events, texts, strict=True)
    ]


def written(cues: Iterable[Cue], form: Literal["srt", "vtt"]) -> str:
    as_text = _with_entities if form == "vtt" else _with_look_alikes

    def stamp(seconds: float) -> str:
        whole, milliseconds = divmod(round(seconds * 1000), 1000)
        hours, minutes = divmod(whole // 60, 60)
        mark = "." if form == "vtt" else ","
        return f"{hours:02}:{minutes:02}:{whole % 60:02}{mark}{milliseconds:03}"

    return "WEBVTT\n\n" * (form == "vtt") + "".join(
        f"{number}\n{stamp(start)} --> {stamp(end)}\n{as_text(text)}\n\n"
        for number, (start, end, text) in enumerate(cues, start=1)
    )


def _with_entities(text: str) -> str:
    return html.escape(text, quote=False).replace("{", "&#123;")


def _with_look_alikes(text: str) -> str:
    """SRT has no way to escape, so only what would be read as markup changes, to full width."""
    return _SRT_MARKUP.sub(lambda mark: chr(ord(mark[0]) + FULL_WIDTH_OFFSET), text)
