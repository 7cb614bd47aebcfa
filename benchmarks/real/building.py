"""Writing the sets: single clips, clips in a row (reels), and clips over ambience (scenes, long).

The order of the random draws decides the recordings, so changing it makes other sets.
"""

import csv
import json
import random
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile
from labels import Labels, Question, SpansByQuery
from pairs import pairs
from repositories import Repositories

from amr_cli.support.files import write_text

RATE = 16_000
FADE = RATE // 4
SHORTEST_CLIP_SECONDS = 9
BED_DBFS, CLIP_DBFS, GAP_SECONDS = -40, (-35, -20), 2
LAST_FILE = "tags.json"

Row = dict[str, str]


def is_built(folder: Path) -> bool:
    return (folder / LAST_FILE).exists()


def build(folder: Path, repositories: Repositories) -> None:
    clips, beds = _table("clips.csv"), _table("beds.csv")
    mixer = _Mixer(folder, {row["vid"]: float(row["seconds"]) for row in clips}, beds)
    folder.mkdir(parents=True, exist_ok=True)
    for rows, longest in (clips, 30), (beds, 300):
        for row in rows:
            mixer.write(
                row["vid"], _decoded(repositories.read(row["repository"], row["blob"]), longest)
            )

    whole = [clip for clip, seconds in mixer.lengths.items() if seconds >= SHORTEST_CLIP_SECONDS]
    labels = Labels(repositories, whole)
    events, captions = labels.events(), labels.captions()
    order = list(captions)
    reels = list(mixer.reels(order, captions))
    scenes = list(mixer.scenes({clip: captions[clip] for clip in order[: len(order) // 6 * 6]}))
    long = list(mixer.long(events))
    sets = {
        "events": mixer.singly(events),
        "phrases": mixer.singly(labels.phrases()),
        "reels": reels,
        "scenes": scenes,
        "long": long,
        "pairs": pairs(long),
    }
    for name, questions in sets.items():
        keys = "query", "duration", "vid", "relevant_windows"
        rows = (
            {"qid": f"{name}{n}", **dict(zip(keys, one, strict=True))}
            for n, one in enumerate(questions)
        )
        write_text(folder / f"{name}.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    write_text(folder / LAST_FILE, json.dumps(labels.tags()) + "\n")


@dataclass
class _Mixer:
    """Each set's method writes its recordings as it yields their questions."""

    folder: Path
    lengths: dict[str, float]
    beds: Sequence[Row]
    rng: random.Random = field(default_factory=lambda: random.Random(0))

    def singly(self, labels: Mapping[str, SpansByQuery]) -> Iterator[Question]:
        for clip, own in labels.items():
            yield from ((query, self.lengths[clip], clip, spans) for query, spans in own.items())

    def reels(self, order: list[str], captions: Mapping[str, Sequence[str]]) -> Iterator[Question]:
        """Six clips in a row. It shuffles `order`, and leaves out the last few of that."""
        rng = random.Random(0)
        rng.shuffle(order)
        for number in range(len(order) // 6):
            name, cast = f"reel{number:02}", order[6 * number :][:6]
            # A short opener keeps the cuts off any encoder's 10 s grid.
            at = round(rng.uniform(2, 8), 2)
            parts = [(order[6 * number - 1], at), *((clip, self.lengths[clip]) for clip in cast)]
            self.write(name, np.concatenate([self._exactly(*part) for part in parts]))
            total = round(sum(seconds for _, seconds in parts), 2)
            for clip in cast:
                span = round(at, 2), round(at + self.lengths[clip], 2)
                yield from ((query, total, name, [span]) for query in captions[clip])
                at += self.lengths[clip]

    def scenes(self, captions: Mapping[str, Sequence[str]]) -> Iterator[Question]:
        """Two clips over a minute of ambience."""
        order = self.rng.sample(sorted(captions), len(captions))
        for number in range(len(order) // 2):
            name, bed = f"scene{number:02}", self.beds[number % len(self.beds)]
            for clip, at in self._lay(name, bed, 60, order[2 * number :][:2]).items():
                span = at, round(at + self.lengths[clip], 2)
                yield from ((query, 60, name, [span]) for query in captions[clip])

    def long(self, events: Mapping[str, SpansByQuery]) -> Iterator[Question]:
        """Up to four clips over 100 s of ambience. A sound that it may hold is not asked for."""
        beds = [bed for bed in self.beds if float(bed["seconds"]) >= 100]
        order = [clip for _ in range(2) for clip in self.rng.sample(sorted(events), len(events))]
        for number in range(len(order) // 4):
            name, bed = f"long{number:02}", beds[number % len(beds)]
            starts = self._lay(name, bed, 100, list(dict.fromkeys(order[4 * number :][:4])))
            settled = set.intersection(*(set(events[clip]) for clip in starts))
            for query in sorted(settled - set(bed["may_hold"].split("|"))):
                spans = [
                    (round(at + start, 2), round(at + end, 2))
                    for clip, at in starts.items()
                    for start, end in events[clip][query]
                ]
                yield query, 100, name, spans

    def write(self, name: str, samples: np.ndarray) -> None:
        soundfile.write(self.folder / f"{name}.wav", samples.astype(np.int16), RATE)

    def _lay(self, name: str, bed: Row, seconds: float, cast: Sequence[str]) -> dict[str, float]:
        """Returns where each clip starts."""
        skip = round(self.rng.uniform(0, float(bed["seconds"]) - seconds), 2)
        mix = self._layer(bed["vid"], skip, seconds, BED_DBFS)
        free = seconds - sum(self.lengths[clip] + GAP_SECONDS for clip in cast)
        starts, used = {}, GAP_SECONDS / 2
        for clip, gap in zip(cast, sorted(self.rng.uniform(0, free) for _ in cast), strict=True):
            starts[clip] = round(gap + used, 2)
            used += self.lengths[clip] + GAP_SECONDS
            layer = self._layer(clip, 0, self.lengths[clip], round(self.rng.uniform(*CLIP_DBFS), 1))
            mix[round(starts[clip] * RATE) :][: len(layer)] += layer
        self.write(name, mix * min(1, 32767 / abs(mix).max()))
        return starts

    def _layer(self, name: str, skip: float, seconds: float, dbfs: float) -> np.ndarray:
        """A stretch of a recording at an RMS level, faded in and out."""
        samples = self._read(name)[round(skip * RATE) :][: round(seconds * RATE)].astype(float)
        ramp = np.minimum(np.arange(len(samples)) / FADE, 1)
        return samples * ramp * ramp[::-1] * 32768 * 10 ** (dbfs / 20) / max(samples.std(), 1)

    def _exactly(self, name: str, seconds: float) -> np.ndarray:
        samples = self._read(name)[: round(seconds * RATE)]
        return np.pad(samples, (0, round(seconds * RATE) - len(samples)))

    def _read(self, name: str) -> np.ndarray:
        return soundfile.read(self.folder / f"{name}.wav", dtype="int16")[0]


def _table(name: str) -> list[Row]:
    return list(csv.DictReader(Path(__file__).with_name(name).read_text("utf-8").splitlines()))


def _decoded(contents: bytes, longest_seconds: int) -> np.ndarray:
    """16-bit mono. amr's own reader is not used, so that a change to it cannot change the sets."""
    with TemporaryDirectory() as scratch:
        (path := Path(scratch, "audio")).write_bytes(contents)  # An MP4 cannot be piped.
        mono = "-t", str(longest_seconds), "-ac", "1", "-ar", str(RATE), "-f", "s16le", "-"
        decoded = subprocess.check_output(["ffmpeg", "-nostdin", "-v", "error", "-i", path, *mono])
    return np.frombuffer(decoded, "<i2")
