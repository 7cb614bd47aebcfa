"""Finding a phrase in a transcript."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import chain

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from amr_cli.encoders.transcript import Match, Transcript
from amr_cli.speech.sentences import whole_words
from amr_cli.speech.spelling import UNSPACED, folded, spellings, tokens
from amr_cli.support.arrays import Floats

LONGEST_PAUSE_SECONDS = 3
UNSURE = 0.5
"""A word with a lower probability may be misspelt, as a name may."""
EXACT, NEAR = (0.7, 0.99), (0.45, 0.65)
"""The confidence of a match whose words have a probability of 0, and of 1."""
LETTERS_FOR_EDITS = 5, 8
"""A word with this many letters may be one edit out, and with this many, two."""
SHORTEST_NAME = 3
TRIGRAM = 3

_spellings, _folded = lru_cache(maxsize=1024)(spellings), lru_cache(maxsize=2**16)(folded)


def find_phrase(transcript: Transcript, phrase: str) -> list[Match]:
    """In the order of the transcript. They may overlap."""
    said = _tokenised(transcript)
    exact = {span for spelling in _spellings(phrase) for span in said.exact(spelling)}
    near = {span for spelling in _spellings(phrase) for span in said.near(spelling)} - exact
    matches = []
    for first, last in sorted(exact | near):
        starts, ends, chances = said.values(first, last).T.tolist()
        pauses = (start - end for end, start in zip(ends, starts[1:], strict=False))
        # Time goes back where one voice's words end and the next one's begin.
        if max(pauses, default=0) <= LONGEST_PAUSE_SECONDS and starts == sorted(starts):
            least, most = EXACT if (first, last) in exact else NEAR
            confidence = least + (most - least) * sum(chances) / len(chances)
            matches.append(Match(round(starts[0], 2), round(ends[-1], 2), confidence))
    return matches


def searchable(transcript: Transcript) -> str:
    """The text in which `clues` are looked for."""
    return folded(_tokenised(transcript).letters)


def clues(phrase: str) -> list[str] | None:
    """A transcript with the phrase has one of these in it. None if the phrase is too short to tell.

    With one more piece than there may be edits, one piece is intact.
    """
    # How numbers and Chinese are reduced to letters depends on the amr that made an index.
    if re.search(rf"[\d{UNSPACED}]", "".join(chain(*_spellings(phrase)))):
        return None
    pieces = []
    for spelling in _spellings(phrase):
        letters = folded("".join(spelling))
        count = 1 + min(sum(map(_edits_allowed, spelling)), len(LETTERS_FOR_EDITS))
        # A letter is left out between pieces, so that swapping two letters spoils only one.
        step = (len(letters) + 1) // count
        pieces += [letters[n * step : (n + 1) * step - 1] for n in range(count)]
    return pieces if min(map(len, pieces)) >= TRIGRAM else None


def _edits_allowed(token: str) -> int:
    # Days have capitals and are much alike, but they are not misspelt names.
    if not token.isalpha() or token.endswith("day"):
        return 0
    return sum(len(token) >= least for least in LETTERS_FOR_EDITS)


class _Tokenised:
    """Its spans are the numbers of a first and a last token."""

    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript = whole_words(transcript)
        by_word = list(map(tokens, transcript.words))
        self._tokens = list(chain.from_iterable(by_word))
        self.rows = np.repeat(np.arange(len(by_word)), np.fromiter(map(len, by_word), int))
        """The word that each token is from."""
        self.letters = "".join(self._tokens)

    def values(self, first: int, last: int) -> Floats:
        """(words, 3): those of the words that these tokens are from."""
        return self._transcript.values[self.rows[first] : self.rows[last] + 1]

    def exact(self, phrase: Sequence[str]) -> Iterator[tuple[int, int]]:
        """Spaces may differ, as in "ice cream" and "icecream", but only whole tokens match."""
        letters = "".join(phrase)
        places = np.array(
            [m.start() for m in re.finditer(f"(?={re.escape(letters)})", self.letters)]
        )
        if places.size:
            edges = np.cumsum([0, *map(len, self._tokens)])
            spans = np.column_stack([places, places + len(letters)])
            numbers = np.searchsorted(edges, spans)
            for first, end in numbers[(edges[numbers] == spans).all(1)].tolist():
                # "two, three" is not "23".
                if not (
                    len(phrase) < end - first and letters.isdigit() and self._apart(first, end)
                ):
                    yield first, end - 1

    def near(self, phrase: Sequence[str]) -> Iterator[tuple[int, int]]:
        """Some words are spelt a little otherwise, and each of those is a name or is unsure."""
        edits = list(map(self._near_tokens, phrase))
        if not all(edits) or all(own.keys() == {t} for t, own in zip(phrase, edits, strict=True)):
            return
        for first in range(len(self._tokens) - len(phrase) + 1):
            if self._tokens[first] in edits[0]:
                heard = self._tokens[first : first + len(phrase)]
                total = sum(own.get(token, np.inf) for token, own in zip(heard, edits, strict=True))
                differing = (first + n for n, token in enumerate(heard) if token != phrase[n])
                if total <= len(LETTERS_FOR_EDITS) and all(map(self._may_be_misspelt, differing)):
                    yield first, first + len(phrase) - 1

    def _near_tokens(self, token: str) -> dict[str, int]:
        """Those in the transcript, with how many edits away each is."""
        if len(token) < SHORTEST_NAME or not token.isalpha():
            return {token: 0} if token in self._vocabulary else {}
        found = process.extract(
            folded(token),
            self._vocabulary,
            scorer=OSA.distance,
            score_cutoff=_edits_allowed(token),
            limit=None,
        )
        return {
            other: int(edits)
            for spelt, edits, other in found
            if len(other) >= SHORTEST_NAME and spelt[:1] == folded(token)[:1]
        }

    def _may_be_misspelt(self, token: int) -> bool:
        row = self.rows[token]
        word, chance = self._transcript.words[row], self._transcript.values[row, 2]
        return bool(word != word.lower() or chance < UNSURE)

    def _apart(self, first: int, end: int) -> bool:
        """Whether there is a space among these tokens."""
        return " " in self._transcript.text(slice(self.rows[first], self.rows[end - 1] + 1))

    @cached_property
    def _vocabulary(self) -> dict[str, str]:
        return {token: _folded(token) for token in set(self._tokens)}


_tokenised = lru_cache(maxsize=1)(_Tokenised)  # One recording is asked many queries in a row.
