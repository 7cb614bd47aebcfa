"""An index's size, its speed as whole processes, and its agreement with a search of the files.

Usage: python benchmarks/archive.py DATA WORK    (on Linux, with an idle machine and 9 GB in WORK)

Five hours are mixed from the sound bank and indexed. The larger indexes repeat their embeddings:
with noise up to 100 hours, and as copies of those up to 1,000.
"""

import json
import os
import shutil
import sqlite3
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import soundfile
from common import amr, command, hardware, markdown, measure, settings

from amr_cli import Index, Model
from amr_cli.encoders.extraction import Selection, cache_key
from amr_cli.encoders.recording import EMBEDDINGS, LEVELS, STATES, Recording, Stream
from amr_cli.index.folder import CATALOGUE, writing
from amr_cli.index.places import Place, Stamp
from amr_cli.index.schema import Entry
from amr_cli.index.temporary import store_whole
from amr_cli.review.marks_file import MarksFile
from amr_cli.review.session import Session
from amr_cli.search.examples import Request
from amr_cli.support.files import fingerprint, remove
from amr_cli.support.timeline import Timeline

RATE = 16_000
HOURS = 5
NOISE = 0.05
TIMED = ("a hound is barking", "a man speaking", "a siren, then a dog barks")
COMPARED = (
    *("dog barking", "a man speaking", "a woman speaking", "music", "birds chirping", "siren"),
    *("rain falling", "a baby cries", "footsteps", "glass breaking", "laughing", "coughing"),
    *("a door slams", "gunshot", "applause", "church bells", "typing", "a cat meows"),
    *("a man talks while music plays", "a siren or a car horn"),
)


def write_hours(shared: Path, work: Path) -> list[Path]:
    hours = [work / "audio" / f"{number}.wav" for number in range(HOURS)]
    if not hours[-1].exists():
        clips, mixed = shared / "soundbank" / "clips.csv", work / "mixed"
        small = settings("mixtures.packed=0", "mixtures.validation_hours=0.02")
        amr("synth", clips, "--recipe=default", "--hours=6", "--seed=9", *small, "--out", mixed)
        takes = (soundfile.read(p, dtype="int16")[0] for p in sorted(mixed.glob("audio/train*")))
        hours[0].parent.mkdir()
        samples = np.concatenate(list(takes))[: HOURS * 3600 * RATE]
        for path, hour in zip(hours, np.split(samples, HOURS), strict=True):
            soundfile.write(path, hour, RATE)
        remove(mixed)
    return hours


def agreement(audio: Path, index: Path) -> str:
    """The share of a search of the files that a search of the index gives, to within a frame."""
    queries, shares = [f"--query={text}" for text in COMPARED], []
    for extra in ([], ["--all"]):
        full, indexed = (
            [json.loads(line) for line in amr("search", *where, *queries, *extra).splitlines()]
            for where in ([audio], ["--index", index])
        )
        found = [
            any(
                (other["query"], other["file"]) == (hit["query"], hit["file"])
                and max(abs(other[edge] - hit[edge]) for edge in ("start", "end")) < 0.21
                for other in indexed
            )
            for hit in full
        ]
        shares.append(f"{np.mean(found):.1%} of {len(found)}")
    return "top ten {}; with --all, {}".format(*shares)


def repeated(source: Path, seconds: int) -> Iterator[Recording]:
    """The index's recordings in pieces, without end, and never the same twice."""
    rng, files = np.random.default_rng(0), Index(source).contents().files.values()
    for hour in cycle([file.read(0, file.blocks) for file in files]):
        for start in range(0, 3600 - seconds + 1, seconds):
            piece = hour.part(start, start + seconds)
            streams, rate = {LEVELS: piece[LEVELS]}, piece.timeline.frame_rate
            for name in (EMBEDDINGS, STATES):
                values = piece[name]
                streams[name] = values + NOISE * values.std() * rng.standard_normal(
                    values.shape, "f4"
                )
            yield Recording(
                "", {n: Stream(v, rate) for n, v in streams.items()}, Timeline(rate, seconds)
            )


def made_up_entry(index: Path, number: int) -> Entry:
    place = Place.of(index.parent / f"{number}.wav", index, Stamp(0, 0, 0, 0), f"{number:010}")
    return Entry([place], datetime(2024, 5, 1) + timedelta(hours=number), RATE)


def write_index(path: Path, source: Path, files: int, seconds: int) -> None:
    with writing(path, None, None, None) as folder:
        for number, recording in enumerate(islice(repeated(source, seconds), files)):
            store_whole(folder.catalogue, made_up_entry(path, number), recording)


