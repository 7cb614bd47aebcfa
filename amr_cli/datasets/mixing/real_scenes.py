"""Whole recordings of everyday sound, which a tagger has labelled, as scenes for a mixture."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from amr_cli.audio.reading import read_mono
from amr_cli.datasets.mixing.bank import pick
from amr_cli.datasets.mixing.effects import RATE
from amr_cli.datasets.mixing.relations import SHORTEST_SPAN
from amr_cli.support.arrays import Floats
from amr_cli.support.timeline import Span


class RealScene(NamedTuple):
    path: Path
    seconds: float
    tracks: Mapping[str, Sequence[Span]]
    """The sounds that the tagger is sure of, to the nearest second."""


def draw_excerpt(
    scenes: Sequence[RealScene], length: int, rng: Generator
) -> tuple[Floats, dict[str, list[Span]]]:
    """`length` samples of one scene, and the sounds in them."""
    seconds = length / RATE
    long_enough = [scene for scene in scenes if scene.seconds >= seconds]
    scene = pick(long_enough, rng) if long_enough else max(scenes, key=lambda s: s.seconds)
    offset = rng.uniform(0, max(scene.seconds - seconds, 0))
    samples = np.resize(read_mono(scene.path, RATE)[round(offset * RATE) :], length)
    tracks = {}
    for sound, spans in scene.tracks.items():
        inside = ((max(start - offset, 0), min(end - offset, seconds)) for start, end in spans)
        if kept := [(start, end) for start, end in inside if end - start >= SHORTEST_SPAN]:
            tracks[sound] = kept
    return samples, tracks
