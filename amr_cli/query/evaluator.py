"""What the joining words mean, as arithmetic on the log-odds of a query's leaves."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from amr_cli.network.settings import CONTEXT_WIDTH
from amr_cli.query.query import Query
from amr_cli.query.tree import (
    Join,
    Leaf,
    Node,
    Silence,
    joins,
    leaves,
    out_of_order,
    ruled_out,
    wanted,
)
from amr_cli.support.arrays import Bools, Floats, sigmoid, windows_around, without_dips

HEARD = -2.0
"""The log-odds from which a sound counts as heard."""
MASKED = -5.5
"""A sound under a louder one scores little more than this, so "no X" needs less."""
GAP_DECAY, CUT_DECAY = 0.4, 4.0
"""Nats by which a part is forgotten: each second that none is heard, and each frame of a cut."""
PAUSE_SECONDS = 1.6
"""The longest pause that does not end a sound."""

Tracks = Mapping[Leaf, Floats]
"""Each leaf's log-odds, (L,), on one grid of frames."""


@dataclass(frozen=True)
class Evaluator:
    query: Query
    tracks: Tracks
    frame_rate: float

    @property
    def length(self) -> int:
        return len(next(iter(self.tracks.values())))

    def alignment(self) -> Floats:
        """(L,): the log-odds that each frame lies in what the query describes."""
        return self._track(self.query.tree)

    def forbidden(self) -> Bools:
        """(L,): the frames that no span may hold, however sharp its edges.

        The network may fill in a part that is masked, but not beside what contradicts the query.
        """
        tree = self.query.tree
        if tree == Silence():  # The CRF would bridge a word between two pauses.
            return self.alignment() < HEARD
        contrary = [self._unbroken(part) > HEARD for part in ruled_out(tree)]
        contrary += [self._track(steps) > 0 for steps in out_of_order(tree)]  # Likelier than not.
        if not contrary:
            return np.zeros(self.length, bool)
        nearby = windows_around(np.any(contrary, axis=0), PAUSE_SECONDS * self.frame_rate).any(1)
        return np.asarray(nearby & (self.alignment() < HEARD))

    def context(self) -> Floats:
        """(L, CONTEXT_WIDTH): softer scores for the network, since one miss fails a whole join.

        They are zero for one sound, and for silence, which the levels settle.
        """
        tree = self.query.tree
        has_silence = Silence() in leaves(tree)
        if not self.query.is_sentence or (has_silence and not self.query.wanted_sounds):
            return np.zeros((self.length, CONTEXT_WIDTH))
        nearby = np.mean([self._nearby(track) for track in self._wanted], axis=0)
        views = (nearby - HEARD) / 2, (self._wanted.max(0) - HEARD) / 2, 4 * self._cuts
        kinds = {join.kind for join in joins(tree)}
        flags = bool(kinds & {"and", "then"}), "while" in kinds, "not" in kinds or has_silence
        return np.column_stack([*views, *(np.full(self.length, flag) for flag in flags)])

    def _track(self, node: Node) -> Floats:
        if not isinstance(node, Join):
            return self.tracks[node]
        if node.kind == "not":
            return HEARD + 2 * (MASKED - self._unbroken(node.parts[0]))
        parts = [self._track(part) for part in node.parts]
        match node.kind:
            case "while":
                return reduce(np.minimum, parts)
            case "or":
                return reduce(np.maximum, parts)
            case "and":
                some = reduce(np.maximum, parts)
                return reduce(np.minimum, map(self._nearby, parts), self._between(some, some))
            case "then":
                # Where one sound gives way to another, both are briefly heard, in either order.
                # Words have exact edges, so a short match of words is a real one.
                too_short = 0 if self.query.has_words else PAUSE_SECONDS * self.frame_rate
                return -without_dips(-reduce(self._between, parts), too_short)

    def _unbroken(self, node: Node) -> Floats:
        """The gap between two barks is not "no dog"."""
        return without_dips(self._track(node), PAUSE_SECONDS * self.frame_rate)

    def _between(self, first: Floats, last: Floats) -> Floats:
        """High from the start of `first` to the end of a `last` that follows it."""
        return np.minimum(self._recently(first), self._soon(last))

    def _nearby(self, track: Floats) -> Floats:
        return np.maximum(self._recently(track), self._soon(track))

    def _recently(self, track: Floats) -> Floats:
        """The highest score so far, less its decay since then."""
        return np.asarray(np.maximum.accumulate(track + self._decay) - self._decay)

    def _soon(self, track: Floats) -> Floats:
        return np.asarray(np.maximum.accumulate((track - self._decay)[::-1])[::-1] + self._decay)

    @cached_property
    def _decay(self) -> Floats:
        """(L,): the total, from the first frame to each."""
        gaps = sigmoid(HEARD - self._wanted.max(0))
        return np.cumsum(GAP_DECAY * gaps / self.frame_rate + CUT_DECAY * self._cuts)

    @cached_property
    def _wanted(self) -> Floats:
        """(leaves, L). Silence is a gap, however much it is wanted."""
        tracks = [self.tracks[leaf] for leaf in wanted(self.query.tree) if leaf != Silence()]
        return np.array(tracks or [np.full(self.length, HEARD)])

    @cached_property
    def _cuts(self) -> Floats:
        """(L,): the chance of a scene change."""
        change = self.query.scene_change
        return sigmoid(self.tracks[change]) if change else np.zeros(self.length)
