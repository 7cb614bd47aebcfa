"""Sentences about several sounds of a mixture, with their answers."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from numpy.random import Generator

from amr_cli.datasets.mixing.bank import pick
from amr_cli.datasets.mixing.mixer import Contents
from amr_cli.datasets.mixing.relations import (
    SHORTEST_SPAN,
    Tracks,
    absence,
    either,
    in_turn,
    overlap,
    together,
)
from amr_cli.support.timeline import Span

WHOLE_SCENE_SHARE = 0.45
SENTENCES_A_MINUTE = 20
BACKGROUND_PROMINENCE = 0.25
"""People seldom mention what goes on before and after the scene that they describe."""


class Question(NamedTuple):
    sounds: tuple[str, ...]
    spans: list[Span]
    template: str | None = None
    """Has a place for each sound."""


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
