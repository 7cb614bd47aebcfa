"""One recording, made of one long scene or of many short ones."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import numpy as np

from amr_cli.datasets.mixing import effects
from amr_cli.datasets.mixing.bank import pick
from amr_cli.datasets.mixing.effects import RATE, gain
from amr_cli.datasets.mixing.real_scenes import RealScene
from amr_cli.datasets.mixing.scene import Scene
from amr_cli.datasets.mixing.takes import Takes
from amr_cli.support.arrays import Floats
from amr_cli.support.settings import Settings
from amr_cli.support.timeline import Span, merge

Layout = Literal["sparse", "packed", "busy", "overlaid"]
"""One long scene, with events here and there or with takes end to end; or many short scenes,
in a row or over one unbroken background."""

MIXER_VERSION = 3
"""Raise this when the same settings come to give other mixtures."""
BUSY_LONGEST_PAUSE = 1.0
SCENE_SECONDS = 2.5, 30
OVERLAY_DB = 3, 20
INAUDIBLE_DB = -8
"""A sound this far under the background is not labelled."""


class Contents(Settings):
    """What a mixture holds."""

    duration: float
    tracks: dict[str, list[Span]]
    """Every sound that is heard, and when."""
    scenes: tuple[Span, ...]
    """The stretches that a sentence may describe."""
    backgrounds: frozenset[str] = frozenset()
    by_teacher: bool = False
    """Whether its scenes are real ones, which have more sounds than `tracks` lists."""
    roughly_timed: frozenset[str] = frozenset()
    """Sounds whose edges are known only to the second."""


class Mixer:
    """Makes one mixture."""

    def __init__(
        self, takes: Takes, layout: Layout, bouts: bool = True, real: Sequence[RealScene] = ()
    ) -> None:
        """Without `bouts`, every sound of a busy scene fills the time that it is given.

        If there are `real` scenes, they take the place of the busy ones.
        """
        self._real, self._roughly_timed = real, set[str]()
        self.takes, self.layout, self.bouts, self.rng = takes, layout, bouts, takes.rng
        # People also search clips that are little longer than the sound itself.
        short = takes.chance(0.1) and layout != "overlaid"
        self.duration = round(self.rng.uniform(1, 12), 1) if short else takes.settings.seconds
        self._tracks: dict[str, list[Span]] = defaultdict(list)

    def mix(self) -> tuple[Floats, Contents]:
        scenes, backgrounds = [(0.0, self.duration)], frozenset[str]()
        if self.layout == "busy":
            scenes = self._scenes_in_a_row()
            empty = self.takes.chance(0.04)
            samples = np.concatenate([self._short_scene(*span, empty) for span in scenes])
        else:
            whole = Scene(self.takes, self.duration, effects.LONGEST_PAUSE)
            whole.add_changing_background(steady=self.layout == "overlaid")
            backgrounds = frozenset(whole.tracks)
            if self.layout == "overlaid":
                scenes = self._scenes_apart()
                for span in scenes:
                    self._overlay(whole, *span)
            else:
                whole.add_events(packed=self.layout == "packed")
            samples = whole.finished()
            self._label(whole, 0.0)
        tracks = {sound: merge(spans) for sound, spans in self._tracks.items()}
        return samples, Contents(
            duration=self.duration,
            tracks=tracks,
            scenes=tuple(scenes),
            backgrounds=backgrounds,
            by_teacher=bool(self._real),
            roughly_timed=frozenset(self._roughly_timed),
        )

    def _short_scene(self, start: float, end: float, empty: bool) -> Floats:
        length = round(end * RATE) - round(start * RATE)
        scene = Scene(self.takes, length / RATE, BUSY_LONGEST_PAUSE)
        if empty or self.takes.chance(0.02):
            samples = scene.nothing()
        else:
            self._fill(scene)
            samples = scene.recorded()
        self._label(scene, start)
        return samples

    def _overlay(self, whole: Scene, start: float, end: float) -> None:
        """A busy scene, which often has a sound that is like the background under it."""
        scene = Scene(self.takes, end - start, BUSY_LONGEST_PAUSE)
        alike = [other for sound in whole.tracks for other in self.takes.relatives(sound)]
        self._fill(scene, [pick(alike, self.rng)] if alike and self.takes.chance(0.35) else [])
        level = self.rng.uniform(*OVERLAY_DB)
        lift = level - 20 * np.log10(scene.samples.std() + 1e-9)
        for sound in [name for name in scene.tracks if scene.levels[name] + lift < INAUDIBLE_DB]:
            del scene.tracks[sound]
        samples = scene.recorded()
        samples = effects.fade(samples / (samples.std() + 1e-9), *self.rng.uniform(0.01, 0.5, 2))
        effects.add(whole.samples, samples * gain(level), round(start * RATE))
        self._label(scene, start)

    def _fill(self, scene: Scene, given: Sequence[str] = ()) -> None:
        if self._real:
            scene.make_real(self._real)
        else:
            scene.make_busy(self.bouts, given)

    def _label(self, scene: Scene, start: float) -> None:
        self._roughly_timed |= scene.roughly_timed
        for sound, spans in scene.tracks.items():
            merged = merge(spans, scene.longest_pause)
            self._tracks[sound] += [(start + first, start + last) for first, last in merged]

    def _scenes_in_a_row(self) -> list[Span]:
        ends = np.cumsum(self._lengths()).round(2).tolist()
        cuts = [end for end in ends if end < self.duration - SCENE_SECONDS[0]]
        return list(pairwise([0.0, *cuts, self.duration]))

    def _scenes_apart(self) -> list[Span]:
        lengths = self._lengths()
        gaps = self.rng.lognormal(np.log(6), 0.9, len(lengths)).clip(0.5, self.duration / 2)
        ends = np.cumsum(gaps + lengths) - gaps[0] * self.rng.random()
        spans = np.column_stack([ends - lengths, np.minimum(ends, self.duration)]).round(2)
        return [(start, end) for start, end in spans.tolist() if end - start >= SCENE_SECONDS[0]]

    def _lengths(self) -> Floats:
        """Of scenes. They vary widely, so that no length can be learnt as the answer."""
        return self.rng.lognormal(np.log(8), 0.55, int(self.duration)).clip(*SCENE_SECONDS)
