"""Single sounds for a mixture: clips drawn from the bank, and then cut, chained and varied."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from amr_cli.datasets.clips import Clip
from amr_cli.datasets.mixing import effects
from amr_cli.datasets.mixing.bank import Bank, pick
from amr_cli.datasets.mixing.effects import RATE, gain
from amr_cli.datasets.mixing.settings import MixtureSettings
from amr_cli.datasets.vocabulary import Vocabulary
from amr_cli.support.arrays import Floats


@dataclass(frozen=True)
class Takes:
    bank: Bank
    vocabulary: Vocabulary
    settings: MixtureSettings
    rng: Generator
    speed_range: float = 0.11
    """In log units."""
    crowds: float = 0.0
    """The share of events that are many sources at once."""

    def take(self, group: Sequence[Clip]) -> Floats:
        samples = self.bank.samples(pick(group, self.rng))
        if len(samples) > 20 * RATE:
            samples = samples[self.rng.integers(len(samples) - 20 * RATE) :][: 20 * RATE]
        if self.settings.augment and self.chance(0.6):
            speed = np.exp(self.rng.uniform(-self.speed_range, self.speed_range))
            samples = effects.change_speed(samples, float(speed))
        return samples

    def chain(self, group: Sequence[Clip], length: int, pauses: bool) -> Floats:
        """Clips of one source in a row: with pauses between them, or cross-faded."""
        chained = np.zeros(length, dtype=np.float32)
        position = None
        while position is None or position < length:
            take = effects.unit_level(self.take(group))
            overlap = 0.005 if pauses else min(0.5, len(take) / RATE / 4)
            if position is None:
                position = -int(self.rng.integers(len(take) // 2 + 1)) if not pauses else 0
            effects.add(chained, effects.fade(take, overlap, overlap), position)
            gap = self.rng.uniform(0.05, 1.0) if pauses else -overlap
            position += max(len(take) + int(gap * RATE), RATE // 20)
        return chained

    def excerpt(self, samples: Floats, seconds: float) -> Floats:
        """A stretch around a point that is drawn by its energy, so as to hold the sound."""
        length = int(seconds * RATE)
        energy = np.cumsum(np.square(samples[::16]))
        centre = 16 * int(np.searchsorted(energy, self.rng.random() * energy[-1]))
        return samples[max(min(centre - length // 3, len(samples) - length), 0) :][:length]

    def finish(self, event: Floats) -> Floats:
        event = effects.fade(event, 0.005, pick([0.01, 0.05, 0.2], self.rng) * (len(event) > RATE))
        if self.settings.augment and self.chance(0.7):
            event = effects.colour(event, self.rng, 3)
        if self.settings.augment and self.chance(0.25):
            event = effects.reverberate(event, self.rng)
        return event

    def event(self, group: Sequence[Clip], longest: float) -> Floats:
        """A take as it is, drawn out to at most `longest` seconds, or cut short."""
        event = self.take(group)
        shape = self.rng.random()
        if shape < 0.2 or len(event) > 10 * RATE:
            length = int(np.clip(self.rng.lognormal(np.log(9), 0.6), 2, longest) * RATE)
            event = self.chain(group, length, pauses=not effects.is_steady(event))
            event = effects.fade(event, *self.rng.choice([0.02, 0.1, 0.5, 1.5], 2))
        elif shape < 0.32:
            event = self.excerpt(event, self.rng.uniform(0.6, 2.5))
        return self.finish(event)

    def filling(self, sound: str, group: Sequence[Clip], seconds: float) -> Floats:
        """An event that lasts for about `seconds`."""
        seconds = max(seconds, 0.3)
        length, event = int(seconds * RATE), self.take(group)
        if len(event) >= length or self.chance(0.25):
            event = self.excerpt(event, seconds)
        else:
            event = self.chain(group, length, pauses=not effects.is_steady(event))
        if self.chance(self.crowds):
            crowd = np.zeros(length, dtype=np.float32)
            for _ in range(self.rng.integers(3, 10)):
                member = self.chain(self.bank.draw_group(sound, self.rng), length, pauses=False)
                crowd += member * gain(self.rng.uniform(-10, 0))
            event = crowd
        if self.chance(0.3):
            event = effects.fade(event, *self.rng.uniform(0, 0.5 * seconds, 2))
        return self.finish(event)

    def lasts(self, group: Sequence[Clip]) -> bool:
        return effects.is_lasting(self.bank.samples(group[0]))

    def bed(self, length: int) -> tuple[str | None, Floats]:
        """A background, and the sound that it is if it has a name."""
        kind = self.rng.random()
        if kind < 0.55 and self.bank.backgrounds:
            clip = pick(self.bank.backgrounds, self.rng)
            return clip.label, self.chain([clip], length, pauses=False)
        babble = 0.55 <= kind < 0.62 and self.settings.babble
        if babble and (voices := self.kinds_of(self.settings.babble_from)):
            return babble, self._babble(voices, length)
        if 0.62 <= kind < 0.85 and len(self.bank.sounds) > 5:
            # Any steady event can be a background: machines, music, insects.
            for sound in self.bank.draw_sounds(8, self.rng):
                group = self.bank.draw_group(sound, self.rng)
                if effects.is_steady(self.bank.samples(group[0])):
                    return sound, self.chain(group, length, pauses=False)
        return None, effects.noise(length, self.rng)

    def ambience(self, length: int) -> tuple[str, Floats]:
        """Babble, or a sound that keeps recurring, as birds or building work do."""
        voices = self.kinds_of(self.settings.babble_from)
        if self.settings.babble and voices and self.chance(0.45):
            return self.settings.babble, self._babble(voices, length)
        (sound,) = self.bank.draw_sounds(1, self.rng)
        chained = self.chain(self.bank.draw_group(sound, self.rng), length, pauses=True)
        return sound, effects.reverberate(chained, self.rng)[:length]

    def relatives(self, sound: str) -> list[str]:
        """The bank's sounds that share a broader term with it, itself included."""
        terms = self.vocabulary.implied_by(sound)
        return [name for name in self.bank.sounds if terms & self.vocabulary.implied_by(name)]

    def kinds_of(self, broader: str) -> list[str]:
        return [name for name in self.bank.sounds if broader in self.vocabulary.implied_by(name)]

    def _babble(self, voices: Sequence[str], length: int) -> Floats:
        crowd = np.zeros(length, dtype=np.float32)
        for _ in range(self.rng.integers(5, 10)):
            speaker = self.bank.draw_group(pick(voices, self.rng), self.rng)
            crowd += self.chain(speaker, length, pauses=False)
        return effects.reverberate(crowd, self.rng)[:length]

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability
