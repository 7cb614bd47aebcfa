"""Finding brief and high calls from one example, with the default settings.

Usage: python benchmarks/calls.py WORK [SEED [DATA BATS]]

Each synthetic recording has one kind of call among three others, in noise. Seed 0 is for choosing
settings. BATS is the folder `example_data` of macaodha/batdetect2. A hit is right if it overlaps a
call that no better hit has taken.
"""

import json
import logging
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import soundfile
from common import markdown
from numpy.random import Generator

from amr_cli import Model
from amr_cli.datasets.clips import read_clips
from amr_cli.support.timeline import Span

KINDS, CALLS, OTHERS = 16, 10, 3
LEVEL_DB = 10, 25
"""Above the noise in the octave around the call."""
BIRDS = "black phoebe", "california towhee", "dark-eyed junco", "house sparrow", "myrtle warbler"


def synthetic_call(kind: tuple[float, float, int], rate: int, rng: Generator) -> np.ndarray:
    """Each differs a little from the others of its kind."""
    seconds, hertz, shape = kind
    time = np.linspace(-1, 1, round(seconds * rng.uniform(0.9, 1.1) * rate))
    contour = (time, -time, 0 * time, 1 - 2 * time**2, np.sin(9 * time) / 2)[shape]
    pitch = hertz * rng.uniform(0.97, 1.03) * 2 ** (0.3 * contour)
    return np.sin(2 * np.pi * np.cumsum(pitch) / rate) * np.minimum(5 * (1 - abs(time)), 1)


def write_synthetic(path: Path, number: int, rng: Generator) -> tuple[str, list[Span]]:
    """The example is the first call, which is left out of the answers."""
    hertz, seconds = 2000 * 30 ** (number / (KINDS - 1)), 0.02 * 15 ** rng.random()
    rate, shapes = next(r for r in (48_000, 96_000, 256_000) if r > 4 * hertz), rng.permutation(5)
    kinds = [(seconds, hertz, shapes[0])]
    kinds += [
        (seconds * 2 ** rng.uniform(-1, 1), hertz * 2 ** rng.uniform(-0.7, 0.7), shape)
        for shape in shapes[1 : 1 + OTHERS]
    ]
    order, slot = [0, *rng.permutation(np.repeat(range(len(kinds)), CALLS))], 3 * seconds + 0.2
    bins = np.fft.rfftfreq(2 * round(slot * (len(order) + 1) * rate / 2), 1 / rate)
    spectrum = (
        rng.standard_normal((len(bins), 2)) @ [1, 1j] / np.maximum(bins, 50) ** (number % 2 / 2)
    )
    samples, spans = np.fft.irfft(spectrum), []
    noise = np.fft.irfft(spectrum * (abs(np.log2((bins + 1) / hertz)) < 0.5)).std()
    for place, kind in enumerate(order):
        call, first = (
            synthetic_call(kinds[kind], rate, rng),
            round((place + rng.uniform(0.5, 0.7)) * slot * rate),
        )
        level = rng.uniform(*LEVEL_DB) if place else 20
        samples[first:][: len(call)] += call * noise * 10 ** (level / 20) / call.std()
        spans += [(first / rate, (first + len(call)) / rate)] * int(kind == 0)
    if not path.exists():
        soundfile.write(path, 0.5 * samples / abs(samples).max(), rate)
    return f"{seconds:.2f} s at {hertz / 1000:.0f} kHz", spans


def from_its_first(model: Model, path: Path, spans: Sequence[Span]) -> tuple[int, int, int]:
    """How many of the other calls there are, how many are found, and how many hits are false."""
    (start, end), *others = spans
    left, false = list(others), 0
    for hit in model.search(path, like=f"{path}#t={start:.4f},{end:.4f}", top_k=None):
        if call := next((s for s in left if s[0] < hit.end and hit.start < s[1]), None):
            left.remove(call)
        elif not (start < hit.end and hit.start < end):
            false += 1
    return len(others), len(others) - len(left), false


def bats(model: Model, folder: Path) -> Iterator[tuple[str, int, int, int]]:
    """The example is the first call of the species that each file is named for."""
    for listing in sorted((folder / "anns").glob("*.json")):
        calls = json.loads(listing.read_text())["annotation"]
        species = max((names := [call["class"] for call in calls]), key=names.count)
        spans = sorted((c["start_time"], c["end_time"]) for c in calls if c["class"] == species)
        yield species, *from_its_first(model, folder / "audio" / listing.stem, spans)


def birds(model: Model, data: Path) -> Iterator[tuple[str, int, int, int]]:
    """Clips have no times, so each counts as one call. The example is a species' first clip."""
    clips = [c for c in read_clips(data / "soundbank/clips.csv") if c.label.startswith("bird: ")]
    for species in BIRDS:
        example, *own = (clip.path for clip in clips if clip.label.endswith(species))
        searched = [clip.path for clip in clips if clip.path != example]
        found = {Path(hit.file) for hit in model.search(searched, like=example, top_k=None)}
        yield species, len(own), len(found & set(own)), len(found - set(own))


def main(work: Path, seed: int, real: Sequence[Path]) -> None:
    logging.disable(logging.INFO)
    work.mkdir(parents=True, exist_ok=True)
    model, rows = Model(), []
    for number in range(KINDS):
        path = work / f"{seed}-{number}.wav"
        name, spans = write_synthetic(path, number, np.random.default_rng([seed, number]))
        rows.append((name, *from_its_first(model, path, spans)))
    rows.append(("All synthetic", *np.sum([row[1:] for row in rows], axis=0)))
    rows += [*bats(model, real[1]), *birds(model, real[0])] if real else []
    print(markdown(["Call", "Calls", "Found", "False hits"], rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(*sys.argv[2:3] or [1]), list(map(Path, sys.argv[3:])))
