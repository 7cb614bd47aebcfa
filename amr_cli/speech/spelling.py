"""Reducing text to what was said, however it was written."""

import re
import unicodedata
from functools import lru_cache

from amr_cli.support.extras import require_extra

_ACCENTS = re.compile("[\u0300-\u036f]")
_CURRENCY = re.compile(r"([$\u00a3\u20ac])([\d.,]*\d)")
_CURRENCIES = {"$": "dollars", "\u00a3": "pounds", "\u20ac": "euros"}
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
    text = _CURRENCY.sub(lambda found: f"{found[2]} {_CURRENCIES[found[1]]}", text)
    text = re.sub(r"'(?!s\b)|(?<=\d),(?=\d{3})", "", unicodedata.normalize("NFC", text))
    # Not `\w`, which leaves out the vowel signs of Indic scripts.
    spaced = "".join(c if c == "." or unicodedata.category(c)[0] in "LMN" else " " for c in text)
    return tuple(_SAME_WORDS.get(token, token) for token in _TOKEN.findall(spaced))


def folded(letters: str) -> str:
    """Equal for spellings such as Catherine and Katerine. A part folds to a part of the whole."""
    return re.sub(r"(\D)\1+", r"\1", letters.translate(_LIKE_SOUNDS))


def spellings(phrase: str) -> list[tuple[str, ...]]:
    """The tokens of a phrase as it is given, with its numbers in digits, and with them in words."""
    require_extra("speech", "finding spoken words")
    from num2words import num2words
    from text_to_num import alpha2digit

    def in_words(text: str, form: str) -> str:
        def number(found: re.Match[str]) -> str:
            kind = "ordinal" if found[2] else form if len(found[1]) == 4 else "cardinal"
            return str(num2words(found[1], to=kind))

        return re.sub(r"(?<![\d.])\b([0-9]{1,12})(st|nd|rd|th)?\b(?!\.)", number, text)

    given = " ".join(tokens(phrase))
    whole_numbers = re.sub(r"\ba (?=hundred|thousand|million)", "one ", given)
    digits = alpha2digit(whole_numbers, "en", 0)
    forms = given, digits, in_words(given, "cardinal"), in_words(given, "year")
    return list(dict.fromkeys(map(tokens, forms)))
