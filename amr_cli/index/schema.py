"""The tables of an index's catalogue, and the records in them."""

import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple, Self

from amr_cli.encoders.transcript import WORDS
from amr_cli.index.places import Place, Stamp
from amr_cli.support.timeline import Breaks

FORMAT_VERSION = 3
APPLICATION_ID = int.from_bytes(b"amri")
RECORD_TABLE = "(id INTEGER PRIMARY KEY AUTOINCREMENT, record TEXT NOT NULL, crc INTEGER NOT NULL)"
"""Each row is a JSON object. SQLite itself notices no change to a value, hence the CRC."""
SCHEMA = f"""
PRAGMA page_size = 2048;  -- A larger page wastes a tenth of the room on short recordings.
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE settings {RECORD_TABLE};
CREATE TABLE recordings {RECORD_TABLE};
CREATE TABLE parts (
    file INTEGER REFERENCES recordings,
    first_block INTEGER NOT NULL,
    crc INTEGER NOT NULL,
    coarse BLOB NOT NULL,
    UNIQUE (file, first_block)
);
CREATE TABLE blocks (
    file INTEGER REFERENCES recordings,
    number INTEGER NOT NULL,
    data BLOB NOT NULL,
    UNIQUE (file, number)
);
CREATE TABLE streams (
    file INTEGER NOT NULL,
    name TEXT NOT NULL,
    number INTEGER NOT NULL,
    data BLOB NOT NULL,
    UNIQUE (file, name, number)
);
"""
WORDS_TABLE = (
    "CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(letters, text UNINDEXED, tokenize=trigram)"
)
"""Made with the first transcript, since it needs SQLite 3.34. A row has its recording's id."""


@dataclass(frozen=True)
class Settings:
    channel: int | None
    track: int | None
    pending: Sequence[str] = ()
    """Files that a run of `amr index` has not reached yet, from the index's folder."""
    taggers: Mapping[str, str] = field(default_factory=dict)
    """By the name of its stream: where to load each tagger that recordings are scored by."""
    clock_format: str | None = None
    speech: Sequence[str | None] = ()
    """If words are kept: the fields of `SpeechOptions`."""
    slow: int = 1


@dataclass(eq=False)
class Entry:
    """One recording, however many files have held it."""

    places: list[Place]
    began: datetime | None
    sample_rate: int
    seconds: float | None = None
    """None until its end has been encoded."""
    warnings: list[str] = field(default_factory=list)
    complete: bool = False
    streams: list[str] = field(default_factory=list)
    """The further streams that are stored whole."""
    start_of: int | None = None
    """The id of a longer recording that begins with this one, and is searched in its place."""
    breaks: Breaks = field(default_factory=Breaks)
    id: int = 0
    """0 until it is stored."""

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        places = [Place(**place | {"stamp": Stamp(*place["stamp"])}) for place in record["places"]]
        began = record["began"] and datetime.fromisoformat(record["began"])
        record.update(
            places=places, began=began, breaks=Breaks.from_lists(*record.get("breaks", ()))
        )
        return cls(**record)

    @property
    def words(self) -> str | None:
        """The name of its stream of words, if it has one."""
        return next((name for name in self.streams if name.startswith(WORDS)), None)

    @property
    def present(self) -> list[Place]:
        return [place for place in self.places if place.state == "present"]

    @property
    def is_replaced(self) -> bool:
        """Whether every path that it had now holds something else."""
        return not any(place.may_hold_it for place in self.places)


class Part(NamedTuple):
    """A few minutes of a recording, which are encoded and stored as one."""

    first_block: int
    blocks: Sequence[bytes]
    coarse: bytes
    """Both are empty if only further streams were encoded."""
    streams: Mapping[str, Sequence[bytes]]
    warnings: Sequence[str] = ()
    end: float | None = None
    """The recording's length in seconds, if this is its last part."""
    breaks: Breaks = Breaks()


def record_row(number: int, record: Entry | Settings) -> tuple[int, str, int]:
    text = json.dumps(
        record, default=lambda x: x.isoformat() if isinstance(x, datetime) else vars(x)
    )
    return number, text, record_crc(number, text)


def record_crc(number: int, text: object) -> int:
    return zlib.crc32(f"{number} {text}".encode(errors="replace"))
