"""When a recording began, if its name or its metadata says. Nothing is guessed."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from amr_cli.audio.clip_tags import is_clip
from amr_cli.audio.wav_header import metadata_chunks

# A Song Meter that is synchronised by GPS writes $ between the two.
IN_NAME = re.compile(
    r"(?<!\d)((?:19|20)\d\d)-?(\d\d)-?(\d\d)[-_T$ ](\d\d)[-_.:]?(\d\d)[-_.:]?(\d\d)(?!\d)"
    r"(?! ?[AP]M\b)(Z|\+[01]\d:?[0-5]\d(?!\d))?",
    re.IGNORECASE,
)
WITH_WESTERN_ZONE = re.compile(r"\d{8}T\d{6}-(?:0\d|1[0-2])[03]0(?!\d)")
TRIGGERED = re.compile(r"\d{8}_\d{6}T$")
"""An AudioMoth leaves the silences out of such a file, so its samples are no clock."""
GUANO_TIMESTAMP = re.compile(rb"^\s*Timestamp\s*:\s*(\d{4}-\d\d-\d\d[T ][-+:.\dZ]{5,})", re.M)
BWF_ORIGINATION = slice(320, 338)
BWF_FIELDS = re.compile(rb"(\d{4})\D(\d\d)\D(\d\d)(\d\d)\D(\d\d)\D(\d\d)")


def start_time(path: Path) -> datetime | None:
    """It has a time zone only if one is stated."""
    if TRIGGERED.search(path.stem):
        return None
    if is_clip(path):  # Its name holds the time of the recording that it was cut from.
        return next(_in_metadata(path), None)
    # Of two times in a name, the later is the recording's end, or when it was copied.
    named = min(_in_name(path.stem), key=lambda time: time.replace(tzinfo=None), default=None)
    return named or next(_in_metadata(path), None)


def may_be_same_time(one: datetime | None, other: datetime | None) -> bool:
    """A copy may have lost its time along with its name."""
    return one is None or other is None or one == other


def _in_name(stem: str) -> Iterator[datetime]:
    for match in IN_NAME.finditer(stem):
        # Elsewhere a dash and four digits are as likely to be a serial number.
        western = WITH_WESTERN_ZONE.match(stem, match.start())
        text = western[0] if western else "{}{}{}T{}{}{}{}".format(*match.groups("")).upper()
        with suppress(ValueError):
            yield datetime.fromisoformat(text)


def _in_metadata(path: Path) -> Iterator[datetime]:
    chunks = metadata_chunks(path)
    if guano := GUANO_TIMESTAMP.search(chunks.get(b"guan", b"")):
        with suppress(ValueError):
            yield datetime.fromisoformat(guano[1].decode())
    if bwf := BWF_FIELDS.fullmatch(chunks.get(b"bext", b"")[BWF_ORIGINATION]):
        with suppress(ValueError):
            yield datetime.fromisoformat((b"%b%b%bT%b%b%b" % bwf.groups()).decode())
