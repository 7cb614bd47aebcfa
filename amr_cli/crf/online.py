"""The forward pass carried across a stream, so that only its recent frames need be held.

In a separable model, all that earlier frames say of later ones is how likely a span is to be open.
With that folded in, a backward pass over the recent frames gives exact marginals, given the stream
so far.
"""

from dataclasses import dataclass, replace

import numpy as np

from amr_cli.crf.forward import forward
from amr_cli.crf.potentials import Potentials


@dataclass(frozen=True)
class Past:
    """Frames that have been let go. Log-weights are relative to all of their segmentations."""

    length: int = 0
    ready: float = 0.0
    """Of those that a span may follow."""
    open: float = -np.inf
    """Of those whose last span has begun and not ended."""
    open_since: int = 0
    """That span's likeliest start."""

    def fold(self, recent: Potentials) -> Potentials:
        """Potentials in which a span that starts at frame 0 stands for any that began by then."""
        if not recent.separable:
            return recent
        onset = recent.onset.copy()
        onset[0] = np.logaddexp(self.ready + onset[0], self.open)
        return replace(recent, onset=onset)

    def first_start(self, recent: Potentials) -> int:
        """In the stream's frames: where a span that holds frame 0 of `recent` likeliest began."""
        return self.open_since if self.open > self.ready + recent.onset[0] else self.length

    def extended(self, recent: Potentials, count: int) -> "Past":
        """With the first `count` frames of `recent` let go as well."""
        if not recent.separable:
            return Past(self.length + count)
        folded = self.fold(recent)
        prefixes = forward(folded, np.logaddexp)
        starts = (prefixes.ready[:-1] + folded.onset)[:count] - prefixes.total[count]
        likeliest = int(starts.argmax())
        return Past(
            self.length + count,
            float(prefixes.ready[count] - prefixes.total[count]),
            float(np.logaddexp.reduce(starts)),
            self.length + likeliest if likeliest else self.first_start(recent),
        )
