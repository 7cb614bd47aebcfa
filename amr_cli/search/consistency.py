"""Holding a sentence's spans to what a search for each of its phrases finds."""

from collections.abc import Callable, Sequence
from itertools import combinations

from amr_cli.query.rules import Rule
from amr_cli.support.timeline import Span

SLACK_SECONDS = 1.0
"""Edges are uncertain by about this much."""

FoundAlone = Callable[[int], Sequence[Span]]
"""The confident moments of a phrase, by its row."""


def contradicts(span: Span, rule: Rule | int, found: FoundAlone) -> bool:
    """Whether the span has two of the phrases in the wrong order, or apart where they must meet.

    A phrase that is not found at all may only be masked, so it contradicts nothing.
    """
    if isinstance(rule, int) or rule.kind not in ("then", "while", "and"):
        return False
    if any(contradicts(span, part, found) for part in rule.parts):
        return True
    if rule.kind == "and":
        return False
    start, end = span[0] - SLACK_SECONDS, span[1] + SLACK_SECONDS
    parts = (Rule("or", (part,)).wanted() for part in rule.parts)
    heard = [
        [s for row in rows for s in found(row) if s[0] < end and start < s[1]] for rows in parts
    ]
    agree = _in_order if rule.kind == "then" else _meet
    return not all(agree(first, second) for first, second in combinations(filter(None, heard), 2))


def _in_order(first: Sequence[Span], second: Sequence[Span]) -> bool:
    return min(start for start, _ in first) + SLACK_SECONDS < max(end for _, end in second)


def _meet(first: Sequence[Span], second: Sequence[Span]) -> bool:
    return any(a < d and c < b for a, b in first for c, d in second)
