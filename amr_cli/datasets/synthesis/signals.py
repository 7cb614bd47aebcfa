"""Alarms, telephone tones, sirens and a diesel engine, from their usual pitches and rhythms."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator
from scipy import ndimage, signal

from amr_cli.datasets.mixing import effects
from amr_cli.datasets.mixing.bank import pick
from amr_cli.datasets.mixing.effects import RATE
from amr_cli.support.arrays import Floats

SECONDS = 6
TIME = np.arange(SECONDS * RATE) / RATE
EVACUATION_RHYTHM = 0.5, 0.5, 0.5, 0.5, 0.5, 1.4
"""Seconds on and off in turn: the three pulses of ISO 8201."""
KEYPAD_ROWS, KEYPAD_COLUMNS = (697, 770, 852, 941), (1209, 1336, 1477)


def smoke_detector(rng: Generator) -> Floats:
    pitch = rng.uniform(2800, 3600) * (1 + pick([0, 0, 0.01], rng) * _sine(rng.uniform(5, 30)))
    rhythm = pick([EVACUATION_RHYTHM, rng.uniform([0.08, 0.04], [0.35, 0.2]).tolist()], rng)
    return _tone(pitch, rng.uniform(2, 5), rng) * _gate(rhythm)


def fire_alarm(rng: Generator) -> Floats:
    rhythm = pick([EVACUATION_RHYTHM, EVACUATION_RHYTHM, (0.25, 0.25), (SECONDS,)], rng)
    match pick(["horn", "horn", "sounder", "sounder", "whoop", "bell"], rng):
        case "horn":
            buzz = _tone(pick([100, 120, rng.uniform(150, 520)], rng), 0.2, rng)
            return _resonate(buzz, rng.uniform(1800, 3800, 3), 12) * _gate(rhythm)
        case "sounder":
            pitch = rng.uniform(1800, 3200) * (1 + 0.25 * _ramp(rng.uniform(7, 120)))
            return _tone(pitch, 1.5, rng) * _gate(rhythm)
        case "whoop":
            return _tone(rng.uniform(450, 800) * (1 + _ramp(rng.uniform(0.3, 2))), 1, rng)
    return _bell(rng.uniform(700, 1500), rng.uniform(12, 30), _gate((SECONDS,)), rng)


def car_alarm(rng: Generator) -> Floats:
    """It changes its call every two seconds."""
    shapes = _sine, _ramp, _square
    calls = [pick(shapes, rng)(rng.uniform(2, 12)) * pick([1, -1], rng) for _ in TIME[:: 2 * RATE]]
    bend = np.choose((TIME // 2).astype(int), calls)
    return _tone(rng.uniform(1100, 2000) * (1 + 0.4 * bend), rng.uniform(1, 2), rng)


def siren(rng: Generator) -> Floats:
    wail, yelp = _sine(rng.uniform(0.12, 0.6)), _sine(rng.uniform(2, 5))
    bend = pick([wail, wail, wail, yelp, 0.4 * _square(rng.uniform(0.5, 1))], rng)
    pitch = rng.uniform(650, 1200) * (1 + rng.uniform(0.2, 0.42) * bend)
    return _tone(pitch, rng.uniform(0.7, 3), rng)


def dial_tone(rng: Generator) -> Floats:
    return _chord(pick([(350, 440), (350, 440), (350, 450), (425,), (400, 425, 450)], rng), rng)


def busy_signal(rng: Generator) -> Floats:
    pulse = pick([0.25, 0.375, 0.5], rng)
    return _chord(pick([(480, 620), (480, 620), (425,), (400,)], rng), rng) * _gate((pulse, pulse))


def phone_dialing(rng: Generator) -> Floats:
    on, off = rng.uniform([0.07, 0.05], [0.25, 0.35])
    key = (TIME // (on + off)).astype(int)
    pitches = (rng.choice(tones, key[-1] + 1)[key] for tones in (KEYPAD_ROWS, KEYPAD_COLUMNS))
    row, column = (_tone(pitch, 6, rng) for pitch in pitches)
    return (row + column) * _gate((on, off))


def phone_ringing(rng: Generator) -> Floats:
    rhythm = _gate(pick([(2, 1.4), (1, 1.2), (0.4, 0.2, 0.4, 1.4)], rng))
    match pick(["bell", "trill", "melody"], rng):
        case "bell":
            gongs = rng.uniform(800, 1500) * np.array([1, 1.25])
            return np.asarray(np.sum([_bell(gong, 20, rhythm, rng) for gong in gongs], axis=0))
        case "trill":
            pitch = rng.uniform(700, 1800) * (1 + 0.12 * _square(rng.uniform(8, 20)))
            return _tone(pitch, rng.uniform(0.8, 2), rng) * rhythm
    beat, tune = rng.uniform(0.1, 0.2), rng.choice([0, 2, 4, 5, 7, 9, 11, 12], rng.integers(6, 14))
    pitch = rng.uniform(600, 1300) * 2 ** (tune[(TIME // beat).astype(int) % len(tune)] / 12)
    notes = np.exp(-(TIME % beat) * pick([0, 10, 25], rng)) * _gate((len(tune) * beat, 3 * beat))
    return _tone(pitch, rng.uniform(1, 4), rng) * notes


def beeping(rng: Generator) -> Floats:
    rhythm = rng.uniform([0.05, 0.08], [0.5, 0.9]).tolist()
    return _tone(rng.uniform(600, 2600), rng.uniform(1, 6), rng) * _gate(rhythm)


def buzzer(rng: Generator) -> Floats:
    buzz = _resonate(_tone(rng.uniform(90, 400), 0.3, rng), rng.uniform(500, 2500, 3), 5)
    return buzz * _gate(rng.uniform([0.5, 0.2], [2.5, 0.9]).tolist())


def air_horn(rng: Generator) -> Floats:
    pitches = rng.uniform(180, 450) * np.array([1, 1.19, 1.5])[: rng.integers(1, 4)]
    horns = np.sum([_tone(pitch, 0.6, rng) for pitch in pitches], axis=0)
    return np.asarray(horns * _gate(rng.uniform([0.4, 0.15], [2.5, 0.8]).tolist()))


def whistle(rng: Generator) -> Floats:
    """A referee's, in which a pea rattles."""
    pea = _sine(rng.uniform(25, 55))
    shrill = _tone(rng.uniform(2200, 3800) * (1 + 0.03 * pea), 4, rng) * (1 + 0.6 * pea)
    breath = 0.08 * rng.standard_normal(len(TIME))
    return (shrill + breath) * _gate(rng.uniform(0.15, [1.5, 0.8, 0.5, 0.8]).tolist())


