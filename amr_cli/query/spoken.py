"""Which parts of a query are spoken words, and not sounds."""

import re
from collections.abc import Callable

from amr_cli.query.grammar import JOINER
from amr_cli.query.meaning import Interpreter
from amr_cli.query.tree import Words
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
_DISCUSSES = r"about|regarding|concerning|discuss(?:es|ed|ing|ions? of)?"
_TOPIC = re.compile(rf"\b(?:{_DISCUSSES})$", re.IGNORECASE)
_LEAD_IN = re.compile(
    rf"^.*?\b(?:{_DISCUSSES}|on|of|(?:cover|explain|describe|debate|mention)s?)\s+", re.IGNORECASE
)
_ANYONE = re.compile(
    rf"\b(?:{_SAYS}|(?:some|any)(?:one|body)|an?|person|people|they|where|when|do|does|is|of)\b",
    re.IGNORECASE,
)


def quoted(words: str) -> str:
    """The query that finds these words."""
    return f'"{without_quotes(words)}"'


def without_quotes(text: str) -> str:
    return re.sub(_QUOTE, "", text).strip()


def about(topic: str) -> str:
    """The query that finds where this is discussed."""
    return f"about {quoted(topic)}"


def quoted_phrases(text: str) -> list[str]:
    """Those that are asked for word for word, and not as topics."""
    pieces = re.split(_QUOTE, text)
    both = zip(pieces[::2], pieces[1:-1:2], strict=False)
    return [w for lead, w in both if re.search(r"[^\W_]", w) and not _TOPIC.search(lead.strip())]


def subject_of(phrase: str) -> str:
    """ "taxes", from "they talk about taxes"."""
    return _LEAD_IN.sub("", phrase, count=1) or phrase


def may_have_words(text: str) -> bool:
    return bool(re.search(_QUOTE, text) or _UNQUOTED.search(text))


def check_quotes(text: str) -> None:
    pieces = re.split(_QUOTE, text)
    if len(pieces) % 2 == 0:
        raise AmrError(f"the query {text} has a quote that is not closed; close it, or remove it")
    if not all(re.search(r"[^\W_]", words) for words in pieces[1::2]):
        raise AmrError('there are no words to find; put some in the quotes, as in "thank you"')


def has_placeholder(phrase: str) -> bool:
    return bool(_PLACEHOLDER.search(phrase))


def words_in(
    phrase: str, said: list[str], topic: Callable[[str], Words]
) -> tuple[Words | None, str]:
    """The words that a phrase of masked text asks for, and what else it says of their speaker."""
    numbers, rest = _PLACEHOLDER.findall(phrase), _PLACEHOLDER.sub("", phrase).strip(" :,")
    if len(numbers) > 1:
        phrases = " ".join(f'"{said[int(number)]}"' for number in numbers)
        raise AmrError(f"{phrases}: say how the phrases are joined, with or, and or then")
    if not numbers:
        return None, ""
    if _TOPIC.search(rest):
        return topic(said[int(numbers[0])]), ""
    return Words(said[int(numbers[0])]), rest if re.search(r"\w", _ANYONE.sub("", rest)) else ""


def mask_words(text: str, interpreter: Interpreter) -> tuple[str, list[str]]:
    """The text with a placeholder for each spoken phrase, so that no word in one is a joiner."""
    check_quotes(text)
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
        end = _end_of_words(masked, position, interpreter)
        words = masked[position:end].strip(" ,;'")
        is_plain = re.search(r"[^\W_]", words) and not has_placeholder(words)
        if is_plain and _is_a_person(subject, interpreter):
            masked = masked[:position] + placeholder(words) + masked[end:]
    return masked, said


def _pieces(text: str) -> list[str]:
    """What lies between the joiners."""
    return [piece.strip() for piece in JOINER.sub("\0", text).split("\0")]


def _is_a_person(subject: str, interpreter: Interpreter) -> bool:
    """A cow that says moo is a sound, but Robin is a name."""
    rest = _ANYONE.sub("", subject).strip()
    is_a_name = rest == subject and subject.istitle()
    if not rest or is_a_name:
        return True
    meaning = interpreter.meaning(subject)
    return "animal" not in interpreter.lineage(meaning.sound or meaning.broader)


def _end_of_words(text: str, start: int, interpreter: Interpreter) -> int:
    """Words without quotes run up to a joiner that is followed by a sound, or by more words."""
    for joiner in JOINER.finditer(text, start + 1):
        following = next(filter(None, _pieces(text[joiner.end() :])), "")
        if following and (
            has_placeholder(following)
            or _UNQUOTED.search(f"{following} more")
            or following.casefold() == "silence"
            or interpreter.kind(following) == "sound"
        ):
            return joiner.start()
    return len(text)
