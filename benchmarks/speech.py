"""How well and how fast spoken phrases are found, beside plain faster-whisper with a text match.

Usage: python benchmarks/speech.py DATA WORK REAL    (with `pip install piper-tts`)

REAL is the folder that benchmarks/real built. Speech is laid 5 to 20 dB
above the sound bank's backgrounds: RAVDESS's actors, and Piper's voices reading speech.json.
"""

import json
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
from common import command, hardware, markdown, measure
from faster_whisper import WhisperModel
from huggingface_hub import hf_hub_download
from piper import PiperVoice
from scipy.signal import resample_poly

from amr_cli import Index, Model
from amr_cli.audio.reading import read_mono
from amr_cli.datasets.clips import read_clips
from amr_cli.datasets.mixing import effects
from amr_cli.datasets.mixing.bank import pick
from amr_cli.datasets.mixing.effects import RATE
from amr_cli.encoders.transcript import DEFAULT_SPEECH_MODEL, Transcript
from amr_cli.index.folder import writing
from amr_cli.index.temporary import store_whole
from amr_cli.speech.weights import converted
from amr_cli.support.arrays import Floats
from amr_cli.support.parallel import cores

TEXT = json.loads(Path(__file__).with_suffix(".json").read_bytes())
VOICES = "en_US-ljspeech-medium", "en_US-john-medium", "en_GB-cori-high"
STATEMENTS = {"01": "kids are talking by the door", "02": "dogs are sitting by the door"}
SPEECHLESS = "birds", "campfire", "river", "wind", "light-rain", "airplane", "road"
FILES, FILE_SECONDS = 6, 300
"""For each kind of voice."""


class Line(NamedTuple):
    samples: Floats
    phrase: str
    start: float
    end: float


class Hit(NamedTuple):
    phrase: str
    start: float
    end: float


def acted(shared: Path) -> Iterator[Line]:
    # A name's first fields are 03 for audio and 01 for speech, and its fifth is the statement.
    for path in cycle(sorted((shared / "soundbank" / "clips" / "ravdess").glob("03-01-*"))):
        samples = trimmed(read_mono(path, RATE))
        yield Line(samples, STATEMENTS[path.name.split("-")[4]], 0, len(samples) / RATE)


def synthetic(rng: np.random.Generator) -> Iterator[Line]:
    """The parts are read one by one, so that the phrase's times are known. Most have a lead."""
    for voice in cycle(VOICES):
        phrase = pick(TEXT["phrases"], rng)
        lead = read(voice, pick(TEXT["leads"], rng))[: None if rng.random() < 0.7 else 0]
        parts = lead, read(voice, phrase), read(voice, pick(TEXT["tails"], rng))
        start, end, _ = np.cumsum(list(map(len, parts))) / RATE
        yield Line(np.concatenate(parts), phrase, start, end)


