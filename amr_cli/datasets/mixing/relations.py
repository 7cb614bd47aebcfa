"""The true spans of a sentence, from the true spans of its sounds."""

from collections.abc import Sequence
from itertools import pairwise

from amr_cli.support.timeline import Span, merge

Tracks = Sequence[list[Span]]
"""When each of a sentence's sounds is heard, in the sentence's order."""

LONGEST_GAP = 5.0
SHORTEST_SPAN = 0.6


def overlap(tracks: Tracks, scene: Span) -> list[Span]:
    shared = [scene]
    for track in tracks:
        shared = [(max(a, c), min(b, d)) for a, b in shared for c, d in track if c < b and a < d]
    return shared


def either(tracks: Tracks, scene: Span) -> list[Span]:
    return merge(span for track in tracks for span in track)


def together(tracks: Tracks, scene: Span) -> list[Span]:
    stretches = merge(either(tracks, scene), LONGEST_GAP)
    return [stretch for stretch in stretches if all(overlap([t], stretch) for t in tracks)]


def in_turn(tracks: Tracks, scene: Span) -> list[Span]:
    spans = []
    for stretch in together(tracks, scene):
        own = [overlap([track], stretch) for track in tracks]
        if all(first[0][0] + SHORTEST_SPAN < second[-1][1] for first, second in pairwise(own)):
            spans.append((own[0][0][0], own[-1][-1][1]))
    return spans


def absence(tracks: Tracks, scene: Span) -> list[Span]:
    edges = [scene[0], *(edge for span in tracks[-1] for edge in span), scene[1]]
    return overlap([list(zip(edges[::2], edges[1::2], strict=True)), *tracks[:-1]], scene)
