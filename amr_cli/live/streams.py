"""Live audio's recent streams, without waiting for the encoders' window to fill."""

from collections.abc import Sequence

import numpy as np

from amr_cli.audio.resampling import Resampler
from amr_cli.encoders.interface import WINDOW_SECONDS, AudioEncoder
from amr_cli.encoders.recording import Recording, Stream
from amr_cli.encoders.windows import encode_window
from amr_cli.support.arrays import Floats
from amr_cli.support.timeline import Timeline


class LiveStreams:
    def __init__(self, name: str, encoders: Sequence[AudioEncoder]) -> None:
        self._name, self._framing = name, encoders[0].framing
        self._streams = [_LiveStream(encoder) for encoder in encoders]

    @property
    def seconds(self) -> float:
        """How much audio has reached every stream."""
        return min(stream.seconds for stream in self._streams)

    def add(self, samples: Floats, rate: int) -> None:
        for stream in self._streams:
            stream.add(stream.resampler.resample(samples, rate))

    def flush(self) -> None:
        for stream in self._streams:
            stream.add(stream.resampler.flush())

    def between(self, start: float, end: float, ended: bool) -> Recording:
        """In seconds. Neither may be earlier than it was in the last call."""
        streams = {own.encoder.stream: own.between(start, end, ended) for own in self._streams}
        return Recording(self._name, streams, Timeline(self._framing.frame_rate, end)).part(
            start, end
        )


class _LiveStream:
    """Whole windows give the frames that a file would. Those after them are provisional."""

    def __init__(self, encoder: AudioEncoder) -> None:
        self.encoder, self._rate = encoder, encoder.framing.sample_rate
        self.resampler = Resampler(self._rate)
        self._samples: Floats = np.empty(0, np.float32)
        self._dropped = 0
        """Samples before those that are held."""
        self._settled: dict[int, Floats] = {}
        """The frames of whole windows, by the window's number."""

    @property
    def seconds(self) -> float:
        return (self._dropped + len(self._samples)) / self._rate

    def add(self, samples: Floats) -> None:
        self._samples = np.concatenate([self._samples, samples])

    def between(self, start: float, end: float, ended: bool) -> Stream:
        size, (_, hop) = WINDOW_SECONDS * self._rate, self.encoder.framing
        last, first_window = round(end * self._rate), int(start // WINDOW_SECONDS)
        whole, rest = divmod(last, size)
        self._settled = {
            n: self._settled[n] if n in self._settled else self._encode(n * size, (n + 1) * size)
            for n in range(first_window, whole)
        }
        pieces = list(self._settled.values())
        if rest:
            # The encoder hears a few seconds best after what came before. A file's end has none.
            before = 0 if ended or not whole else (size - rest) // hop
            pieces.append(self._encode(last - rest - before * hop, last)[before:])
        kept_from = max(last - size, 0)
        self._samples, self._dropped = self._samples[kept_from - self._dropped :], kept_from
        frame_rate = self.encoder.framing.frame_rate
        return Stream(
            np.concatenate(pieces), frame_rate, first_window * WINDOW_SECONDS * frame_rate
        )

    def _encode(self, first: int, end: int) -> Floats:
        return encode_window(
            self.encoder, self._samples[first - self._dropped : end - self._dropped]
        )
