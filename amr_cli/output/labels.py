"""Placing labels along a timeline so that none overprints another."""

from collections.abc import Iterable, Iterator


def label_rows(centres: Iterable[float], width: float, count: int) -> Iterator[int | None]:
    """For each label in turn, the first of `count` rows that has room for it; None if none has."""
    rows: list[list[float]] = [[] for _ in range(count)]
    for centre in centres:
        free = (n for n, row in enumerate(rows) if all(abs(centre - x) >= width for x in row))
        number = next(free, None)
        if number is not None:
            rows[number].append(centre)
        yield number
