"""Signal processing that makes one clip sound like many recordings of it."""

import numpy as np
from numpy.random import Generator
from scipy import fft, ndimage, signal

from amr_cli.support.arrays import Floats, runs
from amr_cli.support.timeline import Span, merge

RATE = 16_000
LEVEL_BLOCK = RATE // 50
AUDIBLE_RANGE_DB = 25
LONGEST_PAUSE = 1.5
NOISE_PERIOD = 2**17  # Noise from one transform loops without a seam.


def gain(decibels: float) -> float:
    return float(10 ** (decibels / 20))


def _levels(samples: Floats) -> Floats:
    """Mean square of each 20 ms."""
    blocks = np.pad(samples, (0, -len(samples) % LEVEL_BLOCK)).reshape(-1, LEVEL_BLOCK)
    levels: Floats = np.einsum("ij,ij->i", blocks, blocks) / LEVEL_BLOCK
    return levels


def audible_spans(samples: Floats, longest_pause: float = LONGEST_PAUSE) -> list[Span]:
    """Where a sound is near its own peak, with short pauses bridged."""
    levels = _levels(samples)
    spans = runs(levels > levels.max() * gain(-AUDIBLE_RANGE_DB) ** 2) * LEVEL_BLOCK / RATE
    return merge(((start, end) for start, end in spans.tolist()), gap=longest_pause)


def unit_level(samples: Floats) -> Floats:
    """Scaled so that its audible parts have an RMS of one."""
    levels = _levels(samples)
    audible = levels[levels >= levels.max() * gain(-AUDIBLE_RANGE_DB) ** 2]
    return samples / np.float32(np.sqrt(audible.mean()) + 1e-9)


def is_steady(samples: Floats) -> bool:
    """Whether a clip is long and even enough to loop without a seam."""
    low, high = np.quantile(_levels(samples), [0.1, 0.9])
    return len(samples) >= 2 * RATE and bool(low > high * gain(-14) ** 2)


def is_lasting(samples: Floats) -> bool:
    """Whether a clip is of something that goes on, like rain or music, and not of bursts."""
    low, high = np.quantile(_levels(samples), [0.25, 0.9])
    return len(samples) >= 1.5 * RATE and bool(low > high * gain(-13) ** 2)


def fade(samples: Floats, rise: float, fall: float) -> Floats:
    """Equal-power ramps, of so many seconds and at most half the sound each."""
    faded = samples.copy()
    for seconds, view in ((rise, faded), (fall, faded[::-1])):
        count = min(int(seconds * RATE), len(faded) // 2)
        view[:count] *= np.sqrt(np.linspace(0, 1, count, dtype=np.float32))
    return faded


def add(mix: Floats, samples: Floats, at: int) -> None:
    """Add in place, dropping what falls off either end."""
    kept = samples[max(-at, 0) : max(len(mix) - at, 0)]
    mix[max(at, 0) : max(at, 0) + len(kept)] += kept


def change_speed(samples: Floats, factor: float) -> Floats:
    """Faster and higher, or slower and lower, as on tape."""
    stretched: Floats = signal.resample_poly(samples, round(50 / factor), 50)
    return stretched


def colour(samples: Floats, rng: Generator, depth_db: float, cutoff: float = RATE) -> Floats:
    """A random smooth equaliser, as microphones and distance are, with an optional low-pass."""
    knots = np.geomspace(60, RATE / 2, 8)
    curve = rng.normal(0, depth_db, 8) + rng.normal(0, depth_db) * np.linspace(-1, 1, 8)
    frequencies = np.linspace(0, RATE / 2, 257)
    response = 10 ** (np.interp(frequencies, knots, curve) / 20)
    response /= np.sqrt(1 + (frequencies / cutoff) ** 16)
    taps = np.fft.fftshift(np.fft.irfft(response)) * np.hanning(512)
    return _convolve(samples, taps)[256 : 256 + len(samples)]


def reverberate(samples: Floats, rng: Generator) -> Floats:
    """A room whose echo is decaying noise, heard from near or far."""
    length = int(rng.uniform(0.15, 1.2) * RATE)
    echo = rng.standard_normal(length) * 10 ** np.linspace(0, -3, length)
    echo *= gain(rng.uniform(-15, 3)) / np.linalg.norm(echo)
    echo[0] = 1
    return _convolve(samples, echo)


def drift(samples: Floats, rng: Generator, depth_db: float) -> Floats:
    """A level that wanders over seconds."""
    steps = -(-len(samples) // LEVEL_BLOCK)
    knots = rng.normal(0, depth_db, len(samples) // (4 * RATE) + 2)
    curve = np.interp(np.linspace(0, len(knots) - 1, steps), np.arange(len(knots)), knots)
    return samples * np.repeat(10 ** (curve / 20), LEVEL_BLOCK)[: len(samples)].astype(np.float32)


def noise(length: int, rng: Generator) -> Floats:
    """Between white and brown."""
    size = NOISE_PERIOD
    slope = np.maximum(fft.rfftfreq(size, 1 / RATE), 30).astype(np.float32) ** -rng.uniform(0, 1)
    shaped = fft.irfft(fft.rfft(rng.standard_normal(size, dtype=np.float32)) * slope, size)
    return np.resize(unit_level(shaped), length)


def hum(length: int, rng: Generator) -> Floats:
    """Mains hum, from a pure tone to a buzz."""
    period = np.arange(RATE // 10)[:, None] / RATE
    harmonics = np.arange(1, 13)
    phases = 2 * np.pi * (rng.choice([50, 60, 100, 120]) * harmonics * period + rng.random(12))
    weights = harmonics ** -rng.choice([1.0, 2.0, 4.0, 30.0]) * rng.uniform(0.2, 1, 12)
    return np.resize(unit_level((np.sin(phases) @ weights).astype(np.float32)), length)


def compress(samples: Floats, strength: float) -> Floats:
    """An automatic gain control, which lifts the pauses. At a strength of one, all is level."""
    levels = ndimage.uniform_filter1d(ndimage.maximum_filter1d(_levels(samples), 15), 9)
    gains = np.maximum(levels, levels.max() * 1e-4 + 1e-12) ** (-strength / 2)
    return samples * np.repeat(gains, LEVEL_BLOCK)[: len(samples)].astype(np.float32)


def _convolve(samples: Floats, taps: Floats) -> Floats:
    convolved: Floats = signal.oaconvolve(samples, taps.astype(np.float32))
    return convolved
