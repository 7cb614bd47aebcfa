"""Bringing a catalogue of format 1 up to date."""

import json
import os
import sqlite3
from datetime import datetime

from amr_cli.index.places import Place, Stamp
from amr_cli.index.schema import FORMAT_VERSION, RECORD_TABLE, Entry, Settings, record_row


def upgrade(database: sqlite3.Connection, in_place: bool) -> None:
    """Unless `in_place`, the file is left as it is, and temporary tables stand in for its own."""
    with database:
        database.execute("BEGIN")
        home, channel, track = database.execute("SELECT * FROM settings").fetchall()[0]
        entries, unused = _entries(database, home)
        where = "main" if in_place else "temp"
        if in_place:
            for table in ("parts", "blocks"):
                database.executemany(f"DELETE FROM {table} WHERE file = ?", zip(unused))
            # Renamed first, so that the other tables refer to the new name.
            database.execute("ALTER TABLE files RENAME TO recordings")
            database.execute("DROP TABLE recordings")
            database.execute("DROP TABLE settings")
            database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        for table, rows in (
            ("settings", [record_row(1, Settings(channel, track))]),
            ("recordings", [record_row(entry.id, entry) for entry in entries]),
        ):
            database.execute(f"CREATE TABLE {where}.{table} {RECORD_TABLE}")
            database.executemany(f"INSERT INTO {where}.{table} VALUES (?, ?, ?)", rows)


def _entries(database: sqlite3.Connection, home: str) -> tuple[list[Entry], list[int]]:
    """Format 1 has a row for each file, so copies are merged. Also returns the ids left unused."""
    entries: list[Entry] = []
    by_contents: dict[str, list[Entry]] = {}
    unused = []
    rows = database.execute("SELECT * FROM files ORDER BY state = 'partial', id").fetchall()
    for number, path, stamp, sha256, began, rate, seconds, warnings, state in rows:
        if state == "replaced":  # Format 1 had forgotten it, and only put off deleting it.
            unused.append(number)
            continue
        size, mtime_ns, ctime_ns = map(int, stamp.split())
        absolute = os.path.normpath(os.path.join(home, path))
        place = Place(absolute, path, Stamp(size, mtime_ns, ctime_ns, None), sha256)
        place.state = "gone" if state == "gone" else "present"
        began = began and datetime.fromisoformat(began)
        copies = by_contents.setdefault(sha256, [])
        if same := next((e for e in copies if not (e.began and began) or e.began == began), None):
            same.places.append(place)
            same.began = same.began or began
            unused.append(number)
        else:
            complete = state != "partial"
            copies.append(Entry([place], began, rate, seconds, json.loads(warnings), complete))
            copies[-1].id = number
            entries.append(copies[-1])
    return entries, unused
