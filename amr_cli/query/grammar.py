"""Cutting a sentence into phrases, one for each sound, and the rule that joins them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import cast

from amr_cli.query.rules import Kind, Rule

JOINERS = {
    "without": r"without|(?:but |and |with |while |there (?:is|are) )*(?:no|not)(?! longer)|except",
    "then": r"then|followed by|after (?:which|that)|afterwards?",
    "before": r"before",
    "after": r"after|preceded by",
    "while": r"while|whilst|as(?! well)|over|with|during|amid|(?:accompanied by|along with)",
    "or": r"or",
    "and": r"and|as well as|but|plus|&",
}
# Loosest first: "a man talks, then a door slams and a dog barks" is two steps.
BETWEEN_STEPS, WITHIN_A_STEP = ("then", "after"), ("and", "while", "or")
STEP_JOINERS = ("then", "before", "after")
JOINER = re.compile(
    "|".join(rf"(?P<{name}>(?<![\w'-])(?:{words})(?![\w'-]))" for name, words in JOINERS.items())
    + r"|(?P<comma>[,;]|\.(?=\s))",
    re.IGNORECASE,
)
_FILLER = r"(?:(?:a|an|the|it|it's|is|all|there|goes|some|of|very|total|complete|dead|long|short|brief|moments?|parts?|periods?|stretch(?:es)?)\b\W*)*"  # noqa: E501
_QUIET = re.compile(
    rf"{_FILLER}(?:silen(?:ce|t)s?|quiet(?:ness)?|pauses?|nothing)\W*{_FILLER}", re.I
)
_ANY_SOUND = re.compile(r"(?:any )?(?:sounds?|noises?|audio)(?: at all)?", re.IGNORECASE)

CLEAR_COSINE = 0.72
JOINING_GAIN = 0.1

NearestSound = Callable[[str], tuple[str, float]]
"""The known sound that is worded most like a text, and the cosine of the two wordings."""


@dataclass(frozen=True)
class Sentence:
    phrases: tuple[str, ...]
    rule: Rule | None
    """None for one plain phrase."""


@dataclass
class _Piece:
    joiner: str
    """What comes before it; empty at the start."""
    start: int
    end: int
    negated: bool = False


def has_joiner(text: str) -> bool:
    return bool(JOINER.search(text))


def parse(text: str, nearest: NearestSound) -> Sentence:
    pieces = _rejoined(text, _cut(text), nearest)
    phrases: list[str] = []

    def leaf(piece: _Piece) -> Rule | int:
        words = text[piece.start : piece.end]
        if _QUIET.fullmatch(words):
            return Rule("quiet")
        if piece.negated and _ANY_SOUND.fullmatch(words):
            return Rule("not", (Rule("quiet"),))
        phrases.append(words)
        return len(phrases) - 1

    rule = _group(_in_spoken_order(pieces), leaf, BETWEEN_STEPS) if pieces else 0
    return Sentence(tuple(phrases), rule) if isinstance(rule, Rule) else Sentence((text,), None)


def _cut(text: str) -> list[_Piece]:
    """Where joiners meet, as in ", and then", the most specific one counts."""
    found = [(match.lastgroup or "", *match.span()) for match in JOINER.finditer(text)]
    pieces, waiting = [], []
    for (joiner, _, start), (_, end, _) in pairwise([("", 0, 0), *found, ("", len(text), 0)]):
        waiting.append(joiner)
        if words := re.search(r"\w(?:.*\w)?", text[start:end], re.DOTALL):
            strongest = min(waiting, key=[*STEP_JOINERS, *JOINERS, "comma", ""].index)
            span = start + words.start(), start + words.end()
            pieces.append(_Piece(strongest, *span, negated="without" in waiting))
            waiting = []
    return pieces


def _rejoined(text: str, pieces: list[_Piece], nearest: NearestSound) -> list[_Piece]:
    """Two pieces may be one phrase: "rain over a roof", "a baby cries and wails"."""

    def sound(start: int, end: int) -> tuple[str, float]:
        return ("", 1.0) if _QUIET.fullmatch(text[start:end]) else nearest(text[start:end])

    def one_phrase(first: _Piece, second: _Piece) -> bool:
        names, cosines = zip(*(sound(p.start, p.end) for p in (first, second)), strict=True)
        if first.negated or second.negated or "" in names:
            return False
        weaker = min(cosines)
        clearer = (
            weaker < CLEAR_COSINE and sound(first.start, second.end)[1] > weaker + JOINING_GAIN
        )
        return bool(clearer or (names[0] == names[1] and second.joiner in ("and", "or", "comma")))

    kept = pieces[:1]
    for piece in pieces[1:]:
        if one_phrase(kept[-1], piece):
            kept[-1].end = piece.end
        else:
            kept.append(piece)
    return kept


def _in_spoken_order(pieces: list[_Piece]) -> list[_Piece]:
    """Turns "after A, B" into "B after A", and gives each comma the meaning of its list."""
    if len(pieces) > 1 and pieces[0].joiner in ("after", "before", "while"):
        main = next((n for n, piece in enumerate(pieces) if piece.joiner == "comma"), 1)
        pieces = [*pieces[main:], *pieces[:main]]
        pieces[0].joiner = ""
    following = "and"
    for piece in reversed(pieces):
        piece.joiner = {"comma": following, "before": "then"}.get(piece.joiner, piece.joiner)
        following = "or" if piece.joiner == "or" else "and"
    return pieces


def _step(pieces: list[_Piece], leaf: Callable[[_Piece], Rule | int]) -> Rule | int:
    """What follows "without" is ruled out, up to the next "while"."""
    wanted: list[_Piece] = []
    ruled_out: list[_Piece] = []
    negating = False
    for piece in pieces:
        negating = piece.negated or (negating and piece.joiner in ("and", "or"))
        (ruled_out if negating else wanted).append(piece)
    parts = [_group(wanted, leaf, WITHIN_A_STEP)] if wanted else []
    if ruled_out:
        parts.append(Rule("not", (_joined("or", [leaf(piece) for piece in ruled_out]),)))
    return _joined("while", parts)


def _group(
    pieces: list[_Piece], leaf: Callable[[_Piece], Rule | int], joiners: tuple[str, ...]
) -> Rule | int:
    if not joiners:
        return leaf(pieces[0])
    joiner, tighter = joiners[0], joiners[1:]
    cuts = [n for n, piece in enumerate(pieces) if n and piece.joiner == joiner]
    runs = (pieces[a:b] for a, b in pairwise([0, *cuts, len(pieces)]))
    parts = [_step(run, leaf) if joiner == "after" else _group(run, leaf, tighter) for run in runs]
    return _joined("then", parts[::-1]) if joiner == "after" else _joined(cast(Kind, joiner), parts)


def _joined(kind: Kind, parts: list[Rule | int]) -> Rule | int:
    return parts[0] if len(parts) == 1 else Rule(kind, tuple(parts))
