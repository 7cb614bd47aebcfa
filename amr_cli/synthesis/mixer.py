"""One recording: scenes of background, with events laid over them."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from amr_cli.datasets.clips import Clip
from amr_cli.datasets.vocabulary import Vocabulary
from amr_cli.support.arrays import Floats
from amr_cli.support.settings import Settings
from amr_cli.support.timeline import Span, merge
from amr_cli.synthesis import effects
from amr_cli.synthesis.bank import Bank, pick
from amr_cli.synthesis.effects import RATE, gain
from amr_cli.synthesis.settings import MixtureSettings

SHORTEST_SPAN = 0.1


class Contents(Settings):
    """What a mixture holds."""

    duration: float
    tracks: dict[str, list[Span]]
    """Every sound that is heard, and when."""
    backgrounds: frozenset[str] = frozenset()
    cuts: tuple[float, ...] = ()
    """Where one scene gives way to the next, and no sound carries over."""


class Mixer:
    """Makes a single mixture. Levels are relative to a background at an RMS of one."""

    longest_pause = effects.LONGEST_PAUSE
    """In seconds. A sound that resumes sooner has one span."""

    def __init__(
        self,
        bank: Bank,
        vocabulary: Vocabulary,
        settings: MixtureSettings,
        rng: Generator,
        speed_range: float = 0.11,
        crowds: float = 0.0,
        bouts: bool = True,
    ) -> None:
        """`speed_range` is in log units; `crowds` is the share of events that are many at once.

        Without `bouts`, every sound of a scene fills the time that it is given.
        """
        self.bank, self.vocabulary, self.settings, self.rng = bank, vocabulary, settings, rng
        self.speed_range, self.crowds, self.bouts = speed_range, crowds, bouts
        # People also search clips that are little longer than the sound itself.
        self.seconds = round(rng.uniform(1, 12), 1) if self._chance(0.1) else settings.seconds
        self.samples = np.zeros(round(self.seconds * RATE), dtype=np.float32)
        self.tracks: dict[str, list[Span]] = defaultdict(list)

    def mix(self, packed: bool) -> tuple[Floats, Contents]:
        scenes = pick([1, 1, 1, 1, 1, 2, 2, 3], self.rng) if self.seconds > 20 else 1
        cuts = np.sort(self.rng.uniform(0.15, 0.85, scenes - 1)) * self.seconds
        for start, end in pairwise([0.0, *cuts.tolist(), self.seconds]):
            self._add_scene(start, end)
        backgrounds = frozenset(self.tracks)

        (self._pack_events if packed else self._scatter_events)()
        for _ in range(self.rng.poisson(self.seconds / 40)):
            self._add_decoy()

        samples: Floats = self.samples
        if self.settings.augment and self._chance(0.15):
            samples = effects.colour(samples, self.rng, 2, cutoff=self.rng.uniform(3000, 7000))
        peak = gain(self.rng.uniform(-12, -1)) / max(np.abs(samples).max(), 1e-9)
        tracks = {name: merge(spans, self.longest_pause) for name, spans in self.tracks.items()}
        duration = len(samples) / RATE
        return samples * peak, Contents(duration=duration, tracks=tracks, backgrounds=backgrounds)

    def _add_scene(self, start: float, end: float) -> None:
        length = max(round((end - start) * RATE), RATE // 10)
        # A quiet scene leaves events far above a faint hiss, as a studio does.
        quiet = self._chance(0.1)
        level = self.rng.uniform(-50, -15) if quiet else self.rng.uniform(-3, 2)
        for layer in range(1 if quiet else pick([1, 1, 1, 2], self.rng)):
            sound, bed = (None, effects.noise(length, self.rng)) if quiet else self._bed(length)
            if self.settings.augment:
                bed = effects.drift(effects.colour(bed, self.rng, 4), self.rng, 1.5)
            bed = effects.fade(effects.unit_level(bed), 0.01, 0.01) * gain(level - 5 * layer)
            effects.add(self.samples, bed, round(start * RATE))
            if sound:
                self.tracks[sound].append((start, end))

    def _bed(self, length: int) -> tuple[str | None, Floats]:
        """A background, and the sound that it is if it has a name."""
        kind = self.rng.random()
        if kind < 0.55 and self.bank.backgrounds:
            clip = pick(self.bank.backgrounds, self.rng)
            return clip.label, self._chain([clip], length, pauses=False)
        babble = 0.55 <= kind < 0.62 and self.settings.babble
        if babble and (voices := self._kinds_of(self.settings.babble_from)):
            return babble, self._babble(voices, length)
        if 0.62 <= kind < 0.85 and len(self.bank.sounds) > 5:
            # Any steady event can be a background: machines, music, insects.
            for sound in self.bank.draw_sounds(8, self.rng):
                group = self.bank.draw_group(sound, self.rng)
                if effects.is_steady(self.bank.samples(group[0])):
                    return sound, self._chain(group, length, pauses=False)
        return None, effects.noise(length, self.rng)

    def _kinds_of(self, broader: str) -> list[str]:
        return [name for name in self.bank.sounds if broader in self.vocabulary.implied_by(name)]

    def _babble(self, voices: Sequence[str], length: int) -> Floats:
        crowd = np.zeros(length, dtype=np.float32)
        for _ in range(self.rng.integers(5, 10)):
            speaker = self.bank.draw_group(pick(voices, self.rng), self.rng)
            crowd += self._chain(speaker, length, pauses=False)
        return effects.reverberate(crowd, self.rng)[:length]

    def _scatter_events(self) -> None:
        rate = self.rng.uniform(*self.settings.sounds_per_minute)
        sounds = self.bank.draw_sounds(max(round(rate * self.seconds / 60), 1), self.rng)
        for sound in [sound for sound in sounds if sound not in self.tracks]:
            for _ in range(pick([1, 1, 1, 2, 2, 3, 4], self.rng) if self.seconds > 20 else 1):
                event = self._event(self.bank.draw_group(sound, self.rng))
                # It may already be under way when the recording starts, or outlast it.
                seconds = len(event) / RATE
                earliest, latest = sorted([-0.2 * seconds, self.seconds - 0.8 * seconds])
                self._place(sound, event, self.rng.uniform(earliest, latest))

    def _pack_events(self) -> None:
        """Short takes end to end. For the time spent encoding, these teach the most sounds."""
        start = 0.0
        while start < self.seconds:
            (sound,) = self.bank.draw_sounds(1, self.rng)
            take = self._take(self.bank.draw_group(sound, self.rng))
            event = self._finish(self._excerpt(take, self.rng.uniform(1.5, 4)))
            self._place(sound, event, start)
            start += max(len(event) / RATE + self.rng.uniform(-0.9, 0.3), 0.5)

    def _place(self, sound: str, event: Floats, start: float, level_db: Span | None = None) -> None:
        event = effects.unit_level(event)
        spans = [
            (max(start + first, 0.0), min(start + last, self.seconds))
            for first, last in effects.audible_spans(event, self.longest_pause)
        ]
        if spans := [(first, last) for first, last in spans if last - first >= SHORTEST_SPAN]:
            level = gain(self.rng.uniform(*(level_db or self.settings.level_db)))
            effects.add(self.samples, event * level, round(start * RATE))
            self.tracks[sound] += spans

    def _event(self, group: Sequence[Clip]) -> Floats:
        event = self._take(group)
        shape = self.rng.random()
        if shape < 0.2 or len(event) > 10 * RATE:
            length = int(np.clip(self.rng.lognormal(np.log(9), 0.6), 2, 0.8 * self.seconds) * RATE)
            event = self._chain(group, length, pauses=not effects.is_steady(event))
            event = effects.fade(event, *self.rng.choice([0.02, 0.1, 0.5, 1.5], 2))
        elif shape < 0.32:
            event = self._excerpt(event, self.rng.uniform(0.6, 2.5))
        return self._finish(event)

    def _excerpt(self, samples: Floats, seconds: float) -> Floats:
        """A stretch around a point that is drawn by its energy, so as to hold the sound."""
        length = int(seconds * RATE)
        energy = np.cumsum(np.square(samples[::16]))
        centre = 16 * int(np.searchsorted(energy, self.rng.random() * energy[-1]))
        return samples[max(min(centre - length // 3, len(samples) - length), 0) :][:length]

    def _finish(self, event: Floats) -> Floats:
        event = effects.fade(event, 0.005, pick([0.01, 0.05, 0.2], self.rng) * (len(event) > RATE))
        if self.settings.augment and self._chance(0.7):
            event = effects.colour(event, self.rng, 3)
        if self.settings.augment and self._chance(0.25):
            event = effects.reverberate(event, self.rng)
        return event

    def _add_decoy(self) -> None:
        """Unlabelled faint noise with edges, so that the edge of a paste is not the cue."""
        decoy = effects.noise(int(self.rng.uniform(0.5, 6) * RATE), self.rng)
        decoy = effects.fade(decoy, 0.01, 0.05) * gain(self.rng.uniform(-15, -2))
        if self.samples.std() > 1:
            effects.add(self.samples, decoy, int(self.rng.integers(len(self.samples))))

    def _take(self, group: Sequence[Clip]) -> Floats:
        samples = self.bank.samples(pick(group, self.rng))
        if len(samples) > 20 * RATE:
            samples = samples[self.rng.integers(len(samples) - 20 * RATE) :][: 20 * RATE]
        if self.settings.augment and self._chance(0.6):
            speed = np.exp(self.rng.uniform(-self.speed_range, self.speed_range))
            samples = effects.change_speed(samples, float(speed))
        return samples

    def _chain(self, group: Sequence[Clip], length: int, pauses: bool) -> Floats:
        """Clips of one source in a row: with pauses between them, or cross-faded."""
        chained = np.zeros(length, dtype=np.float32)
        position = None
        while position is None or position < length:
            take = effects.unit_level(self._take(group))
            overlap = 0.005 if pauses else min(0.5, len(take) / RATE / 4)
            if position is None:
                position = -int(self.rng.integers(len(take) // 2 + 1)) if not pauses else 0
            effects.add(chained, effects.fade(take, overlap, overlap), position)
            gap = self.rng.uniform(0.05, 1.0) if pauses else -overlap
            position += max(len(take) + int(gap * RATE), RATE // 20)
        return chained

    def _chance(self, probability: float) -> bool:
        return self.rng.random() < probability
