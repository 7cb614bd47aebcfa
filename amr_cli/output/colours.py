"""Numbers as colours, for the pictures that are made without matplotlib."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from amr_cli.support.arrays import Floats


def shade(shares: Floats, colours: Sequence[str]) -> NDArray[np.uint8]:
    """(...) from 0 to 1 -> (..., 3) RGB, along a gradient through `colours` such as "#ff8800"."""
    stops = np.linspace(0, 1, len(colours))
    channels = np.array([list(bytes.fromhex(colour[1:])) for colour in colours]).T
    return np.stack([np.interp(shares, stops, own) for own in channels], -1).astype(np.uint8)
