"""Sentences about several sounds of a mixture, and the spans that their joining words mean."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from numpy.random import Generator

from amr_cli.datasets.mixing.bank import pick
from amr_cli.datasets.mixing.mixer import Contents
from amr_cli.support.timeline import Span, merge

Tracks = Sequence[list[Span]]
"""When each of a sentence's sounds is heard, in the sentence's order."""

LONGEST_GAP = 5.0
SHORTEST_SPAN = 0.6
WHOLE_SCENE_SHARE = 0.45
SENTENCES_A_MINUTE = 20
BACKGROUND_PROMINENCE = 0.25
"""People seldom mention what goes on before and after the scene that they describe."""


class Question(NamedTuple):
    sounds: tuple[str, ...]
    spans: list[Span]
    template: str | None = None
    """Has a place for each sound."""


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


Meaning = Callable[[Tracks, Span], list[Span]]
# Each is drawn as often as it is listed.
FORMS: list[tuple[Meaning, str]] = [
    *((overlap, f"{{}} {word} {{}}") for word in ("while", "while", "as", "with", "over")),
    *[(together, "{} and {}")] * 4,
    (together, "{}, {} and {}"),
    (together, "{} and {} and {}"),
    *((in_turn, f"{{}} {word} {{}}") for word in ("then", "followed by", "before", "and then")),
    (in_turn, "{}, then {}, then {}"),
    (lambda t, scene: in_turn([t[0], together(t[1:], scene)], scene), "{}, then {} and {}"),
    (lambda t, scene: together([t[0], overlap(t[1:], scene)], scene), "{} and {} while {}"),
    (either, "{} or {}"),
    *[(absence, "{} without {}")] * 2,
    (absence, "no {}"),
]


def sentences(
    tracks: dict[str, list[Span]], contents: Contents, absent: Sequence[str], rng: Generator
) -> Iterator[Question]:
    """Most describe a scene. The others are near misses: in the wrong order, or with a sound
    from another scene, or with one that is absent."""
    for _ in range(max(round(SENTENCES_A_MINUTE * contents.duration / 60), 1)):
        if not contents.scenes:
            return
        meaning, template = pick(FORMS, rng)
        scene, count = pick(contents.scenes, rng), template.count("{}")
        heard = _by_prominence(tracks, scene, contents.backgrounds, rng)
        if len(heard) < count:
            continue
        sounds = sorted(heard[:count], key=lambda name: overlap([tracks[name]], scene)[0])
        if (chance := rng.random()) < 0.15:
            sounds.reverse()
        elif chance < 0.3:
            sounds[rng.integers(count)] = pick([*absent, *tracks], rng)
        if len(set(sounds)) == count and not (count > 1 and contents.backgrounds >= set(sounds)):
            asked = [tracks.get(name, []) for name in sounds]
            yield Question(tuple(sounds), _answer(meaning, asked, contents), template)


def _by_prominence(
    tracks: dict[str, list[Span]], scene: Span, backgrounds: frozenset[str], rng: Generator
) -> list[str]:
    """The scene's sounds, drawn by how long each is heard, as people would mention them."""
    weights = {
        name: sum(end - start for start, end in overlap([track], scene))
        * (BACKGROUND_PROMINENCE if name in backgrounds else 1)
        for name, track in tracks.items()
    }
    heard = [name for name, weight in weights.items() if weight]
    return sorted(heard, key=lambda name: rng.exponential() / weights[name])


def _answer(meaning: Meaning, tracks: Tracks, contents: Contents) -> list[Span]:
    whole, spans = (0.0, contents.duration), []
    for scene in [whole] if meaning in (either, absence) else contents.scenes:
        found = meaning([overlap([track], scene) for track in tracks], scene)
        found = [(first, last) for first, last in found if last - first >= SHORTEST_SPAN]
        # People who describe most of a scene mean all of it.
        fills = found and found[-1][1] - found[0][0] >= WHOLE_SCENE_SHARE * (scene[1] - scene[0])
        spans += [scene] if fills and scene != whole else found
    return spans
