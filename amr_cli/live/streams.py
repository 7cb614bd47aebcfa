"""Live audio's recent streams, without waiting for the encoders' window to fill."""

import logging
from collections.abc import Callable, Sequence

import numpy as np

from amr_cli.audio.reading import TOO_HIGH, is_heard
from amr_cli.audio.resampling import Resampler
from amr_cli.encoders.interface import WINDOW_SECONDS, AudioEncoder
from amr_cli.encoders.recording import Recording, Stream
from amr_cli.encoders.windows import encode_window, sample_rates
from amr_cli.support.arrays import Floats
from amr_cli.support.timeline import Timeline

log = logging.getLogger(__name__)


class LiveStreams:
    def __init__(self, name: str, encoders: Sequence[AudioEncoder]) -> None:
        self._name, self._framing = name, encoders[0].framing
        self._streams = [_LiveStream(encoder, self._encode) for encoder in encoders]
        self._held = {rate: _HeldSamples(rate) for rate in sample_rates(encoders)}
        self._highest_heard, self._has_warned = max(self._held), False

    @property
    def seconds(self) -> float:
        """How much audio has reached every stream."""
        return min(held.seconds for held in self._held.values())

    def add(self, samples: Floats, rate: int) -> None:
        if not self.seconds and rate > max(self._held):
            self._held[rate] = _HeldSamples(rate)  # To tell what is too high for the encoders.
        for held in self._held.values():
            held.add(held.resampler.resample(samples, rate))

    def flush(self) -> None:
        for held in self._held.values():
            held.add(held.resampler.flush())

    def between(self, start: float, end: float, ended: bool) -> Recording:
        """In seconds. Neither may be earlier than it was in the last call."""
        streams = {own.encoder.stream: own.between(start, end, ended) for own in self._streams}
        for held in self._held.values():
            held.drop_before(end - WINDOW_SECONDS)
        timeline = Timeline(self._framing.frame_rate, end)
        return Recording(self._name, streams, timeline).part(start, end)

    def _encode(self, encoder: AudioEncoder, start: float, end: float) -> Floats:
        samples, heard, whole = (
            self._held[rate].between(start, end)
            for rate in (encoder.framing.sample_rate, self._highest_heard, max(self._held))
        )
        if not is_heard(heard, whole):
            if not self._has_warned:
                log.warning("%s: %s", self._name, TOO_HIGH.format(self._highest_heard // 2000))
            samples, self._has_warned = np.zeros_like(samples), True
        return encode_window(encoder, samples)


class _HeldSamples:
    """The stream's last seconds, at one rate."""

    def __init__(self, rate: int) -> None:
        self.resampler, self._rate = Resampler(rate), rate
        self._samples: Floats = np.empty(0, np.float32)
        self._dropped = 0

    @property
    def seconds(self) -> float:
        return (self._dropped + len(self._samples)) / self._rate

    def add(self, samples: Floats) -> None:
        self._samples = np.concatenate([self._samples, samples])

    def between(self, start: float, end: float) -> Floats:
        return self._samples[self._index(start) : self._index(end)]

    def drop_before(self, seconds: float) -> None:
        count = self._index(seconds)
        self._samples, self._dropped = self._samples[count:], self._dropped + count

    def _index(self, seconds: float) -> int:
        return max(round(seconds * self._rate) - self._dropped, 0)


class _LiveStream:
    """Whole windows give the frames that a file would. Those after them are provisional."""

    def __init__(
        self, encoder: AudioEncoder, encode: Callable[[AudioEncoder, float, float], Floats]
    ) -> None:
        self.encoder, self._encode = encoder, encode
        self._settled: dict[int, Floats] = {}
        """The frames of whole windows, by the window's number."""

    def between(self, start: float, end: float, ended: bool) -> Stream:
        rate, hop = self.encoder.framing
        size, last = WINDOW_SECONDS * rate, round(end * rate)
        first_window, (whole, rest) = int(start // WINDOW_SECONDS), divmod(last, size)

        def encode(first: int, stop: int) -> Floats:
            return self._encode(self.encoder, first / rate, stop / rate)

        self._settled = {
            n: self._settled[n] if n in self._settled else encode(n * size, (n + 1) * size)
            for n in range(first_window, whole)
        }
        pieces = list(self._settled.values())
        if rest:
            # The encoder hears a few seconds best after what came before. A file's end has none.
            before = 0 if ended or not whole else (size - rest) // hop
            pieces.append(encode(last - rest - before * hop, last)[before:])
        frame_rate = self.encoder.framing.frame_rate
        return Stream(
            np.concatenate(pieces), frame_rate, first_window * WINDOW_SECONDS * frame_rate
        )
