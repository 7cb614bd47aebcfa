"""Which parts of a query are spoken words, and not sounds."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from amr_cli.query.grammar import CLEAR_COSINE, JOINER, NearestSound, parse
from amr_cli.query.query import Query
from amr_cli.query.rules import Rule
from amr_cli.support.errors import AmrError

_QUOTE = '["\u201c\u201d\u201e\u00ab\u00bb]'
_PLACEHOLDER = re.compile(r"_said(\d+)_")
_SAYS = r"say(?:s|ing)?|said|mention(?:s|ed|ing)?|the (?:word|phrase|name)s?"
_NOT_WORDS = (
    r"(?:something|anything|a few|a word|some words|softly|loudly|quietly)\b|then\b|_said\d"
)
_UNQUOTED = re.compile(
    rf"\b(?:{_SAYS})(?: (?:{_SAYS}))?[\s:,]+(?!{_NOT_WORDS}|{_SAYS})(?=\S)", re.I
)
_ANYONE = re.compile(
    rf"\b(?:{_SAYS}|(?:some|any)(?:one|body)|an?|person|people|they|where|when|do|does|is|of)\b",
    re.IGNORECASE,
)


class Sounds(NamedTuple):
    """What the model knows of sounds. It is asked only about a query that may have one."""

    read: Callable[[str], Query]
    nearest: NearestSound
    is_animal: Callable[[str], bool]


def quoted(words: str) -> str:
    """The query that finds these words."""
    return f'"{re.sub(_QUOTE, "", words).strip()}"'


def may_have_words(text: str) -> bool:
    return bool(re.search(_QUOTE, text) or _UNQUOTED.search(text))


def check_quotes(text: str) -> None:
    pieces = re.split(_QUOTE, text)
    if len(pieces) % 2 == 0:
        raise AmrError(f"the query {text} has a quote that is not closed; close it, or remove it")
    if not all(re.search(r"[^\W_]", words) for words in pieces[1::2]):
        raise AmrError('there are no words to find; put some in the quotes, as in "thank you"')


def read_spoken(text: str, sounds: Sounds) -> Query | None:
    """None if the query is only about sounds."""
    check_quotes(text)
    masked, said = _masked(text, sounds)
    if not said:
        return None

    def nearest(phrase: str) -> tuple[str, float]:
        return ("", 1.0) if _PLACEHOLDER.search(phrase) else sounds.nearest(phrase)

    sentence, notes = parse(masked, nearest), []
    parts: list[str | Query] = []
    for phrase in sentence.phrases:
        numbers = _PLACEHOLDER.findall(phrase)
        if len(numbers) > 1:
            raise AmrError(f"{text}: say how the phrases are joined, with or, and or then")
        rest = _PLACEHOLDER.sub("", phrase).strip(" :,")
        if numbers and re.search(r"\w", _ANYONE.sub("", rest)):
            notes.append(f'left out "{rest}"; amr finds the words whoever says them')
        parts.append(said[int(numbers[0])] if numbers else sounds.read(phrase))

    def with_silence_as_a_part(rule: Rule | int) -> Rule | int:
        if isinstance(rule, int):
            return rule
        if rule.kind == "quiet":
            parts.append(sounds.read("silence"))
            return len(parts) - 1
        return replace(rule, parts=tuple(map(with_silence_as_a_part, rule.parts)))

    whole = with_silence_as_a_part(sentence.rule or 0)
    return _without_unknown_sounds(text, parts, whole, notes)


def _without_unknown_sounds(
    text: str, parts: list[str | Query], rule: Rule | int, notes: list[str]
) -> Query:
    unknown = [part for part in parts if isinstance(part, Query) and not part.answerable]
    kept = [row for row, part in enumerate(parts) if part not in unknown]
    rest = rule.among(kept) if isinstance(rule, Rule) else rule
    query = Query(
        text, rule=rest if isinstance(rest, Rule) else None, parts=tuple(parts[row] for row in kept)
    )
    if unknown and query.rule and not query.rule.wanted():
        return replace(query, answerable=False, notes=unknown[0].notes)
    for part in unknown:
        left_out = f'left out "{part.name}", which this model cannot tell'
        notes.append(f"{left_out}; searching for {query.heard_as}")
    return replace(query, notes=tuple(notes))


def _masked(text: str, sounds: Sounds) -> tuple[str, list[str]]:
    """The text with a placeholder for each spoken phrase, so that no word in one is a joiner."""
    said: list[str] = []

    def placeholder(words: str) -> str:
        said.append(words.strip())
        return f" _said{len(said) - 1}_ "

    pieces = re.split(_QUOTE, text.replace("_said", " said"))
    masked = "".join(placeholder(piece) if n % 2 else piece for n, piece in enumerate(pieces))
    position = 0
    while verb := _UNQUOTED.search(masked, position):
        position = verb.end()
        *_, subject = _pieces(masked[: verb.start()])
        end = _end_of_words(masked, position, sounds.nearest)
        words = masked[position:end].strip(" ,;'")
        is_plain = re.search(r"[^\W_]", words) and not _PLACEHOLDER.search(words)
        if is_plain and _is_a_person(subject, sounds):
            masked = masked[:position] + placeholder(words) + masked[end:]
    return masked, said


def _pieces(text: str) -> list[str]:
    """What lies between the joiners."""
    return [piece.strip() for piece in JOINER.sub("\0", text).split("\0")]


def _is_a_person(subject: str, sounds: Sounds) -> bool:
    """A cow that says moo is a sound, but Robin is a name."""
    rest = _ANYONE.sub("", subject).strip()
    is_a_name = rest == subject and subject.istitle()
    return not rest or is_a_name or not sounds.is_animal(subject)


def _end_of_words(text: str, start: int, nearest: NearestSound) -> int:
    """Words without quotes run up to a joiner that is followed by a sound, or by more words."""
    for joiner in JOINER.finditer(text, start + 1):
        following = next(filter(None, _pieces(text[joiner.end() :])), "")
        if following and (
            _PLACEHOLDER.search(following)
            or _UNQUOTED.search(f"{following} more")
            or following.casefold() == "silence"
            or nearest(following)[1] >= CLEAR_COSINE
        ):
            return joiner.start()
    return len(text)
