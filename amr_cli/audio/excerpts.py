"""Cutting stretches out of a recording, at the rate and channels that it starts with."""

from collections.abc import Iterator, Sequence

import numpy as np

from amr_cli.audio.pipes import Source
from amr_cli.audio.reading import AudioFile
from amr_cli.support.arrays import Floats
from amr_cli.support.timeline import Span


def excerpts(
    source: Source, spans: Sequence[Span], track: int | None = None
) -> Iterator[tuple[int, Floats, int]]:
    """Each span's index, samples (samples, channels) and sample rate, from one pass."""
    with AudioFile(source, track=track) as audio:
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
