"""Whether `amr cut --mute` takes the whole of a word, and how much of its neighbours goes too.

Usage: python benchmarks/muting.py DATA WORK [FIRST]    (with flite, and `pip install pocketsphinx`)

The real voices are LibriSpeech's readers. Their word times are model-labelled: PocketSphinx aligns
the text that Whisper heard. The synthetic ones are Flite's, which states its own times. Files are
numbered from FIRST, 100 by default; those under 100 are for choosing settings.
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
from common import markdown

from amr_cli import Model
from amr_cli.audio.reading import read_mono
from amr_cli.commands.main import run

RATE, FILES, CLIPS_A_FILE = 16_000, 10, 4
VOICES = "slt", "rms", "awb", "kal16"
TEXT = json.loads(Path(__file__).with_name("speech.json").read_text())


class Word(NamedTuple):
    text: str
    start: float
    end: float


def real(path: Path, model: Model) -> tuple[np.ndarray, list[Word]]:
    from pocketsphinx import Decoder

    samples, aligner = read_mono(path, RATE), Decoder(samprate=RATE, bestpath=False, lm=None)
    texts = re.findall(r"[a-z']+", model.encode(path, speech=True).words.text().lower())
    if not texts or not all(map(aligner.lookup_word, texts)):
        return samples[:0], []
    aligner.set_align_text(" ".join(texts))
    aligner.start_utt()
    aligner.process_raw((samples * 30_000).astype("<i2").tobytes(), full_utt=True)
    aligner.end_utt()
    spoken = [part for part in aligner.seg() or () if part.word[0].isalpha()]
    words = [
        Word(s.word.split("(")[0], s.start_frame / 100, (s.end_frame + 1) / 100) for s in spoken
    ]
    return samples[: len(samples) * bool(words)], words


def synthetic(rng: np.random.Generator, scratch: Path) -> tuple[np.ndarray, list[Word]]:
    voice, text = (
        rng.choice(VOICES),
        " ".join(rng.choice(TEXT[k]) for k in ("leads", "phrases", "tails")),
    )

    def phone_ends(text: str, out: object) -> list[tuple[str, float]]:
        said = subprocess.check_output(["flite", "-voice", voice, "-psdur", "-t", text, "-o", out])
        return [(name, float(end)) for name, end in re.findall(r"(\w+):([\d.]+)", said.decode())]

    ends, texts = phone_ends(text, scratch), re.findall(r"[a-z']+", text.lower())
    phones = [(ends[n - 1][1], end) for n, (name, end) in enumerate(ends) if name != "pau"]
    edges = np.cumsum([0, *(len(phone_ends(word, "none")) - 2 for word in texts)])
    if edges[-1] != len(phones):
        return np.zeros(0), []
    spans = zip(texts, edges, edges[1:], strict=False)
    return read_mono(scratch, RATE), [Word(w, phones[a][0], phones[b - 1][1]) for w, a, b in spans]


def recordings(data: Path, work: Path, first: int) -> Iterator[tuple[str, Path, list[Word]]]:
    readers, model = sorted((data / "soundbank/clips/librispeech_subset").iterdir()), Model()
    for kind, number in (
        (k, n) for k in ("Real", "Synthetic") for n in range(first, first + FILES)
    ):
        path, rng = work / f"{kind}{number}.wav", np.random.default_rng(number)
        if not (listing := path.with_suffix(".json")).exists():
            samples, words = np.zeros(0), []
            for take in range(CLIPS_A_FILE):
                reader = readers[(number // 100 * FILES + number % 100) * CLIPS_A_FILE + take]
                clip, own = real(reader, model) if kind == "Real" else synthetic(rng, path)
                at = len(samples) / RATE
                words += [Word(text, at + start, at + end) for text, start, end in own]
                samples = np.concatenate([samples, clip, np.zeros(RATE // 2)])
            soundfile.write(path, samples + rng.normal(0, 1e-3, len(samples)), RATE, "FLOAT")
            listing.write_text(json.dumps(words))
        yield kind, path, [Word(*word) for word in json.loads(listing.read_text())]


def targets(words: list[Word]) -> list[Word]:
    """Words of four letters or more that are said once, at least 1.5 s apart."""
    texts, chosen = [word.text for word in words], list[Word]()
    for word in words:
        is_apart = not chosen or word.start > chosen[-1].end + 1.5
        if len(word.text) >= 4 and texts.count(word.text) == 1 and is_apart:
            chosen.append(word)
    return chosen


def outcomes(path: Path, words: list[Word], model: Model) -> Iterator[list[float]]:
    """For each target that is found: its errors in time, and what is left and lost."""
    asked, out = targets(words), path.with_name("muted.wav")
    said = [f"--said={word.text}" for word in asked]
    run(["cut", str(path), *said, "--mute", "-o", str(out), "--overwrite"])
    silent, times = read_mono(out, RATE) == 0, np.arange(soundfile.info(path).frames) / RATE
    before, after = (model.encode(file, speech=True) for file in (path, out))
    spoken = np.any([(times >= word.start) & (times < word.end) for word in words], axis=0)
    for word in asked:
        found, again = (
            [m for m in model.search(own, said=word.text) if abs(m.start - word.start) < 1]
            for own in (before, after)
        )
        if found:
            inside = (times >= word.start) & (times < word.end)
            sides = (word.start - 0.75, word.start), (word.end, word.end + 0.75)
            lost = [(silent & spoken)[(times >= a) & (times < b)].sum() / RATE for a, b in sides]
            errors = found[0].start - word.start, found[0].end - word.end
            yield [*errors, silent[inside].all(), bool(again), *lost]


def main(data: Path, work: Path, first: int) -> None:
    work.mkdir(parents=True, exist_ok=True)
    model, found, asked, rows = Model(), {}, {}, []
    for kind, path, words in recordings(data, work, first):
        found.setdefault(kind, []).extend(outcomes(path, words, model))
        asked[kind] = asked.get(kind, 0) + len(targets(words))
    for kind, own in found.items():
        starts, ends, gone, again, *sides = np.array(own, float).T
        errors = f"{np.median(starts):+.2f}, {np.median(ends):+.2f}"
        lost = f"{np.mean(sides):.2f}, {np.max(sides):.2f}"
        rows.append(
            [kind, asked[kind], len(own), errors, f"{gone.mean():.1%}", int(again.sum()), lost]
        )
    header = "Voices", "Words", "Found", "Median error of start and end, s", "Wholly silent"
    print(markdown([*header, "Found again", "Lost on a side: mean and most, s"], rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(*sys.argv[3:] or [100]))
