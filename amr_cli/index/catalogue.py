"""An index's SQLite file: its recordings, and their packed embeddings.

Every read is one short statement, and the journal is SQLite's plain one. So a search never holds
up the writer for long, and the file may lie on a network or a read-only disk.
"""

import json
import os
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from amr_cli.support.errors import AmrError
from amr_cli.support.files import atomic

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"amri")
PATIENCE_SECONDS = 60
PARTS_A_PAGE = 32
SCHEMA = f"""
PRAGMA page_size = 2048;  -- A larger page wastes a tenth of the room on short recordings.
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE settings (home TEXT NOT NULL, channel INTEGER, track INTEGER);
CREATE TABLE files (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    path TEXT NOT NULL,      -- from the index's folder
    stamp TEXT NOT NULL,     -- its size and times
    sha256 TEXT NOT NULL,
    began TEXT,              -- ISO 8601
    sample_rate INTEGER NOT NULL,
    seconds REAL,            -- NULL until its end has been encoded
    warnings TEXT NOT NULL,  -- a JSON list
    state TEXT NOT NULL CHECK (state IN ('partial', 'whole', 'gone', 'replaced'))
);
CREATE INDEX files_by_path ON files (path);
CREATE TABLE parts (
    file INTEGER REFERENCES files ON DELETE CASCADE,
    first_block INTEGER NOT NULL,
    crc INTEGER NOT NULL,
    coarse BLOB NOT NULL,
    UNIQUE (file, first_block)
);
CREATE TABLE blocks (
    file INTEGER REFERENCES files ON DELETE CASCADE,
    number INTEGER NOT NULL,
    data BLOB NOT NULL,
    UNIQUE (file, number)
);
"""


class Settings(NamedTuple):
    home: str
    """Where the index was when it was last added to."""
    channel: int | None
    track: int | None


class Entry(NamedTuple):
    """A row of `files`."""

    id: int
    path: str
    stamp: str
    sha256: str
    began: str | None
    sample_rate: int
    seconds: float | None = None
    warnings: str = "[]"
    state: str = "partial"

    @property
    def searchable(self) -> bool:
        return self.state in ("whole", "gone")


class Part(NamedTuple):
    """A few minutes of a recording, which are encoded and stored as one."""

    first_block: int
    blocks: Sequence[bytes]
    coarse: bytes
    warnings: Sequence[str] = ()
    end: float | None = None
    """The recording's length in seconds, if this is its last part."""


class Catalogue:
    def __init__(self, path: Path) -> None:
        self._path = path
        with self._explained():
            address = f"{path.absolute().as_uri()}?mode=rw"
            self._database = sqlite3.connect(
                address, PATIENCE_SECONDS, uri=True, check_same_thread=False
            )
        self._database.text_factory = os.fsdecode  # A file's name need not be UTF-8.
        self._read("PRAGMA foreign_keys = ON")
        if self._read("PRAGMA application_id") != [(APPLICATION_ID,)]:
            raise self.damaged()
        if self._read("PRAGMA user_version")[0][0] > FORMAT_VERSION:
            raise AmrError(f"{path.parent}: written by a newer amr; upgrade to open it")
        self.settings = Settings(*self._read("SELECT * FROM settings")[0])

    @staticmethod
    def create(path: Path, channel: int | None, track: int | None) -> None:
        with closing(sqlite3.connect(":memory:")) as database, atomic(path) as scratch:
            database.executescript(SCHEMA)
            with database:
                database.execute("INSERT INTO settings VALUES ('', ?, ?)", (channel, track))
            scratch.write_bytes(database.serialize())

    def close(self) -> None:
        self._database.close()

    def damaged(self) -> AmrError:
        return AmrError(
            f"{self._path}: damaged; restore it from a copy, or index into a new folder"
        )

    def entries(self) -> list[Entry]:
        rows = self._read("SELECT * FROM files WHERE state != 'replaced' ORDER BY path")
        return list(map(Entry._make, rows))

    def whole(self, path: str) -> Entry | None:
        rows = self._read("SELECT * FROM files WHERE path = CAST(? AS TEXT)", os.fsencode(path))
        return next((entry for entry in map(Entry._make, rows) if entry.searchable), None)

    def first_blocks(self, file: int) -> set[int]:
        """Of the parts that are stored."""
        return {n for (n,) in self._read("SELECT first_block FROM parts WHERE file = ?", file)}

    def blocks(self, file: int, first: int, end: int) -> list[bytes]:
        query = "SELECT data FROM blocks WHERE file = ? AND number >= ? AND number < ?"
        return [data for (data,) in self._read(f"{query} ORDER BY number", file, first, end)]

    def coarse_pages(self) -> Iterator[list[tuple[int, int, bytes]]]:
        """Every part's file, first block and coarse embeddings, a few parts at a time."""
        query, last = "SELECT rowid, * FROM parts WHERE rowid > ? ORDER BY rowid LIMIT ?", 0
        while rows := self._read(query, last, PARTS_A_PAGE):
            if any(zlib.crc32(coarse) != crc for *_, crc, coarse in rows):
                raise self.damaged()
            last = rows[-1][0]
            yield [(file, first_block, coarse) for _, file, first_block, _, coarse in rows]

    def begin(self, home: Path, moved: Sequence[Entry]) -> None:
        """Before adding. What the last run replaced goes only now, when no search is reading it."""
        with self._transaction():
            self._database.execute("DELETE FROM files WHERE state = 'replaced'")
            self._database.execute("UPDATE settings SET home = CAST(? AS TEXT)", [bytes(home)])
            for entry in moved:
                self._put(entry)

    def put(self, entry: Entry) -> Entry:
        """Add it, if its id is 0, or change it."""
        with self._transaction():
            return self._put(entry)

    def store(self, entry: Entry, part: Part, completes: bool) -> Entry:
        warnings = dict.fromkeys([*json.loads(entry.warnings), *part.warnings])
        entry = entry._replace(
            seconds=part.end or entry.seconds,
            warnings=json.dumps(list(warnings)),
            state="whole" if completes else "partial",
        )
        with self._transaction():
            entry = self._put(entry)
            self._database.execute(
                "INSERT INTO parts VALUES (?, ?, ?, ?)",
                (entry.id, part.first_block, zlib.crc32(part.coarse), part.coarse),
            )
            self._database.executemany(
                "INSERT INTO blocks VALUES (?, ?, ?)",
                [(entry.id, *block) for block in enumerate(part.blocks, part.first_block)],
            )
        return entry

    def _put(self, entry: Entry) -> Entry:
        """A whole recording replaces whatever else has its path."""
        path, others = os.fsencode(entry.path), Entry._fields[2:]
        ((number,),) = self._database.execute(
            f"INSERT INTO files VALUES (?, CAST(? AS TEXT){', ?' * len(others)}) "
            "ON CONFLICT (id) DO UPDATE SET "
            + ", ".join(f"{name} = excluded.{name}" for name in ("path", *others))
            + " RETURNING id",
            (entry.id or None, path, *entry[2:]),
        ).fetchall()
        if entry.state == "whole":
            self._database.execute(
                "UPDATE files SET state = 'replaced' WHERE path = CAST(? AS TEXT) AND id != ?",
                (path, number),
            )
        return entry._replace(id=number)

    def _read(self, query: str, *values: object) -> list[Any]:
        with self._explained():
            return self._database.execute(query, values).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._explained(), self._database:
            yield

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
                raise self.damaged() from error
            raise AmrError(
                f"{self._path}: {error}; what is indexed is kept, so mend that and run it again"
            ) from error
