"""Correcting the times that Whisper gives its words."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from amr_cli.encoders.transcript import Transcript
from amr_cli.speech.utterances import Utterance
from amr_cli.support.arrays import Floats

SHORTEST_WORD_SECONDS = 0.02
SHARE_OF_NEXT_WORD, SECONDS_A_LETTER, MOST_SHARE = 0.32, 0.016, 0.7
"""Fitted to the first files of benchmarks/muting.py."""
AHEAD_SECONDS = 0.25
"""How far Whisper's times run ahead of the voice detector's."""
EDGE_SECONDS = 0.45
"""The most by which an utterance's first and last words are drawn out to its edges."""


def placed(words: Sequence[dict[str, Any]], utterances: Sequence[Utterance]) -> list[Transcript]:
    """Gives each word to the utterance that it overlaps most, and fits it to the speech there."""
    offsets = np.cumsum([0, *(u.seconds for u in utterances[:-1])]) - [u.start for u in utterances]
    speech = np.array([u.speech for u in utterances])
    times = np.array([(word["start"], word["end"]) for word in words]).reshape(-1, 2)
    heard = speech + offsets[:, None] - AHEAD_SECONDS
    overlaps = np.minimum(times[:, 1:], heard[:, 1]) - np.maximum(times[:, :1], heard[:, 0])
    owners = np.maximum.accumulate(overlaps.argmax(1))
    transcripts = []
    for number, (start, end) in enumerate(speech):
        rows = np.flatnonzero(owners == number).tolist()
        texts, own = tuple(words[row]["word"] for row in rows), times[rows] - offsets[number]
        own = _later(own.clip(start, end), texts) if rows else own
        own[:1, 0] -= EDGE_SECONDS
        own[-1:, 1] += EDGE_SECONDS
        starts = own[:, 0].clip(start, end - SHORTEST_WORD_SECONDS)
        ends = own[:, 1].clip(starts + SHORTEST_WORD_SECONDS, end)
        values = np.column_stack([starts, ends, [words[row]["probability"] for row in rows]])
        transcripts.append(Transcript(texts, values))
    return transcripts


def _later(times: Floats, texts: Sequence[str]) -> Floats:
    """(words, 2). Whisper turns to each word while the end of the one before is still being said.

    So each boundary is moved into the next word, and further after a long word than a short one.
    """
    letters = np.array([sum(map(str.isalnum, text)) for text in texts])
    following = times[1:, 1] - times[1:, 0]
    shifts = SHARE_OF_NEXT_WORD * following - SECONDS_A_LETTER * np.diff(letters)
    shifts = shifts.clip(0, MOST_SHARE * following)
    return np.asarray(times + np.column_stack([np.append(0, shifts), np.append(shifts, 0)]))
