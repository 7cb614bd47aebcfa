"""A transcript as captions that can be read in the time for which they are shown."""

import textwrap
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from amr_cli.encoders.transcript import Caption, Transcript, Word
from amr_cli.speech.sentences import PAUSE_SECONDS, SENTENCE_END, whole_words
from amr_cli.speech.spelling import tokens

LINES, LINE_LENGTH = 2, 42
SHORTEST_SECONDS, LONGEST_SECONDS = 1, 7


def captions(transcript: Transcript) -> list[Caption]:
    """In order of time. They overlap only where two voices do."""
    found = [caption for voice in _voices(whole_words(transcript)) for caption in _of_voice(voice)]
    return sorted(found, key=lambda caption: caption.start)


def sound_caption(sound: str, start: float, end: float) -> Caption:
    end = min(max(end, start + SHORTEST_SECONDS), start + LONGEST_SECONDS)
    return Caption(start, round(end, 3), f"[{sound}]")


def _voices(transcript: Transcript) -> Iterator[list[Word]]:
    """A word that a second microphone heard too is given once."""
    starts, ends, _ = transcript.values.T
    for first, end in pairwise([0, *np.flatnonzero(np.diff(starts) < 0) + 1, len(starts)]):
        earlier = np.flatnonzero(ends[:first] > starts[first:end].min(initial=np.inf))
        words = []
        for row in range(first, end):
            text, at_once = transcript.words[row], ends[earlier] > starts[row]
            others = earlier[at_once & (starts[earlier] < ends[row])]
            if all(tokens(transcript.words[other]) != tokens(text) for other in others):
                words.append(Word(text, *(round(v, 3) for v in transcript.values[row].tolist())))
        yield words


def _of_voice(words: list[Word]) -> Iterator[Caption]:
    groups: list[list[Word]] = []
    for word in words:
        if groups and _has_room(groups[-1], word):
            groups[-1].append(word)
        else:
            groups.append([word])
    shown_until = 0.0
    for group in groups:
        # A short caption is held, and the next one waits for it.
        start = max(group[0].start, shown_until)
        shown_until = min(max(group[-1].end, start + SHORTEST_SECONDS), start + LONGEST_SECONDS)
        bare = tuple(word._replace(word=word.word.strip()) for word in group)
        yield Caption(round(start, 3), round(shown_until, 3), "\n".join(_lines(group)), bare)


def _has_room(group: list[Word], word: Word) -> bool:
    start, last = group[0].start, group[-1]
    is_complete = SENTENCE_END.search(last.word) and word.start - start >= SHORTEST_SECONDS
    in_time = word.end - start <= LONGEST_SECONDS and word.start - last.end <= PAUSE_SECONDS
    return (
        (in_time or word.end == last.end)
        and not is_complete
        and len(_lines([*group, word])) <= LINES
    )


def _lines(words: list[Word]) -> list[str]:
    text = " ".join("".join(word.word for word in words).split())
    return textwrap.wrap(text, LINE_LENGTH, break_on_hyphens=False)
