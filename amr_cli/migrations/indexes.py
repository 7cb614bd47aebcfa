"""An index's catalogue."""

import json
import os
import re
import sqlite3
import zlib
from datetime import datetime
from typing import Any

Record = dict[str, Any]

RECORD_TABLE = "(id INTEGER PRIMARY KEY AUTOINCREMENT, record TEXT NOT NULL, crc INTEGER NOT NULL)"
STREAMS_TABLE = (
    "(file INTEGER NOT NULL, name TEXT NOT NULL, number INTEGER NOT NULL, data BLOB NOT NULL, "
    "UNIQUE (file, name, number))"
)


def upgrade_catalogue(database: sqlite3.Connection, version: int, in_place: bool) -> None:
    """Unless `in_place`, the file is kept as it is. Format 3 only adds to what 2 may hold."""
    if version == 1:
        _from_format_1(database, in_place)
    if in_place:
        database.execute("PRAGMA user_version = 3")


def _from_format_1(database: sqlite3.Connection, in_place: bool) -> None:
    """To format 2. Unless `in_place`, temporary tables stand in."""
    with database:
        database.execute("BEGIN")
        home, channel, track = database.execute("SELECT * FROM settings").fetchall()[0]
        recordings, unused = _recordings(database, home)
        if in_place:
            for table in ("parts", "blocks"):
                database.executemany(f"DELETE FROM {table} WHERE file = ?", zip(unused))
            # Renamed first, so that the other tables refer to the new name.
            database.execute("ALTER TABLE files RENAME TO recordings")
            database.execute("DROP TABLE recordings")
            database.execute("DROP TABLE settings")
            database.execute("PRAGMA user_version = 2")
        where = "main" if in_place else "temp"
        database.execute(f"CREATE TABLE {where}.streams {STREAMS_TABLE}")
        settings = {1: {"channel": channel, "track": track}}
        for table, records in (("settings", settings), ("recordings", recordings)):
            database.execute(f"CREATE TABLE {where}.{table} {RECORD_TABLE}")
            texts = ((number, json.dumps(record)) for number, record in records.items())
            rows = [(n, text, zlib.crc32(f"{n} {text}".encode())) for n, text in texts]
            database.executemany(f"INSERT INTO {where}.{table} VALUES (?, ?, ?)", rows)


def _recordings(database: sqlite3.Connection, home: str) -> tuple[dict[int, Record], list[int]]:
    """Format 1 has a row for each file, so copies are merged. Also returns the ids left unused."""
    recordings: dict[int, Record] = {}
    by_contents: dict[str, list[Record]] = {}
    unused = []
    rows = database.execute("SELECT * FROM files ORDER BY state = 'partial', id").fetchall()
    for number, path, stamp, sha256, began, rate, seconds, warnings, state in rows:
        if state == "replaced":  # Format 1 had forgotten it, and only put off deleting it.
            unused.append(number)
            continue
        place = {
            "absolute": os.path.normpath(os.path.join(home, path)),
            "relative": path,
            "stamp": [*map(int, stamp.split()), None],
            "sha256": sha256,
            "state": "gone" if state == "gone" else "present",
        }
        began = began and datetime.fromisoformat(began).isoformat()
        copies = by_contents.setdefault(sha256, [])
        if same := [one for one in copies if not began or one["began"] in (None, began)]:
            same[0].update(places=[*same[0]["places"], place], began=same[0]["began"] or began)
            unused.append(number)
        else:
            recordings[number] = {
                "id": number,
                "places": [place],
                "began": began,
                "sample_rate": rate,
                "seconds": seconds,
                "warnings": json.loads(warnings),
                "breaks": _breaks(warnings),
                "complete": state != "partial",
            }
            copies.append(recordings[number])
    return recordings, unused


def _breaks(warnings: str) -> list[list[tuple[float, float]]]:
    """Format 1 tells of them only in words, which give a dropout's size only if it is alone."""

    def seconds(text: str) -> float:
        return sum(float(part) * 60.0**n for n, part in enumerate(reversed(text.split(":"))))

    gaps = re.findall(r"([\d.]+) s are missing or damaged at ([\d:.]+),", warnings)
    jumps = re.findall(r"its clock jumps ahead by ([\d:.]+) at ([\d:.]+)", warnings)
    return [
        [(seconds(at), seconds(at) + float(size)) for size, at in gaps],
        [(seconds(at), seconds(size)) for size, at in jumps],
    ]