@cache
def read(voice: str, text: str) -> Floats:
    chunks = list(load_voice(voice).synthesize(text))
    samples = np.concatenate([chunk.audio_float_array for chunk in chunks])
    return np.pad(trimmed(resample_poly(samples, RATE, chunks[0].sample_rate)), (0, RATE // 20))


@cache
def load_voice(voice: str) -> PiperVoice:
    locale, name, quality = voice.split("-")
    file = f"en/{locale}/{name}/{quality}/{voice}.onnx"
    return PiperVoice.load(
        *(hf_hub_download("rhasspy/piper-voices", file + s) for s in ("", ".json"))
    )


def trimmed(samples: Floats) -> Floats:
    spans = effects.audible_spans(samples)
    return effects.unit_level(samples[int(spans[0][0] * RATE) : int(spans[-1][1] * RATE)])


def write_recording(
    path: Path, lines: Iterator[Line], beds: Sequence[Path], pauses: tuple[float, float], seed: int
) -> None:
    """With its right answers beside it."""
    rng, answers = np.random.default_rng(seed), []
    minutes = [read_mono(pick(beds, rng), RATE) for _ in range(FILE_SECONDS // 60)]
    samples = np.concatenate([np.resize(effects.unit_level(bed), 60 * RATE) for bed in minutes])
    position = rng.uniform(*pauses)
    while position < FILE_SECONDS - 10:
        line = next(lines)
        effects.add(samples, line.samples * effects.gain(rng.uniform(5, 20)), int(position * RATE))
        answers.append(Hit(line.phrase, position + line.start, position + line.end))
        position += len(line.samples) / RATE + rng.uniform(*pauses)
    path.with_suffix(".json").write_text(json.dumps(answers))
    soundfile.write(path, 0.7 * samples / np.abs(samples).max(), RATE)


def write_all(shared: Path, work: Path, real: Path) -> None:
    work.mkdir(parents=True, exist_ok=True)
    beds = [clip.path for clip in read_clips(shared / "soundbank" / "clips.csv") if clip.background]
    kinds = {"real": acted(shared), "synthetic": synthetic(np.random.default_rng(0))}
    for kind, lines in kinds.items():
        for number in range(FILES):
            write_recording(work / f"{kind}-{number}.flac", lines, beds, (0.5, 8), number)
    for name in SPEECHLESS:
        shutil.copyfile(real / f"{name}.wav", work / f"ambience-{name}.wav")
    write_recording(work / "continuous.flac", kinds["synthetic"], beds, (0.1, 0.5), FILES)
    soundfile.write(
        work / "hour.flac", np.tile(read_mono(work / "continuous.flac", RATE), 12), RATE
    )


def plain_transcript(whisper: WhisperModel, path: Path) -> Transcript:
    segments, _ = whisper.transcribe(read_mono(path, RATE), beam_size=1, word_timestamps=True)
    words = [word for segment in segments for word in segment.words]
    values = np.array([(w.start, w.end, w.probability) for w in words]).reshape(-1, 3)
    return Transcript(tuple(word.word for word in words), values)


def text_match(transcript: Transcript, phrases: Sequence[str]) -> Iterator[Hit]:
    words = [re.sub(r"\W", "", word.casefold()) for word in transcript.words]
    for phrase in phrases:
        wanted = phrase.casefold().split()
        for first in range(len(words)):
            if words[first : (end := first + len(wanted))] == wanted:
                yield Hit(phrase, transcript.values[first, 0], transcript.values[end - 1, 1])


def accuracy(paths: Sequence[Path], search: Callable[[Path], Sequence[Hit]]) -> list[object]:
    def same(one: Hit, other: Hit) -> bool:
        return one.phrase == other.phrase and one.start < other.end and other.start < one.end

    errors, right = [], []
    for path in paths:
        answers = [Hit(*answer) for answer in json.loads(path.with_suffix(".json").read_bytes())]
        hits = search(path)
        right += [any(same(hit, answer) for answer in answers) for hit in hits]
        for answer in answers:
            own = (abs(hit.start - answer.start) for hit in hits if same(hit, answer))
            errors.append(min(own, default=np.inf))
    found = np.array(errors)[np.isfinite(errors)]
    shares = len(found) / len(errors), np.mean(found <= 0.5), np.mean(right)
    return [len(errors), *(f"{share:.1%}" for share in shares)]


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def hundred_hours(work: Path) -> Path:
    """An index that has the hour's words a hundred times over."""
    if not (work / "index").exists():
        model, first = Model(), Index.build(work / "first", work / "continuous.flac")
        (entry,) = first.folder.catalogue.entries()
        hour = model.scorer().embedded(model.encode(work / "hour.flac", speech=True))
        with writing(work / "index", None, None, None) as folder:
            for number in range(100):
                place = replace(entry.places[0], relative=f"{number}", absolute=f"/{number}")
                store_whole(
                    folder.catalogue, replace(entry, places=[place], streams=[], id=0), hour
                )
    return work / "index"


def main(shared: Path, work: Path, real: Path) -> None:
    if not (work / "hour.flac").exists():
        write_all(shared, work, real)
    model, phrases = Model(), [*TEXT["phrases"], *TEXT["absent"], *STATEMENTS.values()]
    folder = str(converted(DEFAULT_SPEECH_MODEL))
    whisper = WhisperModel(folder, "cpu", compute_type="int8", cpu_threads=cores())

    def ours(path: Path) -> list[Hit]:
        found = model.search(path, said=phrases, top_k=None)
        return [Hit(moment.query.strip('"'), moment.start, moment.end) for moment in found]

    searches = {
        "amr": ours,
        "Plain": lambda path: list(text_match(plain_transcript(whisper, path), phrases)),
    }
    rows = [
        [kind, name, *accuracy(sorted(work.glob(f"{kind}-*.flac")), search)]
        for kind in ("real", "synthetic")
        for name, search in searches.items()
    ]
    print(
        markdown(["Voices", "", "Phrases", "Found", "Within 0.5 s", "Hits right"], rows), flush=True
    )

    quiet, talk = sorted(work.glob("ambience-*")), work / "continuous.flac"
    invented = sum(len(model.encode(path, speech=True).words.words) for path in quiet)
    plainly = sum(len(plain_transcript(whisper, path).words) for path in quiet)
    print(f"Words in ambiences with no speech: {invented}; plain {plainly}")
    uncached = Model(cache=False)
    uncached.transcriber.load()
    own = seconds(lambda: uncached.search(talk, said="thank you"))
    plain = seconds(lambda: plain_transcript(whisper, talk))
    print(
        f"Times real time: {FILE_SECONDS / own:.1f}; plain {FILE_SECONDS / plain:.1f}", flush=True
    )

    hour, said = work / "hour.flac", "--said=the railway station"
    print("Five minutes:", measure(command("search", talk, said, "--no-cache")))
    print("An hour, if it is not cached yet:", measure(command("search", hour, said)))
    index = hundred_hours(work)
    print("Words, cached:", measure(command("search", hour, said), 5))
    print("A sound, cached:", measure(command("search", hour, "speech"), 5))
    print("100 indexed hours:", measure(command("search", "--index", index, said), 5))
    print(hardware())


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
