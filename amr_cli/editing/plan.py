"""From moments to the pieces of the output, in order."""

import logging
import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

from amr_cli.audio.media import Media
from amr_cli.query.spoken import may_have_words
from amr_cli.search.lengths import ANY_LENGTH, Lengths
from amr_cli.support.errors import AmrError, counted
from amr_cli.support.timeline import Span, clock, merge

log = logging.getLogger(__name__)

Action = Literal["remove", "mute", "bleep", "keep"]
SILENCING = "mute", "bleep"
SHORTEST_SECONDS = 0.02
"""A shorter piece between two moments, or between one and an end, goes with the moment."""
WORD_MARGINS = 0.14, 0.14
"""Seconds before and after spoken words, since the recogniser's times are only about right."""


class Target(NamedTuple):
    """A moment to act on."""

    span: Span
    query: str
    """Any spoken words in it are in quotes."""
    names_its_file: bool = True


class Edges(NamedTuple):
    """How moments become the spans that are cut."""

    lengths: Lengths = ANY_LENGTH
    pad: float = 0.0
    leave: float = 0.0


class Piece(NamedTuple):
    media: Media
    start: float
    end: float
    muted: bool = False

    @property
    def seconds(self) -> float:
        return self.end - self.start


def chosen(media: Media, targets: Sequence[Target], edges: Edges, in_frames: bool) -> list[Span]:
    """The moments as they will be cut: widened, merged, and inside the recording.

    `in_frames` widens them further, to whole frames.
    """
    inside = _inside(media, targets)
    long_enough = edges.lengths.of_spans(target.span for target in inside)
    around_words = (
        (start - WORD_MARGINS[0], end + WORD_MARGINS[1])
        for (start, end), query, _ in inside
        if may_have_words(query) and any(a <= start and end <= b for a, b in long_enough)
    )
    padded = merge((a - edges.pad, b + edges.pad) for a, b in (*long_enough, *around_words))
    kept = edges.leave / 2
    spans = [(max(a, 0) + kept, min(b, media.seconds) - kept) for a, b in padded]
    spans = [(start, end) for start, end in spans if start < end]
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
        **dict.fromkeys(SILENCING, alternating),
        "remove": alternating[::2],
        "keep": [piece._replace(muted=False) for piece in alternating[1::2]],
    }
    return [piece for piece in kept[action] if piece.seconds > 0]


def moved(pieces: Sequence[Piece], seconds: float) -> float:
    """Where a time of the input is in the output, if all the pieces are of one file."""
    return sum(min(max(seconds - piece.start, 0), piece.seconds) for piece in pieces)


def _inside(media: Media, targets: Sequence[Target]) -> list[Target]:
    outside = [target for target in targets if target.span[0] >= media.seconds]
    past = f"{media.path}: ends at {clock(media.seconds)}"
    if any(target.names_its_file for target in outside):
        raise AmrError(f"{past}, before some of its moments; the list was made from other audio")
    if outside:
        log.warning("%s, so %s after that cannot be cut", past, counted(len(outside), "moment"))
    return [target for target in targets if target.span[0] < media.seconds]


def _length(media: Media, in_frames: bool) -> float:
    return media.frames / float(media.rate.per_second) if in_frames else media.seconds