def truck(rng: Generator) -> Floats:
    """A six-cylinder diesel that idles or pulls away: knock, exhaust and tyres."""
    firing = rng.uniform(28, 45) * (1 + pick([0, 0.5, 1.2], rng) * (1 + _ramp(0.3)) / 2)
    turns = np.cumsum(firing) / RATE
    strokes = np.exp(-6 * (turns % 1)) * rng.uniform(0.5, 1, 6)[turns.astype(int) % 6]
    parts = (
        _resonate(strokes * rng.standard_normal(len(TIME)), rng.uniform(600, 3000, 5), 3),
        _resonate(strokes, rng.uniform(60, 300, 3), 2),
        effects.noise(len(TIME), rng),
    )
    weights = rng.uniform([0.3, 0.6, 0.1], [0.9, 1.5, 0.5])
    return np.asarray(weights @ np.stack([part / part.std() for part in parts]))


SIGNALS: dict[str, Callable[[Generator], Floats]] = {
    "smoke detector": smoke_detector,
    "fire alarm ringing": fire_alarm,
    "car alarm going off": car_alarm,
    "siren": siren,
    "dial tone": dial_tone,
    "busy signal": busy_signal,
    "phone dialing": phone_dialing,
    "phone ringing": phone_ringing,
    "beeping": beeping,
    "buzzer": buzzer,
    "air horn": air_horn,
    "whistle blowing": whistle,
    "truck": truck,
    "electric hum": lambda rng: effects.hum(len(TIME), rng),
}


def _tone(pitch: Floats | float, dullness: float, rng: Generator) -> Floats:
    """Harmonic number n has an amplitude of about n ** -dullness."""
    phase = 2 * np.pi * np.cumsum(np.broadcast_to(pitch, TIME.shape)) / RATE
    numbers = np.arange(1, min(RATE / 2 / np.max(pitch), 40))
    weights = numbers**-dullness * np.append(1, rng.uniform(0.3, 1, len(numbers) - 1))
    return np.asarray(np.sin(phase[:, None] * numbers) @ weights)


def _chord(pitches: Sequence[float], rng: Generator) -> Floats:
    return np.asarray(np.sum([_tone(pitch, rng.uniform(4, 9), rng) for pitch in pitches], axis=0))


def _bell(pitch: float, strikes_a_second: float, gate: Floats, rng: Generator) -> Floats:
    strikes = np.diff(np.floor(TIME * strikes_a_second + rng.random()), prepend=0) * gate
    modes = pitch * np.array([1, 1.9, 2.7, 3.6, 4.7]) * rng.uniform(0.95, 1.05, 5)
    return _resonate(strikes * rng.uniform(0.5, 1, len(TIME)), modes, rng.uniform(300, 1200))


def _resonate(samples: Floats, pitches: Floats, quality: float) -> Floats:
    filters = (signal.iirpeak(pitch, quality, RATE) for pitch in pitches[pitches < RATE / 2])
    return np.asarray(np.sum([signal.lfilter(*taps, samples) for taps in filters], axis=0))


def _gate(rhythm: Sequence[float]) -> Floats:
    """1 and 0 in turn for so many seconds each, over and over, with edges that do not click."""
    on = np.searchsorted(np.cumsum(rhythm), TIME % sum(rhythm), "right") % 2 == 0
    return np.asarray(ndimage.uniform_filter1d(on.astype(float), RATE // 200))


def _sine(rate: float) -> Floats:
    return np.sin(2 * np.pi * rate * TIME)


def _square(rate: float) -> Floats:
    return np.sign(_sine(rate))


def _ramp(rate: float) -> Floats:
    return 2 * (rate * TIME % 1) - 1
