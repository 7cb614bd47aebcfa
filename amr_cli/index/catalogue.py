"""An index's SQLite file: its recordings, and their packed embeddings.

Every read is one short statement, and the journal is SQLite's plain one. So a search never holds
up the writer for long, and the file may lie on a network or a read-only disk. Only spoken
words need more than SQLite 3.26.
"""

import io
import json
import math
import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from amr_cli.encoders.recording import EMBEDDINGS
from amr_cli.encoders.transcript import SECTION_SECONDS, WORDS, Transcript
from amr_cli.index.schema import (
    APPLICATION_ID,
    FORMAT_VERSION,
    SCHEMA,
    WORDS_TABLE,
    Entry,
    Part,
    Settings,
    record_crc,
    record_row,
)
from amr_cli.migrations.indexes import upgrade_catalogue
from amr_cli.support.arrays import Floats
from amr_cli.support.errors import AmrError
from amr_cli.support.files import atomic
from amr_cli.support.timeline import Breaks

BUSY_TIMEOUT_SECONDS = 60
PARTS_PER_PAGE = 32
SENTENCES = "sentences 1"
"""The stream of a transcript's vectors: a CRC-32, and then a table in NumPy's format."""
SCHEMA_FAULTS = "no such table", "no such column", "unsupported file format"


