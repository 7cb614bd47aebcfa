"""What a sentence's joining words mean, as arithmetic on each phrase's log-odds over time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from amr_cli.network.settings import CONTEXT_WIDTH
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
"""Quiet is this far under the recording's loud parts, and anything under that level is."""
ABOVE_TROUGHS_DB, TROUGH_SECONDS = 6, 4
"""It is also this near to the lowest level of the seconds around it."""
BREATH_SECONDS = 0.6
"""A shorter gap is not quiet."""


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

    def ruled_out(self) -> list[int]:
        """The phrases that may be heard nowhere in a span."""
        if self.kind == "not":
            return Rule("or", self.parts).wanted()
        rules = [part for part in self.parts if isinstance(part, Rule) and self.kind == "while"]
        return [number for part in rules for number in part.ruled_out()]

    def among(self, kept: Sequence[int]) -> "Rule | int | None":
        """With only those phrases, numbered afresh. None if nothing is left."""
        parts = [
            part.among(kept) if isinstance(part, Rule) else kept.index(part)
            for part in self.parts
            if isinstance(part, Rule) or part in kept
        ]
        left = tuple(part for part in parts if part is not None)
        if self.parts and len(left) < (1 if self.kind == "not" else 2):
            return left[0] if left else None
        return Rule(self.kind, left)

    def worded(self, phrases: Sequence[str]) -> str:
        parts = [p.worded(phrases) if isinstance(p, Rule) else phrases[p] for p in self.parts]
        if self.kind in ("quiet", "not"):
            return f"no {parts[0]}" if parts else "silence"
        joiner = ", then " if self.kind == "then" else f" {self.kind} "
        return joiner.join(parts).replace(" while no ", " without ")


def combine(rule: Rule | None, tracks: Floats, levels: Floats | None, frame_rate: float) -> Floats:
    """Each phrase's log-odds (phrases, L) -> the query's (L,)."""
    if rule is None:
        return _least(list(tracks))
    return _Composition(rule, tracks, levels, frame_rate).alignment()


def context(rule: Rule | None, tracks: Floats, frame_rate: float) -> Floats:
    """(L, CONTEXT_WIDTH). It is zero for one phrase, and for silence, which the levels settle."""
    if rule is None or ("quiet" in rule.kinds() and not rule.wanted()):
        return np.zeros((tracks.shape[1], CONTEXT_WIDTH))
    return _Composition(rule, tracks, None, frame_rate).context()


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
        closed: Floats = self._around(self._around(track, seconds).max(1), seconds).min(1)
        return closed

    def _around(self, values: Floats, seconds: float) -> Floats:
        """(L,) -> (L, frames): the window of about that length around each frame."""
        reach = int(seconds * self._frame_rate / 2 + 1e-6)
        return sliding_window_view(np.pad(values, reach, "edge"), 2 * reach + 1)

    def _quietness(self) -> Floats:
        """Decibels under the limit of "quiet", which follows the recording's loud parts."""
        if self._levels is None:  # Only in training, which asks for no silence on purpose.
            return np.full_like(self._cuts, -np.inf)
        levels = self._levels.astype(np.float64)
        # A faint voice is far under the loud parts too, but it rises above its own pauses.
        troughs = self._around(levels, TROUGH_SECONDS).min(1) + ABOVE_TROUGHS_DB
        limit = np.minimum(np.percentile(levels, 98) - QUIET_DB, troughs).clip(SILENT_DBFS)
        return -self._without_dips(levels - limit, BREATH_SECONDS)


def _about_heard(margins: Floats) -> Floats:
    return np.asarray(HEARD + np.minimum(margins, SURE))


def _least(tracks: list[Floats]) -> Floats:
    return np.asarray(np.min(tracks, axis=0))


def _greatest(tracks: list[Floats]) -> Floats:
    return np.asarray(np.max(tracks, axis=0))
