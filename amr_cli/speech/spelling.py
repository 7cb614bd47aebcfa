"""Reducing text to what was said, however it was written."""

import re
import unicodedata
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any

from amr_cli.support.extras import require_extra

_ACCENTS = re.compile("[\u0300-\u036f]")
SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_SCALE = "|".join(SCALES)
_CURRENCY = re.compile(
    rf"([$\u00a3\u20ac])([\d,]*\d)(?:\.(\d\d)\b(?! (?:{_SCALE}))|(\.\d+)?( (?:{_SCALE}))?)"
)
_CURRENCIES = {
    "$": ("dollars", "cents"),
    "\u00a3": ("pounds", "pence"),
    "\u20ac": ("euros", "cents"),
}
_UNIT = "dollar|pound|euro"
_TENS = r"\b(twen|thir|for|fif|six|seven|eigh|nine)t"
_HAN = re.compile("[\u3400-\u9fff]")
_SYMBOLS = str.maketrans({"%": " percent ", "&": " and ", "\u2019": "'"})
_SAME_WORDS = {"ok": "okay", "mr": "mister", "dr": "doctor", "alright": "allright"}
UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
"""Scripts with no spaces between words, in which each character is a token."""
_TOKEN = re.compile(rf"[{UNSPACED}]|\d+(?:\.\d+)*(?:st|nd|rd|th)?|[^\s\d{UNSPACED}.]+")
_LIKE_SOUNDS = str.maketrans("cqyz", "kkis", "h")


@lru_cache(maxsize=2**16)
def tokens(text: str) -> tuple[str, ...]:
    """Without case, accents or punctuation. The s of "Anna's" is a token, so that "Anna" is."""
    text = _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).casefold().translate(_SYMBOLS)
    text = _HAN.sub(lambda found: _simplified(found[0]), _CURRENCY.sub(_as_spoken, text))
    text = re.sub(r"'(?!s\b)|(?<=\d),(?=\d{3})", "", unicodedata.normalize("NFC", text))
    # Not `\w`, which leaves out the vowel signs of Indic scripts.
    spaced = "".join(c if c == "." or unicodedata.category(c)[0] in "LMN" else " " for c in text)
    return tuple(_SAME_WORDS.get(token, token) for token in _TOKEN.findall(spaced))


def _as_spoken(amount: re.Match[str]) -> str:
    symbol, whole, hundredths, decimals, scale = amount.groups("")
    unit, subunit = _CURRENCIES[symbol]
    change = f" {int(hundredths)} {subunit}" if hundredths.strip("0") else ""
    return change if change and whole == "0" else f"{whole}{decimals}{scale} {unit}{change}"


@cache
def _simplified(character: str) -> str:
    """Whisper writes Chinese in either script. One character at a time, as its pieces may be."""
    return str(_converter().convert(character))


@cache
def _converter() -> Any:
    require_extra("speech", "finding Chinese words")
    from opencc import OpenCC

    return OpenCC("t2s")


def folded(letters: str) -> str:
    """Equal for spellings such as Catherine and Katerine. A part folds to a part of the whole."""
    return re.sub(r"(\D)\1+", r"\1", letters.translate(_LIKE_SOUNDS))


def spellings(phrase: str) -> list[tuple[str, ...]]:
    """The tokens of a phrase as it is given, and with its numbers in each way of writing them."""
    require_extra("speech", "finding spoken words")
    given = " ".join(tokens(phrase))
    digits = _in_digits(given)
    scaled = re.sub(r"\b\d+0000\b", _with_a_scale, digits)
    forms = [given, digits, scaled]
    forms += [_in_words(text, kind) for text in (given, digits) for kind in ("cardinal", "year")]
    forms += [_in_words(scaled, "cardinal")]
    forms += [re.sub(r"(?<=hundred) and", "", form) for form in forms]
    forms += [
        re.sub(rf"\b({_UNIT})s (?=.* (cents|pence))", r"\1s and ", form) for form in forms[1:]
    ]
    forms += [re.sub(rf"\b(one|1) ({_UNIT})s", r"\1 \2", form) for form in forms]
    return list(dict.fromkeys(map(tokens, forms)))


def _in_digits(text: str) -> str:
    """As `tokens` gives them for "$2,000,000", "$12.50" and "1990s"."""
    from text_to_num import alpha2digit

    text = re.sub(rf"\ba (?=hundred|{_SCALE})", "one ", text)
    text = alpha2digit(re.sub(rf"{_TENS}ies\b", r"\1ty s", text), "en", 0)
    text = re.sub(
        r"\b(\d+(?:\.\d+)?) (1(?:000)+)\b",
        lambda found: f"{(Decimal(found[1]) * int(found[2])).normalize():f}",
        text,
    )
    return re.sub(rf"(?<=\d) ({_UNIT})s?(?: and(?= \d+ (?:cents|pence)))?\b", r" \1s", text)


def _with_a_scale(number: re.Match[str]) -> str:
    name = max(SCALES, key=lambda name: SCALES[name] * (SCALES[name] <= int(number[0])))
    return f"{(Decimal(number[0]) / SCALES[name]).normalize():f} {name}"


def _in_words(text: str, form: str) -> str:
    """`form` is how a number of four digits is read."""
    from num2words import num2words

    def number(found: re.Match[str]) -> str:
        kind = (
            "ordinal" if found[3] else form if len(found[0]) == 4 and not found[2] else "cardinal"
        )
        return str(num2words(found[1], to=kind))

    text = re.sub(r"(?<![\d.])\b([0-9]{1,13}(\.[0-9]{1,6})?)(st|nd|rd|th)?\b(?!\.)", number, text)
    return re.sub(rf"{_TENS}y s\b", r"\1ties", text)
