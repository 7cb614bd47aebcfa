"""The text that goes with a recording, carried over without the words that were taken out."""

import re
from collections.abc import Collection, Mapping, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING

from av.container import InputContainer, OutputContainer

from amr_cli.editing.plan import Piece, moved

if TYPE_CHECKING:
    from av.container import Chapter

TECHNICAL = re.compile(
    r"major_brand|minor_version|compatible_brands|handler_name|vendor_id|language|mimetype|timecode",
    re.IGNORECASE,
)
OF_THE_ENCODING = re.compile(r"encoder|itunsmpb|(duration|bps|number_of_|_statistics).*", re.I)
OF_THE_TIMING = re.compile(r"tlen|time_reference|timecode", re.IGNORECASE)


class Carrier:
    """For one output. With `same_timing`, its times are those of the input."""

    def __init__(self, phrases: Collection[str], same_timing: bool) -> None:
        self.phrases, self.same_timing = phrases, same_timing
        self.redacted: dict[str, None] = {}
        """The places from which a phrase has been taken."""

    def text(self, text: str, place: str) -> str:
        if not self.phrases:
            return text
        from amr_cli.speech.redaction import redacted

        if (clean := redacted(text, self.phrases)) != text:
            self.redacted[place] = None
        return clean

    def data(self, data: bytes, place: str) -> bytes:
        """Of the same length. Bytes that are not text are left as they are."""
        text = self.text(data.decode(errors="surrogateescape"), place)
        return text.encode(errors="surrogateescape")

    def tags(self, tags: Mapping[str, str], place: str = "") -> dict[str, str]:
        """Those that still hold."""
        kept = {}
        for name, value in tags.items():
            if OF_THE_ENCODING.fullmatch(name):
                continue
            if self.same_timing or not OF_THE_TIMING.fullmatch(name):
                where = place or f"the tag {name.lower()}"
                kept[name] = value if TECHNICAL.fullmatch(name) else self.text(value, where)
        return kept

    def chapters(self, file: InputContainer, pieces: Sequence[Piece]) -> list["Chapter"]:
        """At their new times. One that has been cut out is left out."""
        chapters: list[Chapter] = []
        for chapter in file.chapters():
            unit = float(chapter["time_base"] or 0)
            times = chapter["start"] * unit, chapter["end"] * unit
            start, end = (round(1000 * moved(pieces, seconds)) for seconds in times)
            if start < end:
                tags, step = self.tags(chapter["metadata"], "the chapters"), Fraction(1, 1000)
                chapters.append(
                    {**chapter, "start": start, "end": end, "time_base": step, "metadata": tags}
                )
        return chapters

    def attach(self, output: OutputContainer, tags: Mapping[str, str], data: bytes) -> None:
        """Where words are taken out, a file that cannot be checked for them is left out."""
        name, kind = tags.get("filename", "cover"), tags.get("mimetype", "image/jpeg")
        has_no_prose = re.search("font|opentype|^image/", kind)
        if self.phrases and not has_no_prose:
            if b"\0" in data or kind == "application/pdf":
                return
            data = self.data(data, "an attachment")
        stream = output.add_attachment(name, kind, data)
        stream.metadata.update(self.tags({**tags, "filename": name}, "an attachment's name"))


def tags_of(file: InputContainer) -> dict[str, str]:
    """Ogg keeps a file's tags with its sound track."""
    in_ogg = file.streams.audio[0].metadata if file.format.name == "ogg" else {}
    return in_ogg | file.metadata
