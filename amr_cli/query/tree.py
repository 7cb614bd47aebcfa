"""A query's structure. Each leaf gives a track of log-odds over time, and joins combine them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import combinations
from typing import TYPE_CHECKING, Literal, NamedTuple

from amr_cli.encoders.transcript import Match, Transcript
from amr_cli.support.arrays import Floats

if TYPE_CHECKING:
    from amr_cli.query.templates import Template

Kind = Literal["while", "and", "then", "or", "not"]


class Blend(NamedTuple):
    """A tagger's part in one sound's log-odds."""

    stream: str
    """The name of the tagger's stream."""
    log_odds: Callable[[Floats], Floats]
    """From the stream's values (N, width) to the tagger's log-odds of the sound (N,)."""
    share: float
    gain: float
    bias: float
    sound: str
    """The name of what the tagger listens for."""

    def mixed(self, own: Floats, theirs: Floats) -> Floats:
        return (1 - self.share) * own + self.share * (self.gain * theirs + self.bias)


@dataclass(frozen=True, eq=False)
class Sound:
    """A sound that was described in words or shown by examples."""

    name: str = ""
    rows: slice = field(default_factory=lambda: slice(None))
    """Its rows of `Query.vectors`. A frame must match them all."""
    blend: Blend | None = None
    is_event: bool = False
    """Whether it is ruled out in faint, steady audio such as hum."""
    frames: float | None = None
    """How long its examples last, if that is a guide to how long a hit does."""
    templates: tuple["Template", ...] = ()
    """Of a brief call. They give its track, and its vector only says where in an index to look."""


@dataclass(frozen=True)
class Words:
    text: str


@dataclass(frozen=True)
class Topic(Words):
    """Words on a subject, whichever they are."""

    find: Callable[[Transcript], list[Match]] = field(compare=False)


@dataclass(frozen=True)
class Silence:
    pass


@dataclass(frozen=True)
class Join:
    kind: Kind
    parts: tuple["Node", ...]


Leaf = Sound | Words | Silence
Node = Leaf | Join


def leaves(node: Node) -> list[Leaf]:
    if isinstance(node, Join):
        return [leaf for part in node.parts for leaf in leaves(part)]
    return [node]


def wanted(node: Node) -> list[Leaf]:
    """The leaves that are asked for, and not ruled out."""
    if isinstance(node, Join):
        return [leaf for part in node.parts if node.kind != "not" for leaf in wanted(part)]
    return [node]


def joins(node: Node) -> list[Join]:
    if isinstance(node, Join):
        return [node, *(join for part in node.parts for join in joins(part))]
    return []


def ruled_out(node: Node) -> list[Node]:
    """The parts that may be heard nowhere in a match of `node`."""
    match node:
        case Join("not", parts):
            return list(parts)
        case Join("while", parts):
            return [excluded for part in parts for excluded in ruled_out(part)]
    return []


def out_of_order(node: Node) -> list[Node]:
    """Each two steps of a sequence, the wrong way round."""
    sequences = (join.parts for join in joins(node) if join.kind == "then")
    return [Join("then", (b, a)) for steps in sequences for a, b in combinations(steps, 2)]


def joined(kind: Kind, parts: Iterable[Node | None]) -> Node | None:
    """Leaves out missing parts, and repeated ones unless they are steps. None if none is left."""
    kept = [part for part in parts if part]
    if kind != "then":
        kept = list({worded(part): part for part in reversed(kept)}.values())[::-1]
    if len(kept) > 1 or (kept and kind == "not"):
        return Join(kind, tuple(kept))
    return next(iter(kept), None)


def with_sounds(node: Node, replace: Callable[[Sound], Leaf | None]) -> Node | None:
    """The tree with each sound replaced, or left out if `replace` gives None."""
    if isinstance(node, Join):
        return joined(node.kind, [with_sounds(part, replace) for part in node.parts])
    return replace(node) if isinstance(node, Sound) else node


def worded(node: Node) -> str:
    match node:
        case Sound(name):
            return name
        case Topic(text):
            return f'about "{text}"'
        case Words(text):
            return f'"{text}"'
        case Silence():
            return "silence"
        case Join("not", parts):
            return f"no {worded(parts[0])}"
        case Join(kind, parts):
            joiner = ", then " if kind == "then" else f" {kind} "
            return joiner.join(map(worded, parts)).replace(" while no ", " without ")
