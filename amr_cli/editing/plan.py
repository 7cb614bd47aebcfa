"""From moments to the pieces of the output, in order."""

import logging
import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

from amr_cli.audio.media import Media
from amr_cli.support.errors import counted
from amr_cli.support.timeline import Span, clock, merge

log = logging.getLogger(__name__)

Action = Literal["remove", "mute", "keep"]
SHORTEST_SECONDS = 0.02
"""A shorter piece between two moments, or between one and an end, goes with the moment."""


class Piece(NamedTuple):
    media: Media
    start: float
    end: float
    muted: bool = False

    @property
    def seconds(self) -> float:
        return self.end - self.start


def chosen(media: Media, moments: Sequence[Span], pad: float, in_frames: bool) -> list[Span]:
    """The moments as they will be cut: widened, merged, and inside the recording.

    `in_frames` widens them further, to whole frames.
    """
    inside = [span for span in moments if span[0] < media.seconds]
    if outside := len(moments) - len(inside):
        log.warning(
            "%s: ends at %s, so %s after that cannot be cut",
            *(media.path, clock(media.seconds), counted(outside, "moment")),
        )
    spans = [(start - pad, end + pad) for start, end in inside]
    if in_frames:
        rate = float(media.rate.per_second)
        # A time that was rounded to the millisecond still means its own frame.
        spans = [
            (math.floor((start + 0.001) * rate) / rate, math.ceil((end - 0.001) * rate) / rate)
            for start, end in spans
        ]
    length = _length(media, in_frames)
    return [
        (
            0 if start < SHORTEST_SECONDS else start,
            length if end > length - SHORTEST_SECONDS else end,
        )
        for start, end in merge(spans, SHORTEST_SECONDS)
        if start < min(end, length)
    ]


def pieces(media: Media, spans: Sequence[Span], action: Action, in_frames: bool) -> list[Piece]:
    edges = [0, *(edge for span in spans for edge in span), _length(media, in_frames)]
    alternating = [
        Piece(media, *span, muted=bool(number % 2)) for number, span in enumerate(pairwise(edges))
    ]
    kept = {
        "mute": alternating,
        "remove": alternating[::2],
        "keep": [piece._replace(muted=False) for piece in alternating[1::2]],
    }
    return [piece for piece in kept[action] if piece.seconds > 0]


def _length(media: Media, in_frames: bool) -> float:
    return media.frames / float(media.rate.per_second) if in_frames else media.seconds
