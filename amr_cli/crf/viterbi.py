"""The single best segmentation."""

import numpy as np

from amr_cli.crf.forward import forward
from amr_cli.crf.potentials import Potentials
from amr_cli.support.arrays import Ints, running_argmax


def viterbi(potentials: Potentials) -> Ints:
    """Its spans in time order, (N, 2)."""
    best = forward(potentials, np.maximum)
    # For a separable model, the best start for every end is a running argmax.
    best_start = running_argmax(best.ready[:-1] + potentials.onset)

    spans = []
    end, may_end_span = len(potentials), True
    while end:
        if may_end_span and best.after_span[end] > best.after_background[end]:
            if potentials.separable:
                start = best_start[end - 1]
            else:
                starts = np.arange(max(end - potentials.longest, 0), end)
                start = starts[
                    np.argmax(best.ready[starts] + potentials.psi(starts, np.array(end)))
                ]
            spans.append((start, end))
            end, may_end_span = start, potentials.touching
        else:
            end, may_end_span = end - 1, True
    return np.array(spans[::-1], dtype=np.int64).reshape(-1, 2)
