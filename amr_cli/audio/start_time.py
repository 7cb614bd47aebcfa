"""When a recording began, if its name or its metadata says. Nothing is guessed."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from amr_cli.audio.clip_tags import has_clip_name, is_clip
from amr_cli.audio.name_times import is_ambiguous, time_by_pattern, time_in_name
from amr_cli.audio.wav_header import metadata_chunks

FROM_CONTAINER = "metadata"
"""The `--clock-format` that takes a container's creation time, which on some phones is the end."""
TRIGGERED = re.compile(r"\d{8}_\d{6}T$")
"""An AudioMoth leaves the silences out of such a file, so its samples are no clock."""
GUANO_TIMESTAMP = re.compile(rb"^\s*Timestamp\s*:\s*(\d{4}-\d\d-\d\d[T ][-+:.\dZ]{5,})", re.M)
AUDIOMOTH_COMMENT = re.compile(
    rb"Recorded at ([\d:.]{8,}) (\d\d)/(\d\d)/(\d{4}) \(UTC(?:([-+])(\d\d?)(?::(\d\d))?)?\)"
)
BWF_ORIGINATION = slice(320, 338)
BWF_FIELDS = re.compile(rb"(\d{4})\D(\d\d)\D(\d\d)(\d\d)\D(\d\d)\D(\d\d)")
SAME_START = timedelta(minutes=10)
UNSET_BEFORE_YEAR = 1971
OPENING_BYTES = 1 << 14


def start_time(path: Path, pattern: str | None = None) -> datetime | None:
    """It has a time zone only if one is stated. A `pattern` is that of `--clock-format`."""
    if TRIGGERED.search(path.stem):
        return None
    if pattern == FROM_CONTAINER and (created := _creation_time(path)):
        return created
    stated = min(_in_metadata(path), key=lambda time: time.tzinfo is None, default=None)
    # A clip's name holds the time of the recording that it was cut from.
    return stated if is_clip(path) else named_time(path, pattern, stated)


def named_time(path: Path, pattern: str | None, stated: datetime | None) -> datetime | None:
    """The name's time, which is how a wrong one is corrected; or else the one that is `stated`."""
    if TRIGGERED.search(path.stem) or has_clip_name(path.name):
        return stated
    by_pattern = time_by_pattern(path, pattern) if pattern and pattern != FROM_CONTAINER else None
    named = by_pattern or time_in_name(path)
    if named and stated and stated.tzinfo and not named.tzinfo:
        for zone in (stated.tzinfo, UTC):
            if abs(named.replace(tzinfo=zone) - stated) <= SAME_START:
                return named.replace(tzinfo=zone).astimezone(stated.tzinfo)
    return named or stated


def why_no_time(path: Path, pattern: str | None) -> str:
    if TRIGGERED.search(path.stem):
        return "has no time, since its silences are left out; expand it first"
    if is_ambiguous(path):
        return (
            "has no time, since the order of day, month and year in its name is ambiguous; "
            "give it with --clock-format, as in %d-%m-%Y_%H.%M.%S"
        )
    if pattern == FROM_CONTAINER:
        return "has no time in its metadata; give --clock-format its name's strptime pattern"
    return "has no time; --clock-format takes its name's strptime pattern, or `metadata`"


def may_be_same_time(one: datetime | None, other: datetime | None) -> bool:
    """A copy may have lost its zone along with its metadata, or its time along with its name."""
    if one is None or other is None:
        return True
    return (
        one == other
        if one.tzinfo and other.tzinfo
        else one.timetuple()[:6] == other.timetuple()[:6]
    )


def _in_metadata(path: Path) -> Iterator[datetime]:
    chunks = metadata_chunks(path)
    if guano := GUANO_TIMESTAMP.search(chunks.get(b"guan", b"")):
        with suppress(ValueError):
            yield datetime.fromisoformat(guano[1].decode())
    if comment := AUDIOMOTH_COMMENT.search(chunks.get(b"LIST") or _opening(path)):
        time, day, month, year, sign, hours, minutes = (g.decode() for g in comment.groups(b""))
        zone = f"{sign or '+'}{hours:0>2}:{minutes:0>2}"
        with suppress(ValueError):
            yield datetime.fromisoformat(f"{year}-{month}-{day}T{time}{zone}")
    if bwf := BWF_FIELDS.fullmatch(chunks.get(b"bext", b"")[BWF_ORIGINATION]):
        with suppress(ValueError):
            yield datetime.fromisoformat((b"%b%b%bT%b%b%b" % bwf.groups()).decode())


def _opening(path: Path) -> bytes:
    """Where FLAC, Ogg and MP3 keep a comment that was carried over from a WAV, as plain text."""
    if path.suffix.lower() != ".wav" and os.path.isfile(path):
        with suppress(OSError), path.open("rb") as file:
            return file.read(OPENING_BYTES)
    return b""


def _creation_time(path: Path) -> datetime | None:
    from amr_cli.audio.opening import open_file

    if not os.path.isfile(path):
        return None
    with open_file(path, warn=lambda _: None) as container, suppress(ValueError):
        tags = {
            key.lower(): text for key, text in (container.metadata if container else {}).items()
        }
        # Apple's own tag keeps the local zone, and survives an export.
        text = tags.get("com.apple.quicktime.creationdate") or tags.get("creation_time", "")
        created = datetime.fromisoformat(text)
        return created if created.year >= UNSET_BEFORE_YEAR else None
    return None
