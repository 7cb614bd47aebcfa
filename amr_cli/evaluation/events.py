"""Precision and recall by event, with events matched as sed_eval matches them."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from amr_cli.search.moment import Moment
from amr_cli.support.timeline import Span

COLLAR_SECONDS, SHARE_OF_LENGTH = 0.2, 0.5
"""A hit starts within the collar of an event. It ends within that, or within half its length."""
AIMED_PRECISION = 0.9
Z = 1.96

Events = Mapping[tuple[str, str], Sequence[Span]]
"""The labelled spans, by file and query."""


def match_counts(hits: Sequence[Moment], events: Events, collar: float) -> list[int]:
    """How many events are matched by the first hit, the first two, and so on.

    Each count is that of a maximum matching, which is grown by augmenting paths.
    """
    in_order = {key: sorted(spans) for key, spans in events.items()}
    taken: dict[tuple[str, str], dict[int, Moment]] = defaultdict(dict)

    def place(hit: Moment, tried: set[int]) -> bool:
        spans, owners = in_order.get(key := (hit.file, hit.query), []), taken[key]
        first = bisect_left(spans, (hit.start - collar - 1e-9, 0))
        for number in range(first, bisect_right(spans, (hit.start + collar + 1e-9, math.inf))):
            start, end = spans[number]
            fits = abs(hit.end - end) <= max(collar, SHARE_OF_LENGTH * (end - start)) + 1e-9
            if fits and number not in tried:
                tried.add(number)
                if number not in owners or place(owners[number], tried):
                    owners[number] = hit
                    return True
        return False

    counts = [0]
    for hit in hits:
        counts.append(counts[-1] + place(hit, set()))
    return counts[1:]


def event_report(
    hits: Sequence[Moment], guesses: Sequence[Moment], events: Events, collar: float
) -> dict[str, Any]:
    """`hits` are those at the present threshold, and `guesses` those at a very low one."""
    labelled, right = (
        sum(map(len, events.values())),
        max(match_counts(hits, events, collar), default=0),
    )
    # F1 is a function of the share of matches among matches, misses and false hits.
    either = labelled + len(hits) - right
    report: dict[str, Any] = {"events": labelled, "hits": len(hits), "right": right}
    for name, shares in (
        ("precision", _with_interval(right, len(hits))),
        ("recall", _with_interval(right, labelled)),
        ("f1", [2 * share / (1 + share) for share in _with_interval(right, either)]),
    ):
        rounded = [round(share, 3) for share in shares]
        report |= {name: next(iter(rounded), None), f"{name}_interval": rounded[1:] or None}

    guesses = sorted(guesses, key=lambda moment: -moment.confidence)
    counts = match_counts(guesses, events, collar)
    ends = (
        n
        for n in range(len(guesses))
        if n + 1 == len(guesses) or guesses[n + 1].confidence < guesses[n].confidence
    )
    precise = [n for n in ends if counts[n] >= AIMED_PRECISION * (n + 1)]
    best = max(precise, key=counts.__getitem__, default=None)
    return report | {
        "precise_threshold": None if best is None else guesses[best].confidence,
        "precise_recall": None if best is None else round(counts[best] / labelled, 3),
    }


def _with_interval(count: int, total: int) -> list[float]:
    """A share, and the ends of its 95% Wilson interval. Empty if there is no total."""
    if not total:
        return []
    share, spread = count / total, Z * Z / total
    centre = (share + spread / 2) / (1 + spread)
    half = math.sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
    return [share, max(centre - half, 0), min(centre + half, 1)]
