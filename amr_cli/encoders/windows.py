"""Running encoders over windows of samples. Reading runs ahead while windows are encoded."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache

import numpy as np

from amr_cli.audio.channels import UNMIXED
from amr_cli.encoders.interface import WINDOW_SECONDS, AudioEncoder, Framing
from amr_cli.encoders.recording import LEVELS, SPECTRUM, STEPS_A_FRAME, Recording, Stream
from amr_cli.encoders.transcript import Transcription
from amr_cli.support.arrays import Floats
from amr_cli.support.parallel import cores, ordered_map
from amr_cli.support.progress import Advance
from amr_cli.support.timeline import Timeline

FLOOR_DBFS = -150

Window = Mapping[int, Floats]
"""The same stretch of audio at each sample rate that is needed."""


class LevelMeter:
    """The encoder of the stream `LEVELS`."""

    stream = LEVELS

    def __init__(self, framing: Framing) -> None:
        self.framing, self.threads = framing, cores()
        self.identity = f"rms-{framing.sample_rate}-{framing.hop}"

    def encode(self, window: Floats) -> Floats:
        power = window.reshape(-1, self.framing.hop).var(1)
        levels: Floats = 10 * np.log10(power + 10 ** (FLOOR_DBFS / 10))
        return levels


class SpectrumMeter:
    """The encoder of the stream `SPECTRUM`. Its bands are a tenth of an octave wide."""

    stream = SPECTRUM

    def __init__(self, framing: Framing) -> None:
        self.framing, self.threads = framing, cores()
        self.identity = f"spectrum-{framing.sample_rate}-{framing.hop}"
        self._step = framing.hop // STEPS_A_FRAME
        self._edges = np.unique(np.geomspace(self._step / 100, self._step / 2, 57).round()).astype(
            int
        )

    def encode(self, window: Floats) -> Floats:
        steps = window.reshape(-1, self._step) * np.sqrt(np.hanning(self._step), dtype=np.float32)
        power = np.add.reduceat(np.abs(np.fft.rfft(steps)) ** 2, self._edges[:-1], axis=1)
        decibels: Floats = 10 * np.log10(power / np.diff(self._edges) + 10 ** (FLOOR_DBFS / 10))
        return decibels.reshape(len(window) // self.framing.hop, -1)


class Slowed:
    """An encoder that hears `slow` times slower. Its frames keep the times of the file."""

    def __init__(self, encoder: AudioEncoder, slow: int) -> None:
        self._encoder, self.stream, self.threads = encoder, encoder.stream, encoder.threads
        self.framing = encoder.framing._replace(sample_rate=slow * encoder.framing.sample_rate)
        self.identity = f"{encoder.identity}-slow-{slow}"

    def encode(self, window: Floats) -> Floats:
        size = WINDOW_SECONDS * self._encoder.framing.sample_rate
        pieces = np.split(window, range(size, len(window), size))
        return np.concatenate([self._encoder.encode(piece) for piece in pieces])


def with_levels(encoder: AudioEncoder, *others: AudioEncoder) -> list[AudioEncoder]:
    """The encoders that a search needs."""
    return [encoder, LevelMeter(encoder.framing), *others]


def sample_rates(encoders: Sequence[AudioEncoder]) -> set[int]:
    return {encoder.framing.sample_rate for encoder in encoders}


def encode_window(encoder: AudioEncoder, samples: Floats) -> Floats:
    """Always rounded to float16, so that cached and fresh streams are the same."""
    return encoder.encode(np.pad(samples, (0, -len(samples) % encoder.framing.hop))).astype("<f2")


def encode_windows(
    name: str,
    encoders: Sequence[AudioEncoder],
    windows: Iterable[Window],
    start: float = 0.0,
    advance: Advance = lambda _: None,
    transcription: Transcription | None = None,
) -> Recording | None:
    """Consecutive windows from `start` seconds on. None if there are none."""
    framing = encoders[0].framing

    def transcribed(window: Window) -> Window:
        if transcription and len(window[UNMIXED]):
            transcription.hear(window[UNMIXED])
        return window

    @cache
    def silence(encoder: AudioEncoder, samples: int) -> Floats:
        """Encoded once, so that a long dropout takes no time."""
        return encode_window(encoder, np.zeros(samples, np.float32))

    def encode(window: Window) -> tuple[dict[str, Floats], int]:
        encoded = {
            encoder.stream: encode_window(encoder, own) if own.any() else silence(encoder, len(own))
            for encoder in encoders
            if len(own := window[encoder.framing.sample_rate])
        }
        return encoded, len(window[framing.sample_rate])

    # A buffer grows in place, where joining a list of arrays would need the room twice.
    buffers = {encoder.stream: bytearray() for encoder in encoders}
    shapes, samples = {}, 0
    threads = min(encoder.threads for encoder in encoders)
    for encoded, count in ordered_map(encode, map(transcribed, windows), threads):
        for stream, values in encoded.items():
            buffers[stream] += values.tobytes()
            shapes[stream] = (-1, *values.shape[1:])
        samples += count
        advance(count / framing.sample_rate)
    if len(shapes) < len(encoders):
        return None
    streams = {}
    for encoder in encoders:
        values = np.frombuffer(buffers[encoder.stream], "<f2").reshape(shapes[encoder.stream])
        rate = encoder.framing.frame_rate
        streams[encoder.stream] = Stream(values, rate, round(start * rate))
    end = start + samples / framing.sample_rate
    words = transcription.finish() if transcription else None
    return Recording(name, streams, Timeline.between(framing.frame_rate, start, end), words=words)
