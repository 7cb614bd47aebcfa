"""What a sentence's joining words mean, as arithmetic on each phrase's log-odds over time."""

from dataclasses import dataclass
from functools import reduce
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from amr_cli.support.arrays import Floats, sigmoid

Kind = Literal["while", "and", "then", "or", "not", "quiet"]

SCENE_CHANGE = "scene change"
"""Learnt like any sound. What a sentence describes does not run on across one."""

HEARD = -2.0  # The log-odds from which a sound counts as heard,
SURE = 3.0  # and how far to either side of that a rule may be certain.
MASKED = -5.5  # A sound under a louder one scores little more than this, and is still there.
# What a sound that is no longer heard loses, in nats: each frame of a gap, and at a scene change.
GAP_COST, STEADY_COST, CUT_COST = 0.08, 0.01, 4.0
PAUSE_FRAMES, BLIP_FRAMES = 4, 3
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
    rule: Rule | None, tracks: Floats, levels: Floats | None, inputs: int, coarse: bool = False
) -> Floats:
    """Each phrase's log-odds (phrases, L) -> the query's, and then its context: (L, inputs).

    A `coarse` step is a second, so a peak of a few of them is no blip.
    """
    combined = np.zeros((tracks.shape[1], inputs), dtype=np.float32)
    if rule is None:
        combined[:, 0] = tracks.min(0)
    else:
        composition = _Composition(rule, tracks, levels, 0 if coarse else BLIP_FRAMES)
        combined[:, 0] = composition.alignment()
        # Silence is measured, not heard, so the memory is given no cause to doubt it.
        if rule.wanted() or "quiet" not in rule.kinds():
            combined[:, 1:] = composition.context()
    return combined


class _Composition:
    """A rule on one recording. `tracks` is (phrases + 1, L), with scene changes last."""

    def __init__(self, rule: Rule, tracks: Floats, levels: Floats | None, blip: int) -> None:
        self._rule, self._levels, self._blip = rule, levels, blip
        self._tracks, self._cuts = tracks[:-1].astype(np.float64), sigmoid(tracks[-1])
        wanted = rule.wanted()
        self._wanted = self._tracks[wanted] if wanted else np.full((1, tracks.shape[1]), HEARD)
        gaps = sigmoid(HEARD - self._wanted.max(0))
        self._costs = np.cumsum(STEADY_COST + GAP_COST * gaps + CUT_COST * self._cuts)

    def alignment(self) -> Floats:
        """(L,): the log-odds that each frame lies in what the sentence describes."""
        return self._apply(self._rule)

    def context(self) -> Floats:
        """(L, CONTEXT_WIDTH): gentler views, since one phrase that is misheard sinks a rule."""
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
                return -_closed(-reduce(self._from_first_to_last, parts), self._blip)
            case "and":
                some = _greatest(parts)
                return _least([*map(self._nearby, parts), self._from_first_to_last(some, some)])
            case "not":
                return _about_heard(2 * (MASKED - _over_pauses(parts[0])))
            case "quiet":
                quietness = self._quietness()
                return _about_heard(np.where(quietness > 0, quietness / 2, -2 * SURE))

    def _lately(self, track: Floats) -> Floats:
        """The best that has been heard so far, less what it has lost since."""
        return np.asarray(np.maximum.accumulate(track + self._costs) - self._costs)

    def _soon(self, track: Floats) -> Floats:
        return np.asarray(np.maximum.accumulate((track - self._costs)[::-1])[::-1] + self._costs)

    def _nearby(self, track: Floats) -> Floats:
        return np.maximum(self._lately(track), self._soon(track))

    def _from_first_to_last(self, first: Floats, last: Floats) -> Floats:
        return np.minimum(self._lately(first), self._soon(last))

    def _quietness(self) -> Floats:
        """Decibels below quiet, which is well under the recording's loud parts, or silent."""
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


def _over_pauses(track: Floats) -> Floats:
    """With short dips filled, so that the gap between two barks is not "no dog"."""
    return _closed(track, PAUSE_FRAMES)


def _closed(track: Floats, reach: int) -> Floats:
    """With every dip of up to twice `reach` frames filled."""

    def around(values: Floats) -> Floats:
        return sliding_window_view(np.pad(values, reach, "edge"), 2 * reach + 1)

    closed: Floats = around(around(track).max(1)).min(1)
    return closed
