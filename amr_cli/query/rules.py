"""What a sentence's joining words mean, as arithmetic on each phrase's log-odds over time."""

from dataclasses import dataclass
from functools import reduce
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from amr_cli.support.arrays import Floats, sigmoid

Kind = Literal["while", "and", "then", "or", "not", "quiet"]

SCENE_CHANGE = "scene change"
"""It is learnt like any sound. A sentence's span does not cross one."""

HEARD = -2.0
"""The log-odds from which a sound counts as heard."""
SURE = 3.0
"""How far from `HEARD` the log-odds of "no X" and of silence may go."""
MASKED = -5.5
"""A sound under a louder one scores little more than this, so "no X" needs less."""
STEADY_DECAY, GAP_DECAY = 0.05, 0.4
"""Nats a second by which a sound that has ended is forgotten: always, and more in a gap."""
CUT_DECAY = 4.0
"""Nats by which it is forgotten in each frame of a scene change."""
PAUSE_SECONDS, BLIP_SECONDS = 1.6, 1.2
"""The longest pause that does not end a sound, and the longest match of "then" that is ignored."""
QUIET_DB, SILENT_DBFS = 18, -70


@dataclass(frozen=True)
class Rule:
    kind: Kind
    parts: tuple["Rule | int", ...] = ()
    """A number is a phrase."""

    def kinds(self) -> set[Kind]:
        return {self.kind}.union(*(part.kinds() for part in self.parts if isinstance(part, Rule)))

    def wanted(self) -> list[int]:
        """The phrases that are asked for, not ruled out."""
        parts = () if self.kind == "not" else self.parts
        return [n for part in parts for n in (part.wanted() if isinstance(part, Rule) else [part])]


def combine(
    rule: Rule | None, tracks: Floats, levels: Floats | None, inputs: int, frame_rate: float
) -> Floats:
    """Each phrase's log-odds (phrases, L) -> the query's, and then its context: (L, inputs)."""
    combined = np.zeros((tracks.shape[1], inputs), dtype=np.float32)
    if rule is None:
        combined[:, 0] = tracks.min(0)
    else:
        composition = _Composition(rule, tracks, levels, frame_rate)
        combined[:, 0] = composition.alignment()
        # Silence comes from the levels, which are exact, so it needs no context.
        if rule.wanted() or "quiet" not in rule.kinds():
            combined[:, 1:] = composition.context()
    return combined


class _Composition:
    """A rule on one recording. `tracks` is (phrases + 1, L), with scene changes last."""

    def __init__(
        self, rule: Rule, tracks: Floats, levels: Floats | None, frame_rate: float
    ) -> None:
        self._rule, self._levels, self._frame_rate = rule, levels, frame_rate
        self._tracks, self._cuts = tracks[:-1].astype(np.float64), sigmoid(tracks[-1])
        wanted = rule.wanted()
        self._wanted = self._tracks[wanted] if wanted else np.full((1, tracks.shape[1]), HEARD)
        gaps = sigmoid(HEARD - self._wanted.max(0))
        self._decay = np.cumsum(
            (STEADY_DECAY + GAP_DECAY * gaps) / frame_rate + CUT_DECAY * self._cuts
        )

    def alignment(self) -> Floats:
        """(L,): the log-odds that each frame lies in what the sentence describes."""
        return self._apply(self._rule)

    def context(self) -> Floats:
        """(L, CONTEXT_WIDTH): softer scores, since one missed phrase fails a whole rule."""
        kinds, ones = self._rule.kinds(), np.ones_like(self._cuts)
        nearby = np.mean([self._nearby(track) for track in self._wanted], axis=0)
        views = (nearby - HEARD) / 2, (self._wanted.max(0) - HEARD) / 2, 4 * self._cuts
        groups = {"and", "then"}, {"while"}, {"not", "quiet"}
        flags = [ones * bool(kinds & group) for group in groups]
        return np.column_stack([*views, *flags])

    def _apply(self, rule: Rule | int) -> Floats:
        if isinstance(rule, int):
            track: Floats = self._tracks[rule]
            return track
        parts = [self._apply(part) for part in rule.parts]
        match rule.kind:
            case "while":
                return _least(parts)
            case "or":
                return _greatest(parts)
            case "then":
                # Where one sound gives way to another, both are heard for a moment, in any order.
                return -self._without_dips(-reduce(self._from_first_to_last, parts), BLIP_SECONDS)
            case "and":
                some = _greatest(parts)
                return _least([*map(self._nearby, parts), self._from_first_to_last(some, some)])
            case "not":
                # The gap between two barks is not "no dog".
                return _about_heard(2 * (MASKED - self._without_dips(parts[0], PAUSE_SECONDS)))
            case "quiet":
                quietness = self._quietness()
                return _about_heard(np.where(quietness > 0, quietness / 2, -2 * SURE))

    def _decayed_max_before(self, track: Floats) -> Floats:
        """The highest score so far, less its decay since then."""
        return np.asarray(np.maximum.accumulate(track + self._decay) - self._decay)

    def _decayed_max_after(self, track: Floats) -> Floats:
        return np.asarray(np.maximum.accumulate((track - self._decay)[::-1])[::-1] + self._decay)

    def _nearby(self, track: Floats) -> Floats:
        return np.maximum(self._decayed_max_before(track), self._decayed_max_after(track))

    def _from_first_to_last(self, first: Floats, last: Floats) -> Floats:
        return np.minimum(self._decayed_max_before(first), self._decayed_max_after(last))

    def _without_dips(self, track: Floats, seconds: float) -> Floats:
        """With every dip of up to that length filled: a morphological closing."""
        reach = int(seconds * self._frame_rate / 2 + 1e-6)

        def around(values: Floats) -> Floats:
            return sliding_window_view(np.pad(values, reach, "edge"), 2 * reach + 1)

        closed: Floats = around(around(track).max(1)).min(1)
        return closed

    def _quietness(self) -> Floats:
        """Decibels under the limit of "quiet", which follows the recording's loud parts."""
        if self._levels is None:  # Only in training, which asks for no silence on purpose.
            return np.full_like(self._cuts, -np.inf)
        levels = self._levels.astype(np.float64)
        ceiling = max(float(np.percentile(levels, 98)) - QUIET_DB, SILENT_DBFS)
        return ceiling - levels


def _about_heard(margins: Floats) -> Floats:
    return np.asarray(HEARD + np.minimum(margins, SURE))


def _least(tracks: list[Floats]) -> Floats:
    return np.asarray(np.min(tracks, axis=0))


def _greatest(tracks: list[Floats]) -> Floats:
    return np.asarray(np.max(tracks, axis=0))
