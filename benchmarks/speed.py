"""Whole-process search times against benchmarks/baseline.py, and what the speed costs.

Usage: python benchmarks/speed.py DATA WORK    (on Linux, with an idle machine and 2 GB in WORK)
"""

import json
import os
import sys
from pathlib import Path

import numpy as np
import soundfile
from common import Run, amr, command, evaluate, hardware, markdown, measure

from amr_cli.support.arrays import Floats
from amr_cli.support.files import remove

RATE = 16_000
QUERY = "dog barking"
BARK = (8, 13)
# Every 10 s is the edge of an encoder window, and every 300 s that of a chunk of the network.
BARK_STARTS = [0.0, *(150 * n - n * 0.43 for n in range(1, 24)), 3595.0]


def hour_with_barks(dog: Path) -> Floats:
    """The ambience of dog.wav on a loop, with its bark put in at each of `BARK_STARTS`."""
    samples, _ = soundfile.read(dog, dtype="int16")
    first, last = (second * RATE for second in BARK)
    ambience = np.concatenate([samples[last + RATE // 2 :], samples[: first - RATE // 2]])
    hour = np.resize(ambience, 3600 * RATE)
    for start in BARK_STARTS:
        hour[round(start * RATE) :][: last - first] = samples[first:last]
    return hour


def write_recordings(dog: Path, work: Path) -> list[Path]:
    hour = hour_with_barks(dog)
    pieces = {"minute": [hour[: 60 * RATE]], "hour": [hour], "ten-hours": [hour] * 10}
    for name, blocks in pieces.items():
        with soundfile.SoundFile(work / f"{name}.wav", "w", RATE, 1) as file:
            for block in blocks:
                file.write(block)
    return [work / f"{name}.wav" for name in pieces]


def bark_edges(hour: Path) -> str:
    found = [json.loads(line) for line in amr("search", hour, QUERY, "--all").splitlines()]
    edges = np.array(
        [
            (hit["start"] - start, hit["end"] - start)
            for start in BARK_STARTS
            for hit in [hit for hit in found if start - 5 < hit["start"] < start + 5][:1]
        ]
    )
    spread = np.abs(edges - np.median(edges, axis=0)).max()
    return (
        f"{len(edges)} of {len(BARK_STARTS)} found, among {len(found)} results; "
        f"edges within {spread:.2f} s of their median"
    )


def main(shared: Path, work: Path) -> None:
    work.mkdir(parents=True, exist_ok=True)
    os.environ["AMR_CACHE_DIR"] = str(work / "cache")
    minute, hour, ten_hours = write_recordings(shared / "inputs" / "dog.wav", work)
    remove(work / "cache")
    first = measure(command("search", minute, QUERY))

    def baseline(path: Path, repeats: int) -> Run:
        script = str(Path(__file__).with_name("baseline.py"))
        return measure([sys.executable, script, str(path), QUERY], repeats, HF_HUB_OFFLINE="1")

    def uncached(path: Path, repeats: int) -> Run:
        runs = []
        for _ in range(repeats):
            remove(work / "cache" / "features")
            runs.append(measure(command("search", path, QUERY)))
        return sorted(runs)[repeats // 2]

    slow_minute, slow_hour = baseline(minute, 3), baseline(hour, 1)
    ten, fast_minute, fast_hour = uncached(ten_hours, 1), uncached(minute, 5), uncached(hour, 1)
    cached = measure(command("search", hour, "a hound is barking"), 5)
    pairs = {
        "One minute, not cached": (slow_minute, fast_minute),
        "One hour, not cached": (slow_hour, fast_hour),
        "A new query on that hour, cached": (slow_hour, cached),
    }
    rows = [
        (
            name,
            f"{slow.seconds:.1f} s",
            f"{fast.seconds:.2f} s",
            f"{slow.seconds / fast.seconds:.1f}",
        )
        for name, (slow, fast) in pairs.items()
    ]
    print(f"On {hardware()}:\n\n{markdown(['Work', 'Baseline', 'amr', 'Ratio'], rows)}")
    print(f"First search, with the one-time preparation: {first.seconds:.0f} s")
    ratio = ten.seconds / fast_hour.seconds
    print(f"Ten hours: {ten.seconds:.0f} s, {ratio:.1f} times one hour, {ten.megabytes:.0f} MB")
    print(f"Barks in the hour: {bark_edges(hour)}", flush=True)

    mixed = shared / "bench" / "mixed"
    data = (
        "--annotations",
        mixed / "queries.jsonl",
        "--audio-dir",
        mixed / "audio",
        "--device",
        "cpu",
    )
    for engine in ("auto", "torch"):
        print(f"mAP with --engine {engine}: {evaluate(*data, '--engine', engine)['mAP']}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
