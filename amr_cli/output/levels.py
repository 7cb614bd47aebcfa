"""Each moment's level, from the original audio."""

import numpy as np

from amr_cli.audio.excerpts import excerpts
from amr_cli.search.moment import Moment
from amr_cli.search.results import Level, Results

FLOOR = 1e-8
PIECE_SECONDS = 60
"""A long moment is read a piece at a time."""


def measure_levels(results: Results) -> dict[Moment, Level]:
    """Over the channel that was searched, or over all. A full-scale square wave has 0 dBFS."""
    levels: dict[Moment, Level] = {}
    for file, source in results.with_audio(results.files_with_hits()):
        moments = [moment for moment in results.moments if moment.file == file.name]
        pieces = [
            (number, (start, min(start + PIECE_SECONDS, moment.end)))
            for number, moment in enumerate(moments)
            for start in np.arange(moment.start, moment.end, PIECE_SECONDS).tolist()
        ]
        energies, counts, peaks = np.zeros((3, len(moments)))
        for index, samples, _ in excerpts(source, [span for _, span in pieces], results.track):
            heard = samples[:, results.channel - 1] if results.channel else samples
            number = pieces[index][0]
            energies[number] += np.square(heard, dtype=np.float64).sum()
            counts[number] += heard.size
            peaks[number] = max(peaks[number], np.abs(heard).max(initial=0))
        amplitudes = np.column_stack([np.sqrt(energies / counts.clip(1)), peaks])
        decibels = (20 * np.log10(amplitudes.clip(FLOOR))).round(1).tolist()
        levels |= {moment: Level(*pair) for moment, pair in zip(moments, decibels, strict=True)}
    return levels
