"""Taking phrases out of written text, wherever a search would find them in speech."""

import re
from collections.abc import Collection

import numpy as np

from amr_cli.encoders.transcript import Transcript
from amr_cli.speech.matching import find_phrase
from amr_cli.speech.spelling import UNSPACED

_LETTERS = rf"[^\x00-/:-@\[-`{{-\x7f\s{UNSPACED}\udc80-\udcff]+"
_WORD = rf"(?P<word>[{UNSPACED}]|\$?{_LETTERS}(?:(?:'|(?<=\d)[.,](?=\d)){_LETTERS})*%?|&)"
_READINGS = re.compile(_WORD), re.compile(rf"<[^<>]*>|{{[^{{}}]*}}|\\[Nnh]|{_WORD}")
"""As plain text, and as a subtitle whose markup may lie within a phrase."""


def redacted(text: str, phrases: Collection[str]) -> str:
    """Each byte of their words becomes an asterisk, so that offsets into the text still hold."""
    hidden: set[int] = set()
    for reading in _READINGS if phrases else ():
        words = [found for found in reading.finditer(text) if found["word"]]
        # The matcher takes times, so each word lasts from its number to the next.
        values = np.arange(len(words))[:, None] * [1.0, 1.0, 0.0] + [0, 1, 1]
        written = Transcript(tuple(f" {word[0]}" for word in words), values)
        for first, end, _ in (match for own in phrases for match in find_phrase(written, own)):
            hidden.update(n for word in words[int(first) : int(end)] for n in range(*word.span()))
    return "".join("*" * len(c.encode()) if n in hidden else c for n, c in enumerate(text))
