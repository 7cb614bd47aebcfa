"""A query with spoken words: each part is found alone, and the rule then joins their spans."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import accumulate, pairwise
from typing import NamedTuple

from amr_cli.encoders.recording import Recording
from amr_cli.encoders.transcript import Transcript
from amr_cli.query.query import Query
from amr_cli.query.rules import Rule
from amr_cli.search.moment import Moment
from amr_cli.speech.matching import Match, find_phrase
from amr_cli.support.errors import AmrError
from amr_cli.support.timeline import merge

LONGEST_GAP_SECONDS = 10
"""Between two parts that are joined by "then" or "and"."""
SLACK_SECONDS = 0.5
"""By how much a sound's edge may miss the words that it goes with."""
CONTEXT_WORDS, CONTEXT_SECONDS = 6, 5
MOST_WORDS = 60


def spoken_moments(
    recording: Recording, query: Query, find_sound: Callable[[Query], Sequence[Moment]]
) -> list[Moment]:
    """The most confident first."""
    if (transcript := recording.words) is None:
        raise AmrError(
            f"{recording.name}: was encoded without its words; encode it with speech=True"
        )
    matches = _Parts(recording, transcript, query, find_sound).matches(query.rule or 0)
    matches.sort(key=lambda match: -match.confidence)
    return [
        Moment(
            recording.name,
            query.name,
            rank,
            start,
            end,
            score=round(confidence, 4),
            confidence=round(confidence, 4),
            heard_as=query.heard_as,
            text=words_around(transcript, start, end),
        )
        for rank, (start, end, confidence) in enumerate(matches if query.answerable else (), 1)
    ]


def words_around(transcript: Transcript, start: float, end: float) -> str:
    inside = transcript.rows(start, end)
    near = transcript.rows(start - CONTEXT_SECONDS, end + CONTEXT_SECONDS)
    first = max(near.start, inside.start - CONTEXT_WORDS)
    last = min(near.stop, inside.stop + CONTEXT_WORDS, first + MOST_WORDS)
    return transcript.text(slice(first, last))


class _Parts(NamedTuple):
    recording: Recording
    transcript: Transcript
    query: Query
    find_sound: Callable[[Query], Sequence[Moment]]

    def matches(self, rule: Rule | int) -> list[Match]:
        """In order of their starts."""
        if isinstance(rule, int):
            return self._alone(self.query.parts[rule])
        if rule.kind == "or":
            return sorted(match for part in rule.parts for match in self.matches(part))
        if rule.kind == "not":
            return self._outside(self.matches(rule.parts[0]))
        if rule.kind == "while":
            return self._at_once(rule.parts)
        join = _in_turn if rule.kind == "then" else _in_either_order
        return reduce(
            lambda so_far, part: so_far and join(so_far, self.matches(part)),
            rule.parts[1:],
            self.matches(rule.parts[0]),
        )

    def _alone(self, part: str | Query) -> list[Match]:
        if isinstance(part, Query):
            return sorted(Match(m.start, m.end, m.confidence) for m in self.find_sound(part))
        timeline = self.recording.timeline
        return [
            match._replace(end=min(match.end, timeline.end))
            for match in find_phrase(self.transcript, part)
            if timeline.start <= (match.start + match.end) / 2 < timeline.end
        ]

    def _outside(self, matches: Sequence[Match]) -> list[Match]:
        start, end = self.recording.timeline.start, self.recording.timeline.end
        taken = [(start, start), *merge(match[:2] for match in matches), (end, end)]
        gaps = ((before[1], after[0]) for before, after in pairwise(taken))
        return [Match(first, last, 1.0) for first, last in gaps if last - first > SLACK_SECONDS]

    def _at_once(self, parts: Sequence[Rule | int]) -> list[Match]:
        """The words are kept whole, or else the first part. The others only choose among them."""
        main, *others = sorted(
            parts, key=lambda part: (_is_negated(part), not self._has_words(part))
        )
        matches = self.matches(main)
        for part in others if matches else ():
            if isinstance(part, Rule) and part.kind == "not":
                near = _nearby(self.matches(part.parts[0]), 0)
                matches = [match for match in matches if not any(near(match))]
            else:
                near = _nearby(self.matches(part), SLACK_SECONDS)
                chances = (max((m.confidence for m in near(match)), default=0) for match in matches)
                matches = [
                    match._replace(confidence=min(match.confidence, chance))
                    for match, chance in zip(matches, chances, strict=True)
                    if chance
                ]
        return matches

    def _has_words(self, rule: Rule | int) -> bool:
        return any(isinstance(self.query.parts[row], str) for row in Rule("or", (rule,)).wanted())


def _is_negated(rule: Rule | int) -> bool:
    return isinstance(rule, Rule) and rule.kind == "not"


def _nearby(matches: Sequence[Match], seconds: float) -> Callable[[Match], Iterator[Match]]:
    """Gives those of the sorted `matches` that come within `seconds` of another."""
    reached = list(accumulate((match.end for match in matches), max))

    def near(other: Match) -> Iterator[Match]:
        for number in range(bisect_left(reached, other.start - seconds), len(matches)):
            if matches[number].start >= other.end + seconds:
                break
            if matches[number].end > other.start - seconds:
                yield matches[number]

    return near


def _in_turn(earlier: Sequence[Match], later: Sequence[Match]) -> list[Match]:
    """Each later match with the last earlier one before it, unless another has taken that."""
    near, pairs = _nearby(earlier, LONGEST_GAP_SECONDS), {}
    for second in reversed(later):
        before = [m for m in near(second) if m.start < second.start and m.end < second.end]
        if before:
            pairs[before[-1]] = second
    return sorted(_spanning(first, second) for first, second in pairs.items())


def _in_either_order(firsts: Sequence[Match], seconds: Sequence[Match]) -> list[Match]:
    """Each of the first with the nearest of the second."""
    near = _nearby(seconds, LONGEST_GAP_SECONDS)
    both = ([_spanning(first, other) for other in near(first)] for first in firsts)
    return sorted({min(spans, key=lambda m: m.end - m.start) for spans in both if spans})


def _spanning(one: Match, other: Match) -> Match:
    confidence = min(one.confidence, other.confidence)
    return Match(min(one.start, other.start), max(one.end, other.end), confidence)
