"""Cutting stretches out of a recording, at its own rate and channels."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from amr_cli.audio.reading import AudioFile
from amr_cli.support.arrays import Floats
from amr_cli.support.timeline import Span


def excerpts(path: Path, spans: Sequence[Span]) -> Iterator[tuple[int, Floats, int]]:
    """Each span's index, samples (samples, channels) and sample rate, from one pass."""
    with AudioFile(path) as audio:
        rate = audio.sample_rate
        bounds = {i: (round(max(a, 0) * rate), round(b * rate)) for i, (a, b) in enumerate(spans)}
        pieces: dict[int, list[Floats]] = {index: [] for index in bounds}
        waiting = sorted(bounds, key=bounds.__getitem__, reverse=True)
        under_way: list[int] = []
        position = bounds[waiting[-1]][0]
        for block in audio.blocks(rate, position / rate):
            while waiting and bounds[waiting[-1]][0] < position + len(block):
                under_way.append(waiting.pop())
            for index in list(under_way):
                first, last = bounds[index]
                pieces[index].append(block[max(first - position, 0) : last - position])
                if last <= position + len(block):
                    under_way.remove(index)
                    yield index, np.concatenate(pieces.pop(index)), rate
            position += len(block)
            if not waiting and not under_way:
                return
        for index in under_way:
            yield index, np.concatenate(pieces[index]), rate
