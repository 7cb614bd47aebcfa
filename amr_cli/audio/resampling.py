"""Changing the rate of mono samples that come a block at a time."""

import av
import numpy as np

from amr_cli.support.arrays import Floats


class Resampler:
    def __init__(self, rate: int) -> None:
        self._rate, self._given_rate = rate, 0
        self._resampler: av.AudioResampler | None = None

    def resample(self, samples: Floats, rate: int) -> Floats:
        """The last few samples are held back until more come, or until `flush`."""
        held = self.flush() if rate != self._given_rate else samples[:0]
        if not len(samples):
            return held
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples)[None], "flt", "mono")
        frame.sample_rate = self._given_rate = int(rate)
        self._resampler = self._resampler or av.AudioResampler("flt", "mono", self._rate)
        return np.concatenate([held, _joined(self._resampler.resample(frame))])

    def flush(self) -> Floats:
        resampler, self._resampler = self._resampler, None
        return _joined(resampler.resample(None) if resampler else [])


def _joined(frames: list[av.AudioFrame]) -> Floats:
    blocks = [np.asarray(frame.to_ndarray()[0], np.float32) for frame in frames]
    return np.concatenate([np.empty(0, np.float32), *blocks])
