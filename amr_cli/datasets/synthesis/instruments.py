"""Random phrases for General MIDI instruments, rendered by FluidSynth."""

import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple

import mido
import numpy as np
from numpy.random import Generator

from amr_cli.audio.reading import read_mono
from amr_cli.datasets.mixing.bank import pick
from amr_cli.datasets.mixing.effects import RATE
from amr_cli.support.arrays import Floats
from amr_cli.support.errors import AmrError

PHRASE_SECONDS, SLOT_SECONDS = 6, 8
"""A phrase's last notes die away in the rest of its slot."""
TICKS_A_SECOND = 960  # At MIDI's default tempo and mido's default resolution.
DRUM_CHANNEL = 9
SCALES = (0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 10), (0, 3, 5, 7, 10)
KICK, SNARE, HI_HAT, CRASH, RIDE, TOMS = 36, 38, 42, 49, 51, (43, 45, 47, 50)

Style = Literal["melody", "chords", "either", "beat", "hits"]


class Part(NamedTuple):
    programs: Sequence[int]
    """General MIDI's, counted from 0. For drums, the notes to choose from."""
    lowest: int = 0
    """The lowest note, for an instrument that has pitches."""
    style: Style = "either"


class Note(NamedTuple):
    start: float
    seconds: float
    pitch: int


DRUM_KIT, BASS = Part((), style="beat"), Part((33, 34, 35, 36), 28, "melody")
INSTRUMENTS: dict[str, Sequence[Part]] = {
    "electric guitar playing": [Part((26, 27, 27, 28, 29, 29, 30, 30), 40)],
    "trumpet": [Part((56, 56, 56, 59), 56, "melody")],
    "trombone": [Part((57,), 41, "melody")],
    "french horn": [Part((60,), 46, "melody")],
    "organ": [Part((19, 19, 20), 43)],
    "electronic organ": [Part((16, 17, 18), 48)],
    "piano": [Part((0, 1, 3), 43)],
    "electric piano": [Part((4, 5), 48)],
    "harpsichord": [Part((6,), 48)],
    "accordion": [Part((21, 23), 53)],
    "harmonica": [Part((22,), 60)],
    "bagpipes": [Part((109,), 62, "melody")],
    "banjo": [Part((105,), 50)],
    "sitar playing": [Part((104,), 48, "melody")],
    "harp": [Part((46,), 48)],
    "violin": [Part((40, 110), 57, "melody")],
    "string section": [Part((44, 48, 49), 45)],
    "bass guitar": [BASS],
    "xylophone": [Part((12, 13), 57)],
    "glockenspiel": [Part((9,), 72, "melody")],
    "vibraphone": [Part((11,), 55)],
    "steel drum": [Part((114,), 55)],
    "orchestral chimes": [Part((14,), 58, "melody")],
    "choir singing": [Part((52,), 50, "chords")],
    "drum kit": [DRUM_KIT],
    "tambourine": [Part((54,), style="hits")],
    "cowbell": [Part((56,), style="hits")],
    "cymbal": [Part((CRASH, RIDE, 52, 55, 57), style="hits")],
    "rock music": [Part((29, 30), 40, "chords"), BASS, DRUM_KIT],
    "orchestra": [Part((48, 49), 43, "chords"), Part((48,), 64), Part((60, 61, 68, 73), 55)],
}


def render(parts: Sequence[Part], count: int, soundfont: Path, rng: Generator) -> list[Floats]:
    """`count` phrases, each in a key and at a tempo of its own."""
    if not (shutil.which("fluidsynth") and soundfont.is_file()):
        raise AmrError(
            f"rendering instruments needs fluidsynth and {soundfont}; on Debian, "
            "run `apt install fluidsynth fluid-soundfont-gm`"
        )
    timed = [event for slot in range(count) for event in _phrase(parts, slot * SLOT_SECONDS, rng)]
    timed.append((count * SLOT_SECONDS, mido.MetaMessage("end_of_track")))
    timed.sort(key=lambda event: event[0])
    waits = np.diff([round(seconds * TICKS_A_SECOND) for seconds, _ in timed], prepend=0).tolist()
    track = [message.copy(time=wait) for (_, message), wait in zip(timed, waits, strict=True)]
    with TemporaryDirectory() as folder:
        score, audio = Path(folder, "score.mid"), Path(folder, "audio.wav")
        mido.MidiFile(tracks=[mido.MidiTrack(track)]).save(score)
        command = ["fluidsynth", "-niq", "-O", "float", "-F", audio, soundfont.resolve(), score]
        subprocess.run(list(map(str, command)), check=True, capture_output=True)
        samples = read_mono(audio, RATE)
    return [samples[slot * SLOT_SECONDS * RATE :][: PHRASE_SECONDS * RATE] for slot in range(count)]


def _phrase(
    parts: Sequence[Part], start: float, rng: Generator
) -> Iterator[tuple[float, mido.Message]]:
    beat, key, scale = rng.uniform(0.3, 0.8), rng.integers(12), pick(SCALES, rng)
    for number, part in enumerate(parts):
        if part.lowest:
            channel, program = number, pick(part.programs, rng)
            pitches = [n for n in range(part.lowest, part.lowest + 26) if (n - key) % 12 in scale]
            notes = _tune(part.style, pitches, beat, rng)
        else:
            channel, program = DRUM_CHANNEL, pick([0, 8, 16, 32], rng)
            notes = _drums(part, beat, rng)
        yield start, mido.Message("program_change", channel=channel, program=program)
        force = rng.uniform(65, 110)
        for note in notes:
            at, played = start + note.start + rng.uniform(0.01, 0.025), int(rng.normal(force, 9))
            fields = {"channel": channel, "note": note.pitch, "velocity": min(max(played, 1), 127)}
            yield at, mido.Message("note_on", **fields)
            yield (
                min(at + note.seconds, start + PHRASE_SECONDS + 0.5),
                mido.Message("note_off", **fields),
            )


def _tune(style: Style, pitches: Sequence[int], beat: float, rng: Generator) -> Iterator[Note]:
    """A random walk on the scale, in single notes or in triads."""
    chords = style == "chords" or (style == "either" and rng.random() < 0.5)
    lengths = (1, 1, 2, 4) if chords else pick([(0.5, 0.5, 0.25, 1), (0.5, 1, 1, 2, 3)], rng)
    held, strum = rng.uniform(0.6, 0.96), pick([0, 0, 0.02, beat / 4], rng)
    time, step = 0.0, int(rng.integers(len(pitches)))
    while time < PHRASE_SECONDS:
        seconds = beat * pick(lengths, rng)
        step = int(np.clip(step + rng.integers(-3, 4), 0, len(pitches) - 1 - 4 * chords))
        for voice in range(3 if chords else 1):
            yield Note(time + voice * strum, held * seconds, pitches[step + 2 * voice])
        time += seconds


def _drums(part: Part, beat: float, rng: Generator) -> Iterator[Note]:
    step = beat / 2
    drum = pick(part.programs or (HI_HAT, HI_HAT, RIDE), rng)
    for count, time in enumerate(np.arange(0, PHRASE_SECONDS, step).tolist()):
        struck = [drum] * (part.style != "hits" or not count or rng.random() < 0.7)
        if part.style == "beat":
            struck += [KICK] * (count % 4 == 0 or rng.random() < 0.2) + [SNARE] * (count % 4 == 2)
            struck += [pick([CRASH, *TOMS], rng)] * (rng.random() < 0.2)
        yield from (Note(time, step / 2, pitch) for pitch in struck)
