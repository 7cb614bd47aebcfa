"""One scene: a background with events laid over it."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from amr_cli.datasets.clips import Clip
from amr_cli.datasets.mixing import effects
from amr_cli.datasets.mixing.bank import pick
from amr_cli.datasets.mixing.effects import RATE, gain
from amr_cli.datasets.mixing.real_scenes import RealScene, draw_excerpt
from amr_cli.datasets.mixing.takes import Takes
from amr_cli.support.arrays import Floats
from amr_cli.support.timeline import Span

SHORTEST_SPAN = 0.1
FILLING_SHARE = 0.7
LEVEL_DB, BRIEF_LEVEL_DB, AMBIENT_LEVEL_DB = (0, 20), (0, 18), (-3, 4)
COMMON_SOUNDS = {"speech": 0.3, "music": 0.08}
"""The chance of each in a scene, beyond its share of the clips. Real sounds lie under these."""


class Scene:
    """Levels are relative to a background at an RMS of one."""

    def __init__(self, takes: Takes, seconds: float, longest_pause: float) -> None:
        """A sound that resumes within `longest_pause` seconds has one span."""
        self.takes, self.seconds, self.longest_pause = takes, seconds, longest_pause
        self.bank, self.settings, self.rng = takes.bank, takes.settings, takes.rng
        self.samples = np.zeros(round(seconds * RATE), dtype=np.float32)
        self.tracks: dict[str, list[Span]] = defaultdict(list)
        self.levels: dict[str, float] = {}
        """Of each sound, in decibels."""
        self.roughly_timed: set[str] = set()

    def add_changing_background(self, steady: bool) -> None:
        """A `steady` one does not change, but may have voices or events of its own throughout."""
        count = 1 if steady or self.seconds <= 20 else pick([1, 1, 1, 1, 1, 2, 2, 3], self.rng)
        changes = np.sort(self.rng.uniform(0.15, 0.85, count - 1)) * self.seconds
        for start, end in pairwise([0.0, *changes.tolist(), self.seconds]):
            self._add_background(start, end)
        if steady and self.takes.chance(0.35):
            sound, ambience = self.takes.ambience(len(self.samples))
            self._place(sound, ambience, 0.0, AMBIENT_LEVEL_DB)

    def add_events(self, packed: bool) -> None:
        (self._pack_events if packed else self._scatter_events)()
        for _ in range(self.rng.poisson(self.seconds / 40)):
            self._add_decoy()

    def finished(self) -> Floats:
        """The samples of a long scene."""
        samples: Floats = self.samples
        if self.settings.augment and self.takes.chance(0.15):
            samples = effects.colour(samples, self.rng, 2, cutoff=self.rng.uniform(3000, 7000))
        peak = gain(self.rng.uniform(-12, -1)) / max(float(np.abs(samples).max()), 1e-9)
        return samples * peak

    def _scatter_events(self) -> None:
        rate = self.rng.uniform(*self.settings.sounds_per_minute)
        sounds = self.bank.draw_sounds(max(round(rate * self.seconds / 60), 1), self.rng)
        for sound in [sound for sound in sounds if sound not in self.tracks]:
            for _ in range(pick([1, 1, 1, 2, 2, 3, 4], self.rng) if self.seconds > 20 else 1):
                event = self.takes.event(self.bank.draw_group(sound, self.rng), 0.8 * self.seconds)
                # It may already be under way when the recording starts, or outlast it.
                seconds = len(event) / RATE
                earliest, latest = sorted([-0.2 * seconds, self.seconds - 0.8 * seconds])
                self._place(sound, event, self.rng.uniform(earliest, latest))

    def _pack_events(self) -> None:
        """Short takes end to end. For the time spent encoding, these teach the most sounds."""
        start = 0.0
        while start < self.seconds:
            (sound,) = self.bank.draw_sounds(1, self.rng)
            take = self.takes.take(self.bank.draw_group(sound, self.rng))
            event = self.takes.finish(self.takes.excerpt(take, self.rng.uniform(1.5, 4)))
            self._place(sound, event, start)
            start += max(len(event) / RATE + self.rng.uniform(-0.9, 0.3), 0.5)

    def _add_decoy(self) -> None:
        """Unlabelled faint noise with edges, so that the edge of a paste is not the cue."""
        decoy = effects.noise(int(self.rng.uniform(0.5, 6) * RATE), self.rng)
        decoy = effects.fade(decoy, 0.01, 0.05) * gain(self.rng.uniform(-15, -2))
        if self.samples.std() > 1:
            effects.add(self.samples, decoy, int(self.rng.integers(len(self.samples))))

    def make_busy(self, bouts: bool, given: Sequence[str] = ()) -> None:
        """A background, and a few sounds that overlap or take turns, the `given` ones included."""
        self._add_background(0.0, self.seconds)
        sounds = self.bank.draw_sounds(pick([1, 1, 2, 2, 2, 3, 3], self.rng), self.rng)
        sounds[: len(given)] = given
        for broader, chance in COMMON_SOUNDS.items():
            if self.takes.chance(chance) and (kinds := self.takes.kinds_of(broader)):
                sounds.insert(self.rng.integers(len(sounds) + 1), pick(kinds, self.rng))
        sounds = [sound for sound in dict.fromkeys(sounds) if sound not in self.tracks]
        for sound, (start, end) in zip(sounds, self._slots(len(sounds)), strict=True):
            group = self.bank.draw_group(sound, self.rng)
            if not bouts or self.takes.chance(0.92 if self.takes.lasts(group) else 0.2):
                self._place(sound, self.takes.filling(sound, group, end - start), start, LEVEL_DB)
            else:
                self._add_bouts(sound, group, start, end)
        if bouts:
            self._add_brief_sounds()

    def make_real(self, scenes: Sequence[RealScene]) -> None:
        """A sound that is heard for most of the excerpt is taken to fill it."""
        samples, tracks = draw_excerpt(scenes, len(self.samples), self.rng)
        self.samples += samples / (samples.std() + 1e-9)
        for sound, spans in tracks.items():
            fills = sum(end - start for start, end in spans) >= FILLING_SHARE * self.seconds
            self.tracks[sound], self.levels[sound] = [(0, self.seconds)] if fills else spans, 0
            if not fills:
                self.roughly_timed.add(sound)

    def _add_bouts(self, sound: str, group: Sequence[Clip], start: float, end: float) -> None:
        """Utterances, barks and laughs keep their own length, and have real pauses between them."""
        level = self.rng.uniform(*LEVEL_DB)
        while start < end - 0.3:
            seconds = min(self.rng.lognormal(np.log(2.5), 0.7), end - start)
            bout = self.takes.excerpt(self.takes.take(group), max(seconds, 0.3))
            if len(bout) < 0.5 * seconds * RATE and self.takes.chance(0.5):
                bout = self.takes.chain(group, int(seconds * RATE), pauses=True)
            self._place(sound, self.takes.finish(bout), start, (level - 2, level + 2))
            start += len(bout) / RATE + self.rng.lognormal(np.log(1.3), 0.7)

    def _add_brief_sounds(self) -> None:
        """A cough or a door, once or twice, at any time."""
        for sound in self.bank.draw_sounds(self.rng.poisson(self.seconds / 3), self.rng):
            group = self.bank.draw_group(sound, self.rng)
            if sound in self.tracks or self.takes.lasts(group):
                continue
            for start in self.rng.uniform(-0.2, self.seconds - 0.2, pick([1, 1, 2], self.rng)):
                event = self.takes.excerpt(self.takes.take(group), self.rng.uniform(0.25, 1.4))
                self._place(sound, self.takes.finish(event), start, BRIEF_LEVEL_DB)

    def _slots(self, count: int) -> list[Span]:
        """When each sound may be heard: in turn, or each over much of the scene."""
        if count > 1 and self.takes.chance(0.35):
            edges = self.seconds * np.cumsum([0, *self.rng.dirichlet(np.full(count, 3.0))])
            return list(pairwise(edges.tolist()))
        shares = np.minimum(self.rng.uniform(0.15, 1.4, count), 1)
        starts = self.rng.random(count) * (1 - shares) * self.seconds
        return list(zip(starts.tolist(), (starts + shares * self.seconds).tolist(), strict=True))

    def recorded(self) -> Floats:
        """The samples of a short scene, as from a cheap microphone with a gain control."""
        samples: Floats = self.samples
        if self.settings.augment:
            if self.takes.chance(0.15):
                samples = effects.reverberate(samples, self.rng)[: len(samples)]
            if self.takes.chance(0.5):
                cutoff = self.rng.uniform(3000, 7500) if self.takes.chance(0.4) else RATE
                samples = effects.colour(samples, self.rng, 4, cutoff)
            if self.takes.chance(0.3):
                samples = effects.compress(samples, self.rng.uniform(0.2, 0.7))
            if self.takes.chance(0.12):
                samples = np.tanh(effects.unit_level(samples) * self.rng.uniform(0.3, 1.5))
        peak = gain(self.rng.uniform(-18, -0.5)) / max(np.abs(samples).max(), 1e-9)
        levelled: Floats = (samples * peak).astype(np.float32)
        return levelled

    def nothing(self) -> Floats:
        """Zeros, dither or hum. An encoder makes these as loud as anything else."""
        length, kind = len(self.samples), self.rng.random()
        if kind < 0.15:
            return self.samples
        if kind < 0.4 or not self.settings.hum:
            faint = self.rng.standard_normal(length, dtype=np.float32)
            return faint * np.float32(gain(self.rng.uniform(-96, -70)))
        self.tracks[self.settings.hum].append((0.0, self.seconds))
        return effects.hum(length, self.rng) * np.float32(gain(self.rng.uniform(-65, -30)))

    def _add_background(self, start: float, end: float) -> None:
        length = max(round((end - start) * RATE), RATE // 10)
        # A quiet scene leaves events far above a faint hiss, as a studio does.
        quiet = self.takes.chance(0.1)
        level = self.rng.uniform(-50, -15) if quiet else self.rng.uniform(-3, 2)
        for layer in range(1 if quiet else pick([1, 1, 1, 2], self.rng)):
            sound, bed = (
                (None, effects.noise(length, self.rng)) if quiet else self.takes.bed(length)
            )
            if self.settings.augment:
                bed = effects.drift(effects.colour(bed, self.rng, 4), self.rng, 1.5)
            bed = effects.fade(effects.unit_level(bed), 0.01, 0.01) * gain(level - 5 * layer)
            effects.add(self.samples, bed, round(start * RATE))
            if sound:
                self.tracks[sound].append((start, end))
                self.levels[sound] = level - 5 * layer

    def _place(self, sound: str, event: Floats, start: float, level_db: Span | None = None) -> None:
        event = effects.unit_level(event)
        spans = [
            (max(start + first, 0.0), min(start + last, self.seconds))
            for first, last in effects.audible_spans(event, self.longest_pause)
        ]
        if spans := [(first, last) for first, last in spans if last - first >= SHORTEST_SPAN]:
            level = self.rng.uniform(*(level_db or self.settings.level_db))
            effects.add(self.samples, event * gain(level), round(start * RATE))
            self.levels[sound] = max(level, self.levels.get(sound, level))
            self.tracks[sound] += spans