def tenfold(source: Path, path: Path) -> None:
    shutil.copytree(source, path)
    with writing(path, None, None, None) as folder, folder.catalogue.transaction():
        for number in range(100, 1000):
            folder.catalogue.save(replace(made_up_entry(path, number), seconds=3600, complete=True))
    with closing(sqlite3.connect(path / CATALOGUE)) as database:
        for shift in range(100, 1000, 100):
            database.executescript(f"""
                PRAGMA synchronous = OFF;
                INSERT INTO parts SELECT file + {shift}, first_block, crc, coarse
                    FROM parts WHERE file <= 100;
                INSERT INTO blocks SELECT file + {shift}, number, data
                    FROM blocks WHERE file <= 100;
            """)


def cached_hundred(hours: list[Path], folder: Path) -> None:
    """Links to the five hours, and to their entries in the cache."""
    folder.mkdir()
    model = Model()
    assert model.cache is not None

    cache, encoders = model.cache.folder, model.extractor.encoders

    def entries(path: Path) -> list[Path]:
        keys = (cache_key(encoder, fingerprint(path), Selection(0)) for encoder in encoders)
        return [cache / f"{key}.frames" for key in keys]

    # A new link changes a file's fingerprint, so the entries are found first.
    links = {folder / f"{n}.wav": (hours[n % HOURS], entries(hours[n % HOURS])) for n in range(100)}
    for link, (hour, _) in links.items():
        link.hardlink_to(hour)
    for link, (_, cached) in links.items():
        for new, old in zip(entries(link), cached, strict=True):
            new.hardlink_to(old)


def reranking(index: Path, marks: Path) -> float:
    """The median seconds from a mark in `amr review` to its next hits, over ten marks."""
    remove(marks)
    opened, text, seconds = Index(index), TIMED[0], []
    session = Session(opened, opened.contents(), MarksFile(marks), Request(text, text, []))
    for number in range(11):
        began = time.perf_counter()
        marked = session.marks(text)
        hit = session.hits(session.query(text, marked), marked, "best")[0]
        seconds.append(time.perf_counter() - began)
        file, span = session.files[session.ids[hit.file]], (hit.start, hit.end)
        session.mark(text, file, span, number % 3 > 0, session.id_of(text, file, span))
    return float(np.median(seconds[1:]))


def main(shared: Path, work: Path) -> None:
    os.environ["AMR_CACHE_DIR"] = str(work / "cache")
    hours = write_hours(shared, work)
    five, hundred, short, thousand, linked = folders = [
        work / name for name in ("five", "hundred", "short", "thousand", "linked")
    ]
    for folder in folders:
        remove(folder)
    amr("index", work / "audio")
    indexing = measure(command("index", work / "audio", "--out", five))
    print(f"On {hardware()}:\n\nIndexing: {indexing.seconds / HOURS:.1f} s an hour")
    print(f"Agreement on {HOURS} hours: {agreement(work / 'audio', five)}\n", flush=True)
    write_index(hundred, five, 100, 3600)
    write_index(short, five, 20_000, 18)
    tenfold(hundred, thousand)
    cached_hundred(hours, linked)
    os.sync()

    def row(name: str, index: Path, length: int, *extra: str) -> list[str]:
        asked = TIMED[:1] if extra else TIMED
        runs = [
            measure(command("search", "--index", index, text, *extra), 1 if extra else 3)
            for text in asked
        ]
        size = (index / CATALOGUE).stat().st_size / length / 1e6
        times = ", ".join(f"{run.seconds:.2f}" for run in runs)
        return [name, times, f"{max(run.megabytes for run in runs):.0f}", f"{size:.1f}"]

    cache = measure(command("search", linked, TIMED[0]))
    rows = [
        ["100 hours in the cache", f"{cache.seconds:.1f}", f"{cache.megabytes:.0f}", ""],
        row("5 hours", five, HOURS),
        row("100 hours", hundred, 100),
        row("100 hours in 20,000 files", short, 100),
        row("1,000 hours", thousand, 1000),
        row("100 hours, --all", hundred, 100, "--all"),
        row("100 hours, totals", hundred, 100, "--count-by=day"),
        row("A tenth of that time", hundred, 100, "--count-by=day", "--between=22:00-00:30"),
    ]
    print(markdown(["Searched", "Seconds", "Memory, MB", "Disk, MB an hour"], rows))
    for index in (five, hundred, thousand):
        print(f"Ranking {index.name} hours again: {reranking(index, work / 'marks.csv'):.2f} s")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve())