class Catalogue:
    def __init__(self, path: Path, writable: bool = False) -> None:
        self._path = path
        with self._explained():
            # A plain path: SQLite refuses the file://host/... address of a Windows share.
            self._database = sqlite3.connect(
                path.absolute(), BUSY_TIMEOUT_SECONDS, check_same_thread=False
            )
        self._database.text_factory = os.fsdecode  # A file's name need not be UTF-8.
        self._read("PRAGMA temp_store = MEMORY")
        ((version,),) = self._read("PRAGMA user_version")
        if self._read("PRAGMA application_id") != [(APPLICATION_ID,)] or version < 1:
            raise self.damaged()
        if version > FORMAT_VERSION:
            raise AmrError(f"{path.parent}: written by a newer amr; upgrade to open it")
        if version < FORMAT_VERSION:
            try:
                with self._explained():
                    upgrade_catalogue(self._database, version, in_place=writable)
            except (ValueError, TypeError, IndexError, AttributeError) as error:
                raise self.damaged() from error
        # A recording whose row has been lost would otherwise just be left out.
        if version > 1 and self._read(
            "SELECT 1 FROM parts WHERE file NOT IN (SELECT id FROM recordings) LIMIT 1"
        ):
            raise self.damaged()

    @staticmethod
    def create(path: Path) -> None:
        with atomic(path) as scratch, closing(sqlite3.connect(scratch.absolute())) as database:
            database.executescript(f"PRAGMA journal_mode = OFF; {SCHEMA}")
            with database:
                row = record_row(1, Settings(channel=None, track=None))
                database.execute("INSERT INTO settings VALUES (?, ?, ?)", row)

    def close(self) -> None:
        self._database.close()

    def damaged(self) -> AmrError:
        return AmrError(
            f"{self._path}: damaged; restore it from a copy, or index into a new folder"
        )

    @property
    def settings(self) -> Settings:
        if len(records := self._records("settings")) != 1:
            raise self.damaged()
        return Settings(**records[0])

    def entries(self) -> list[Entry]:
        return list(map(Entry.from_record, self._records("recordings")))

    def stored_blocks(self, entry: Entry, stream: str) -> set[int]:
        table, which, values = _rows_of(entry, stream)
        return {n for (n,) in self._read(f"SELECT number FROM {table} WHERE {which}", *values)}

    def blocks(self, entry: Entry, stream: str, first: int, end: int) -> list[bytes]:
        table, which, values = _rows_of(entry, stream)
        # The outer query reads the rows' own keys, which check those in the table's index.
        rows = self._read(
            f"SELECT file, number, data FROM {table} WHERE rowid IN (SELECT rowid FROM {table} "
            f"WHERE {which} AND number >= ? AND number < ?) ORDER BY +number",
            *(*values, first, end),
        )
        if not rows and not self._read("SELECT 1 FROM recordings WHERE id = ?", entry.id):
            raise AmrError(f"{self._path.parent}: `amr index` changed it meanwhile; run this again")
        if any(row[:2] != (entry.id, number) for number, row in enumerate(rows, first)):
            raise self.damaged()
        return [data for *_, data in rows]

    def transcript(self, entry: Entry, with_sentences: bool = False) -> Transcript:
        query = "SELECT data FROM streams WHERE file = ? AND name = ? ORDER BY number"
        rows = self._read(query, entry.id, entry.words)
        tables = self._read(query, entry.id, SENTENCES) if with_sentences else []
        try:
            if len(rows) != math.ceil((entry.seconds or 0) / SECTION_SECONDS):
                raise self.damaged()
            words = Transcript.joined(Transcript.unpack(data) for (data,) in rows)
            if tables and zlib.crc32(tables[0][0][4:]).to_bytes(4) != tables[0][0][:4]:
                raise self.damaged()
            table = np.load(io.BytesIO(tables[0][0][4:])) if tables else None
        except (ValueError, TypeError, zlib.error) as error:
            raise self.damaged() from error
        return replace(words, sentences=table)

    def with_sentences(self) -> set[int]:
        """The ids of the recordings whose sentences' vectors are stored."""
        return {row[0] for row in self._read("SELECT file FROM streams WHERE name = ?", SENTENCES)}

    def may_say(self, phrase: str) -> set[int] | None:
        """The ids of the recordings that may have a phrase in them. None if any of them may."""
        from amr_cli.speech.matching import clues

        if (pieces := clues(phrase)) is None:
            return None
        # They are only letters and digits, so no quote in them needs escaping.
        any_piece = " OR ".join(f'"{piece}"' for piece in pieces)
        return {row[0] for row in self._read("SELECT rowid FROM words(?)", any_piece)}

    def coarse_pages(self) -> Iterator[list[tuple[int, int, bytes]]]:
        """Every part's recording, first block and coarse embeddings, a few parts at a time."""
        query = (
            "SELECT rowid, (SELECT rowid FROM parts WHERE file = p.file AND first_block = "
            "p.first_block), crc, file, first_block, coarse FROM parts p "
            "WHERE rowid > ? ORDER BY rowid LIMIT ?"
        )
        last = 0
        while rows := self._read(query, last, PARTS_PER_PAGE):
            for rowid, indexed, crc, *_, coarse in rows:
                if rowid != indexed or not isinstance(coarse, bytes) or zlib.crc32(coarse) != crc:
                    raise self.damaged()
            last = rows[-1][0]
            yield [row[3:] for row in rows]

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Around any of the methods below, which write."""
        with self._explained(), self._database:
            yield

    def save_settings(self, settings: Settings) -> None:
        self._database.execute("REPLACE INTO settings VALUES (?, ?, ?)", record_row(1, settings))

    def save(self, entry: Entry) -> None:
        if not entry.id:
            added = self._database.execute("INSERT INTO recordings VALUES (NULL, '', 0)")
            entry.id = added.lastrowid or 0
        row = record_row(entry.id, entry)
        self._database.execute("REPLACE INTO recordings VALUES (?, ?, ?)", row)

    def save_part(self, entry: Entry, part: Part) -> None:
        entry.seconds = entry.seconds or part.end
        entry.warnings = list(dict.fromkeys([*entry.warnings, *part.warnings]))
        # Each of the two lists may hold some that another part has told of.
        both = zip(entry.breaks, part.breaks, strict=True)
        entry.breaks = Breaks.from_lists(*(sorted({*old, *new}) for old, new in both))
        self.save(entry)
        write, first = self._database.executemany, part.first_block
        if part.blocks:
            row = entry.id, first, zlib.crc32(part.coarse), part.coarse
            write("REPLACE INTO parts VALUES (?, ?, ?, ?)", [row])
            blocks = enumerate(part.blocks, first)
            write("REPLACE INTO blocks VALUES (?, ?, ?)", [(entry.id, *row) for row in blocks])
        for name, pieces in part.streams.items():
            rows = [(entry.id, name, *row) for row in enumerate(pieces, first)]
            write("REPLACE INTO streams VALUES (?, ?, ?, ?)", rows)

    def finish_streams(self, entry: Entry, names: Iterable[str]) -> None:
        """Once all their parts are saved. New words replace those of another transcriber."""
        for name in names:
            if name.startswith(WORDS) and (older := entry.words):
                entry.streams.remove(older)
                query = "DELETE FROM streams WHERE file = ? AND name IN (?, ?)"
                self._database.execute(query, (entry.id, older, SENTENCES))
            entry.streams.append(name)
            if name.startswith(WORDS):
                self._index_words(entry)
        self.save(entry)

    def save_words(self, entry: Entry, name: str, words: Transcript) -> None:
        """A whole transcript, which goes in the first part."""
        count = math.ceil((entry.seconds or 0) / SECTION_SECONDS)
        rows = [(entry.id, name, n, (Transcript() if n else words).pack()) for n in range(count)]
        self._database.executemany("REPLACE INTO streams VALUES (?, ?, ?, ?)", rows)
        self.finish_streams(entry, [name])

    def save_sentences(self, entry: Entry, table: Floats) -> None:
        np.save(file := io.BytesIO(), table)
        row = entry.id, SENTENCES, zlib.crc32(file.getvalue()).to_bytes(4) + file.getvalue()
        self._database.execute("REPLACE INTO streams VALUES (?, ?, 0, ?)", row)

    def delete(self, entry: Entry) -> None:
        if entry.words:
            self._database.execute("DELETE FROM words WHERE rowid = ?", [entry.id])
        for table in ("streams", "blocks", "parts"):
            self._database.execute(f"DELETE FROM {table} WHERE file = ?", [entry.id])
        self._database.execute("DELETE FROM recordings WHERE id = ?", [entry.id])

    def move_stream(self, stream: str, source: Entry, target: Entry) -> None:
        query = "UPDATE OR REPLACE streams SET file = ? WHERE file = ? AND name = ?"
        self._database.execute(query, (target.id, source.id, stream))
        self.finish_streams(target, [stream])

    def _index_words(self, entry: Entry) -> None:
        from amr_cli.speech.matching import searchable

        transcript = self.transcript(entry)
        row = entry.id, searchable(transcript), transcript.text()
        self._database.execute(WORDS_TABLE)
        self._database.execute("REPLACE INTO words (rowid, letters, text) VALUES (?, ?, ?)", row)

    def _records(self, table: str) -> list[dict[str, Any]]:
        rows = self._read(f"SELECT id, record, crc FROM {table} ORDER BY id")
        if any(record_crc(number, record) != crc for number, record, crc in rows):
            raise self.damaged()
        records: list[dict[str, Any]] = json.loads(f"[{','.join(row[1] for row in rows)}]")
        return records

    def _read(self, query: str, *values: object) -> list[Any]:
        with self._explained():
            return self._database.execute(query, values).fetchall()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            corrupt = code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
            if corrupt or str(error).startswith(SCHEMA_FAULTS):
                raise self.damaged() from error
            raise AmrError(
                f"{self._path}: {error}; what is indexed is kept, so mend that and run it again"
            ) from error


def _rows_of(entry: Entry, stream: str) -> tuple[str, str, tuple[object, ...]]:
    """The table that holds a stream, the condition that picks its rows, and that one's values."""
    if stream == EMBEDDINGS:
        return "blocks", "file = ?", (entry.id,)
    return "streams", "file = ? AND name = ?", (entry.id, stream)
