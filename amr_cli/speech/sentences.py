"""Grouping a transcript's pieces into whole words, and those into sentences."""

import re
from itertools import pairwise

import numpy as np

from amr_cli.encoders.transcript import Transcript
from amr_cli.speech.spelling import SCALES, UNSPACED

PAUSE_SECONDS, MOST_WORDS = 1.5, 30
"""Either ends a sentence too, since automatic captions have no full stops."""
SENTENCE_END = re.compile(
    r"(?<!\b[MD]r)(?<!\bMrs)(?<!\bMs)(?<!\bSt)[.!?\u0964\u3002\uff01\uff1f]\W*$"
)
_STANDS_ALONE = re.compile(rf"\s|\W*[{UNSPACED}]")
_AMOUNT = re.compile(r"[$\u00a3\u20ac][\d.,]*\d$")


def whole_words(transcript: Transcript) -> Transcript:
    """Whisper gives "$12" and ".50" as two. "$2 million" is one too, since it is not $2."""
    pieces, values = transcript.words, transcript.values

    def continues(row: int) -> bool:
        if _STANDS_ALONE.match(pieces[row]):
            is_a_scale = pieces[row].strip(" .,!?").lower() in SCALES
            return is_a_scale and bool(_AMOUNT.search("".join(pieces[max(row - 2, 0) : row])))
        return bool(0 <= values[row, 0] - values[row - 1, 0] < PAUSE_SECONDS)

    edges = np.array([row for row in range(len(pieces)) if not (row and continues(row))], int)
    if len(edges) == len(pieces):
        return transcript
    words = tuple("".join(pieces[a:b]) for a, b in pairwise([*edges.tolist(), len(pieces)]))
    ends, chances = (
        np.maximum.reduceat(values[:, 1], edges),
        np.minimum.reduceat(values[:, 2], edges),
    )
    return Transcript(words, np.column_stack([values[edges, 0], ends, chances]))


def sentences(transcript: Transcript) -> list[slice]:
    starts, ends = transcript.values[:, 0].tolist(), transcript.values[:, 1].tolist()
    found, first = [], 0
    for row, word in enumerate(transcript.words):
        following = starts[row + 1] if row + 1 < len(starts) else np.inf
        is_apart = following - ends[row] > PAUSE_SECONDS or following < starts[row]
        if is_apart or row + 1 - first >= MOST_WORDS or SENTENCE_END.search(word):
            found.append(slice(first, row + 1))
            first = row + 1
    return found
