"""Cutting a sentence at its joining words, into a tree whose sounds are named by their phrases."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from amr_cli.query.classifier import PhraseKind
from amr_cli.query.tree import Kind, Node, Silence, Sound, joined

# "Won't stop" and "not far away" rule nothing out.
_RULES_OUT = r"(?! (?:stop|quit|ceas|(?:too |very |so |that )?(?:far|long)\b))"
_AUXILIARY = r"is|are|was|were|does|do|did|has|have|will|wo|can|ca|could"
_DOES_NOT = rf"(?:(?:{_AUXILIARY})(?:n['\u2019]?t| ?not| never| no longer)|never){_RULES_OUT}"
_NOBODY = r"(?:nobody|no[ -]one)(?: is)?"
_NO = rf"{_NOBODY}|no(?! longer)|not"
_AT_ONCE = r"at the same (?:time|moment)|simultaneously"
# Where several meet, as in ", and then", the first one in this table counts.
JOINERS = {
    "then": r"then|followed by|after (?:which|that)|afterwards?|until|till|"
    r"(?:(?:a few|an?) \w+ |seconds |moments )?later",
    "before": r"before|prior to",
    "after": r"after|preceded by|following|^once",
    "that_does_not": rf"(?:that|which|who) (?:{_DOES_NOT}|{_NOBODY})|that['\u2019]s not",
    "does_not": _DOES_NOT,
    "without": rf"(?:(?:but |and |with |while |there (?:is|are) )*(?:{_NO})|without|except)"
    rf"{_RULES_OUT}|(?:but|and|yet) {_DOES_NOT}",
    "while": r"(?<!\ba )while|whilst|when(?:ever)?|meanwhile|over|"
    r"with(?! an? (?:[\w,]+ ){1,3}(?:voice|accent))|"
    rf"{_AT_ONCE}|(?:just )?as(?! well)|during|"
    r"amid(?:st)?|alongside|accompanied by|(?:along|together) with|"
    r"(?:against|to) (?:an?|the) (?:backdrop|background|sounds?) of",
    "or": r"or",
    "and": r"and|as well as|but|plus|&",
}
NEGATIONS = {"that_does_not", "does_not", "without"}
# Loosest first: "a man talks, then a door slams and a dog barks" is two steps.
WITHIN_A_STEP: tuple[Kind, ...] = "and", "while", "or"
JOINER = re.compile(
    "|".join(rf"(?P<{name}>(?<![\w'-])(?:{words})(?![\w'-]))" for name, words in JOINERS.items())
    + r"|(?P<comma>[,;]|\.(?=\s))",
    re.IGNORECASE,
)
_FILLER = r"(?:(?:a|an|the|it|it's|is|all|there|goes|some|of|very|total|complete|dead|long|short|brief|moments?|parts?|periods?|stretch(?:es)?)\b\W*)*"  # noqa: E501
_QUIET = re.compile(
    rf"{_FILLER}(?:silen(?:ce|t)s?|quiet(?:ness)?|pauses?|nothing)\W*{_FILLER}", re.I
)
_IS_AN_ADJECTIVE = re.compile(r"\b(?:is|are|was|were|s)\W?n[o'\u2019]?t (?!\w+ing\b)", re.I)
_ANY_SOUND = re.compile(r"(?:any )?(?:sounds?|noises?|audio)(?: at all)?", re.IGNORECASE)
_ENDS_AT_ONCE = re.compile(rf"(?:{_AT_ONCE})\W*$", re.IGNORECASE)
_PLURAL = re.compile(r"\w+s")

KindOf = Callable[[str], PhraseKind]


@dataclass(frozen=True)
class _Piece:
    text: str
    joiner: str
    """What comes before it; empty at the start."""
    negated: bool = False
    is_a_verb: bool = False
    """It follows "doesn't" or the like, or "isn't" and ends in -ing."""

    @property
    def begins_a_step(self) -> bool:
        return self.joiner in ("", "then", "before", "after")


def has_joiner(text: str) -> bool:
    return bool(JOINER.search(text))


def parse(text: str, kind: KindOf, names: Iterable[str] = ()) -> Node:
    """A description, such as "far away", is left out. `names` are sounds that are never cut."""
    pieces = _in_spoken_order(list(_cut(text, names)))
    if len(pieces) == 1 and not (pieces[0].negated or _is_silence(pieces[0])):
        return Sound(text)
    if len(pieces) > 1:
        # "A and B at the same time" is "A while B".
        if pieces[-1].joiner == "and" and _ENDS_AT_ONCE.search(text):
            pieces[-1] = replace(pieces[-1], joiner="while")
        pieces = _with_verbs_negated(_with_lists_whole(pieces, kind), kind)
        pieces = list(_without_descriptions(pieces, kind))
    steps = (
        joined("then", [_step(run) for run in _split(chain, "after")][::-1])
        for chain in _split(_with_commas_resolved(pieces), "then")
    )
    return joined("then", steps) or Sound(text)


def _cut(text: str, names: Iterable[str]) -> Iterator[_Piece]:
    masked = text
    for name in (name for name in names if name in text.casefold() and has_joiner(name)):
        masked = re.sub(re.escape(name), "x" * len(name), masked, flags=re.IGNORECASE)
    found = [(match.lastgroup or "", *match.span()) for match in JOINER.finditer(masked)]
    waiting: list[str] = []
    for (joiner, before, start), (_, end, _) in pairwise([("", 0, 0), *found, ("", len(text), 0)]):
        waiting.append(joiner)
        if words := re.search(r"\w(?:.*\w)?", text[start:end], re.DOTALL):
            strongest = min(waiting, key=[*JOINERS, "comma", ""].index)
            is_first_no = strongest == "without" and "" in waiting
            negated = bool(NEGATIONS & {*waiting})
            follows_a_verb = bool(re.search(_DOES_NOT, text[before:start], re.IGNORECASE))
            is_a_verb = follows_a_verb and not _IS_AN_ADJECTIVE.search(text[before:end])
            yield _Piece(words[0], "" if is_first_no else strongest, negated, is_a_verb)
            waiting = []


def _in_spoken_order(pieces: list[_Piece]) -> list[_Piece]:
    """Turns "after A, B" into "B after A"."""
    if len(pieces) < 2 or pieces[0].joiner not in ("after", "before", "while"):
        return pieces
    main = next((n for n, piece in enumerate(pieces) if piece.joiner == "comma"), 1)
    return [replace(pieces[main], joiner=""), *pieces[main + 1 :], *pieces[:main]]


def _with_lists_whole(pieces: list[_Piece], kind: KindOf) -> list[_Piece]:
    """No sound begins at the "and" of "a warm and mellow tone", or of "about cars and boats"."""
    kept = pieces[:1]
    for piece in pieces[1:]:
        before, both = kept[-1].text, f"{kept[-1].text} and {piece.text}"
        if piece.joiner in ("and", "comma") and (
            kind(before) == kind(both) == "description"
            or (kind(before) in ("speaker", "topic") and _PLURAL.fullmatch(piece.text))
        ):
            kept[-1] = replace(kept[-1], text=both)
        else:
            kept.append(piece)
    return kept


def _with_verbs_negated(pieces: list[_Piece], kind: KindOf) -> list[_Piece]:
    """ "A dog isn't barking" rules out a dog barking. "A dog that isn't" also asks for the dog."""
    kept = pieces[:1]
    for piece in pieces[1:]:
        subject, action = kept[-1], f"{kept[-1].text} {piece.text}"
        describes = not piece.is_a_verb and kind(piece.text) == "description"
        if "does_not" not in piece.joiner or describes:
            kept.append(piece)
        elif piece.joiner == "does_not":
            kept[-1] = replace(subject, text=action, negated=True)
        else:
            kept.append(replace(piece, text=action))
    return kept


def _without_descriptions(pieces: list[_Piece], kind: KindOf) -> Iterator[_Piece]:
    """If one begins a step, the next piece begins that step instead."""
    left_out = None
    for piece in pieces:
        if not (piece.is_a_verb or _is_silence(piece)) and kind(piece.text) == "description":
            left_out = piece if piece.begins_a_step else left_out
            continue
        inherits = left_out and not piece.begins_a_step
        yield replace(piece, joiner=left_out.joiner) if left_out and inherits else piece
        left_out = None


def _with_commas_resolved(pieces: list[_Piece]) -> list[_Piece]:
    """A comma means "or" in a list that ends with "or", and otherwise "and"."""
    resolved, following = [], "and"
    for piece in reversed(pieces):
        joiner = {"comma": following, "before": "then"}.get(piece.joiner, piece.joiner)
        following = "or" if joiner == "or" else "and"
        resolved.append(replace(piece, joiner=joiner))
    return resolved[::-1]


def _step(pieces: list[_Piece]) -> Node | None:
    """What follows "without" is ruled out, up to the next "while"."""
    wanted: list[_Piece] = []
    ruled_out: list[_Piece] = []
    negating = False
    for piece in pieces:
        negating = piece.negated or (negating and piece.joiner in ("and", "or"))
        (ruled_out if negating and not _says_no_sound(piece) else wanted).append(piece)
    unwanted = joined("not", [joined("or", map(_leaf, ruled_out))])
    return joined("while", [_group(wanted, WITHIN_A_STEP), unwanted])


def _group(pieces: list[_Piece], kinds: tuple[Kind, ...]) -> Node | None:
    if not kinds:
        return joined("while", map(_leaf, pieces))
    return joined(kinds[0], [_group(run, kinds[1:]) for run in _split(pieces, kinds[0])])


def _split(pieces: list[_Piece], joiner: str) -> list[list[_Piece]]:
    cuts = [n for n, piece in enumerate(pieces) if n and piece.joiner == joiner]
    return [pieces[start:end] for start, end in pairwise([0, *cuts, len(pieces)])]


def _leaf(piece: _Piece) -> Node:
    return Silence() if _is_silence(piece) else Sound(piece.text)


def _is_silence(piece: _Piece) -> bool:
    return bool(_QUIET.fullmatch(piece.text)) or _says_no_sound(piece)


def _says_no_sound(piece: _Piece) -> bool:
    return piece.negated and piece.begins_a_step and bool(_ANY_SOUND.fullmatch(piece.text))
