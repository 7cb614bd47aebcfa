"""One recording as a run of short, busy scenes, each as if from another microphone."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from amr_cli.datasets.clips import Clip
from amr_cli.support.arrays import Floats
from amr_cli.support.timeline import Span, merge
from amr_cli.synthesis import effects
from amr_cli.synthesis.bank import pick
from amr_cli.synthesis.effects import RATE, gain
from amr_cli.synthesis.mixer import Contents, Mixer

SCENE_SECONDS = 2.5, 30
LEVEL_DB, BRIEF_LEVEL_DB = (0, 20), (6, 20)
COMMON_SOUNDS = {"speech": 0.3, "music": 0.08}
"""The chance of each in a scene, beyond its share of the clips. Real sounds lie under these."""


class SceneMixer(Mixer):
    """Each scene is mixed alone, so `samples`, `seconds` and `tracks` are the current scene's."""

    longest_pause = 1.0

    def mix(self, packed: bool = False) -> tuple[Floats, Contents]:
        duration, cuts = self.seconds, self._cuts()
        scenes: list[Floats] = []
        tracks: dict[str, list[Span]] = {}
        for start, end in pairwise([0.0, *cuts, duration]):
            self.seconds = end - start
            self.samples = np.zeros(round(end * RATE) - round(start * RATE), dtype=np.float32)
            self.tracks.clear()
            scenes.append(self._nothing() if self._chance(0.03) else self._scene())
            for sound, spans in self.tracks.items():
                bridged = merge(spans, self.longest_pause)
                tracks.setdefault(sound, []).extend((start + a, start + b) for a, b in bridged)
        tracks = {sound: merge(spans) for sound, spans in tracks.items()}
        return np.concatenate(scenes), Contents(duration=duration, tracks=tracks, cuts=tuple(cuts))

    def _cuts(self) -> list[float]:
        """Lengths vary widely, so that no length can be learnt as the answer."""
        lengths = self.rng.lognormal(np.log(8), 0.55, int(self.seconds)).clip(*SCENE_SECONDS)
        ends = np.cumsum(lengths).round(2)
        return [end for end in ends.tolist() if end < self.seconds - SCENE_SECONDS[0]]

    def _scene(self) -> Floats:
        self._add_scene(0.0, self.seconds)
        sounds = self.bank.draw_sounds(pick([1, 1, 2, 2, 2, 3, 3], self.rng), self.rng)
        for broader, chance in COMMON_SOUNDS.items():
            if self._chance(chance) and (kinds := self._kinds_of(broader)):
                sounds.insert(self.rng.integers(len(sounds) + 1), pick(kinds, self.rng))
        sounds = [sound for sound in dict.fromkeys(sounds) if sound not in self.tracks]
        for sound, (start, end) in zip(sounds, self._slots(len(sounds)), strict=True):
            group = self.bank.draw_group(sound, self.rng)
            if not self.bouts or self._chance(0.92 if self._lasts(group) else 0.2):
                self._place(sound, self._filling(sound, group, end - start), start, LEVEL_DB)
            else:
                self._add_bouts(sound, group, start, end)
        if self.bouts:
            self._add_brief_sounds()
        return self._recorded(self.samples)

    def _add_bouts(self, sound: str, group: Sequence[Clip], start: float, end: float) -> None:
        """Utterances, barks and laughs keep their own length, and have real pauses between them."""
        level = self.rng.uniform(*LEVEL_DB)
        while start < end - 0.3:
            seconds = min(self.rng.lognormal(np.log(2.5), 0.7), end - start)
            bout = self._excerpt(self._take(group), max(seconds, 0.3))
            if len(bout) < 0.5 * seconds * RATE and self._chance(0.5):
                bout = self._chain(group, int(seconds * RATE), pauses=True)
            self._place(sound, self._finish(bout), start, (level - 2, level + 2))
            start += len(bout) / RATE + self.rng.lognormal(np.log(1.3), 0.7)

    def _add_brief_sounds(self) -> None:
        """A cough or a door, once or twice, at any time."""
        for sound in self.bank.draw_sounds(self.rng.poisson(self.seconds / 4), self.rng):
            group = self.bank.draw_group(sound, self.rng)
            if sound in self.tracks or self._lasts(group):
                continue
            for start in self.rng.uniform(-0.2, self.seconds - 0.2, pick([1, 1, 2], self.rng)):
                event = self._excerpt(self._take(group), self.rng.uniform(0.35, 1.6))
                self._place(sound, self._finish(event), start, BRIEF_LEVEL_DB)

    def _lasts(self, group: Sequence[Clip]) -> bool:
        return effects.is_lasting(self.bank.samples(group[0]))

    def _slots(self, count: int) -> list[Span]:
        """When each sound may be heard: in turn, or each over much of the scene."""
        if count > 1 and self._chance(0.35):
            edges = self.seconds * np.cumsum([0, *self.rng.dirichlet(np.full(count, 3.0))])
            return list(pairwise(edges.tolist()))
        shares = np.minimum(self.rng.uniform(0.15, 1.4, count), 1)
        starts = self.rng.random(count) * (1 - shares) * self.seconds
        return list(zip(starts.tolist(), (starts + shares * self.seconds).tolist(), strict=True))

    def _filling(self, sound: str, group: Sequence[Clip], seconds: float) -> Floats:
        seconds = max(seconds, 0.3)
        length, event = int(seconds * RATE), self._take(group)
        if len(event) >= length or self._chance(0.25):
            event = self._excerpt(event, seconds)
        else:
            event = self._chain(group, length, pauses=not effects.is_steady(event))
        if self._chance(self.crowds):
            crowd = np.zeros(length, dtype=np.float32)
            for _ in range(self.rng.integers(3, 10)):
                member = self._chain(self.bank.draw_group(sound, self.rng), length, pauses=False)
                crowd += member * gain(self.rng.uniform(-10, 0))
            event = crowd
        if self._chance(0.3):
            event = effects.fade(event, *self.rng.uniform(0, 0.5 * seconds, 2))
        return self._finish(event)

    def _recorded(self, samples: Floats) -> Floats:
        """What cheap microphones and their gain controls do to a whole scene."""
        if self.settings.augment:
            if self._chance(0.15):
                samples = effects.reverberate(samples, self.rng)[: len(samples)]
            if self._chance(0.5):
                cutoff = self.rng.uniform(3000, 7500) if self._chance(0.4) else RATE
                samples = effects.colour(samples, self.rng, 4, cutoff)
            if self._chance(0.3):
                samples = effects.compress(samples, self.rng.uniform(0.2, 0.7))
            if self._chance(0.12):
                samples = np.tanh(effects.unit_level(samples) * self.rng.uniform(0.3, 1.5))
        peak = gain(self.rng.uniform(-18, -0.5)) / max(np.abs(samples).max(), 1e-9)
        levelled: Floats = (samples * peak).astype(np.float32)
        return levelled

    def _nothing(self) -> Floats:
        """Zeros, dither or hum. An encoder makes these as loud as anything else."""
        length, kind = len(self.samples), self.rng.random()
        if kind < 0.15:
            return self.samples
        if kind < 0.5 or not self.settings.hum:
            faint = self.rng.standard_normal(length, dtype=np.float32)
            return faint * np.float32(gain(self.rng.uniform(-96, -70)))
        self.tracks[self.settings.hum].append((0.0, self.seconds))
        return effects.hum(length, self.rng) * np.float32(gain(self.rng.uniform(-65, -30)))
