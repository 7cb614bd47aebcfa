"""Moments as WebVTT or SRT cues, whose text no player takes for styling."""

import html
import re
from collections.abc import Callable, Iterable

from amr_cli.search.moment import Moment
from amr_cli.search.results import one_line

# The first character of a tag, of a style such as {\an8}, of a break such as \N, or an arrow's tip.
SRT_MARKUP = re.compile(r"<(?=\s*/?\s*[a-zA-Z].*>)|\{(?=.*\})|\\(?=[Nnh])|(?<=--)>")
FULL_WIDTH_OFFSET = 0xFEE0


def vtt(moments: Iterable[Moment]) -> str:
    return "WEBVTT\n\n" + _cues(moments, ".", _with_entities)


def srt(moments: Iterable[Moment]) -> str:
    return _cues(moments, ",", _with_look_alikes)


def _with_entities(text: str) -> str:
    return html.escape(text, quote=False).replace("{", "&#123;")


def _with_look_alikes(text: str) -> str:
    """SRT has no way to escape, so only what would be read as markup changes, to full width."""
    return SRT_MARKUP.sub(lambda mark: chr(ord(mark[0]) + FULL_WIDTH_OFFSET), text)


def _cues(moments: Iterable[Moment], decimal_mark: str, as_text: Callable[[str], str]) -> str:
    def stamp(seconds: float) -> str:
        whole, milliseconds = divmod(round(seconds * 1000), 1000)
        hours, minutes = divmod(whole // 60, 60)
        return f"{hours:02}:{minutes:02}:{whole % 60:02}{decimal_mark}{milliseconds:03}"

    return "".join(
        f"{number}\n{stamp(m.start)} --> {stamp(m.end)}\n{as_text(one_line(m.query))}\n\n"
        for number, m in enumerate(moments, start=1)
    )
