"""How recordings' times are read, and which times of day and dates are searched."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta, tzinfo
from functools import cached_property
from math import inf
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from amr_cli.audio.name_times import check_pattern
from amr_cli.audio.start_time import FROM_CONTAINER
from amr_cli.search.results import SearchedFile
from amr_cli.support.errors import AmrError, warn_about
from amr_cli.support.timeline import Span, instant, local_time, merge

DAY = timedelta(days=1)
SHORTEST_PART = 0.01
REPEATED_HOUR = (
    "its time is in the hour that repeats when clocks go back, and is taken as the first of the "
    "two; to say otherwise, put the offset in its name, as in 20241027T023000+0100"
)


@dataclass(frozen=True)
class WallClock:
    """Each field is the text of the option of that name; `format` is `--clock-format`."""

    format: str | None = None
    timezone: str | None = None
    between: str | None = None
    since: str | None = None
    until: str | None = None

    def __post_init__(self) -> None:
        if self.format not in (None, FROM_CONTAINER):
            check_pattern(str(self.format))
        since, until = self._limits
        if since and until and instant(since, self._zone) >= instant(until, self._zone):
            raise AmrError("--until must come after --since")
        _ = self._zone, self._hours

    @property
    def filters(self) -> str:
        """In words. Empty if all times are wanted."""
        given = {"between": self.between, "since": self.since, "until": self.until}
        return ", ".join(f"{name} {text}" for name, text in given.items() if text)

    def in_zone(self, stated: datetime) -> datetime:
        if self._zone is None:
            return stated
        return stated.astimezone(self._zone) if stated.tzinfo else stated.replace(tzinfo=self._zone)

    def applied(self, file: SearchedFile) -> SearchedFile:
        """In this clock's zone, and with the `parts` that are wanted. There may be none."""
        began = file.began and self.in_zone(file.began)
        if (
            began
            and file.began
            and not file.began.tzinfo
            and instant(began) < instant(began.replace(fold=1))
        ):
            warn_about(file.name, REPEATED_HOUR)
        is_a_night = self._hours and self._hours[1] < self._hours[0]
        day_begins = self._hours[1] if self._hours and is_a_night else time()
        file = replace(file, began=began, day_begins=day_begins)
        if not self.filters:
            return file
        whole = file.timeline.start, file.timeline.end
        parts = [
            (round(max(start + first - at, start), 3), round(min(start + last - at, end), 3))
            for start, end, at in file.stretches(*whole)
            for first, last in self._windows(at, at + end - start, file)
        ]
        return replace(file, parts=merge(p for p in parts if p[1] - p[0] >= SHORTEST_PART))

    def _windows(self, start: float, end: float, file: SearchedFile) -> Iterator[Span]:
        """The wanted stretches, as instants, around those from `start` to `end`."""
        zone, (since, until) = file.began.tzinfo if file.began else None, self._limits
        if not zone and any(limit and limit.tzinfo for limit in self._limits):
            raise AmrError(f"{file.name}: its time has no zone to compare by; add --timezone")
        first, last = (
            instant(since, zone) if since else -inf,
            instant(until, zone) if until else inf,
        )
        if self._hours is None:
            yield first, last
            return
        opens, closes = self._hours
        day = local_time(start, zone).date() - DAY
        while (opening := instant(datetime.combine(day, opens), zone)) < end:
            closing = instant(datetime.combine(day + DAY * (closes <= opens), closes), zone)
            yield max(opening, first), min(closing, last)
            day += DAY

    @cached_property
    def _zone(self) -> tzinfo | None:
        if self.timezone is None:
            return None
        with suppress(ValueError):
            return datetime.strptime(self.timezone, "%z").tzinfo
        try:
            return ZoneInfo(self.timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError) as error:
            raise AmrError(
                f"--timezone {self.timezone}: no such zone; write Europe/Paris, UTC or +02:00"
            ) from error

    @cached_property
    def _hours(self) -> tuple[time, time] | None:
        if self.between is None:
            return None
        one = r"\s*([01]?\d|2[0-4])(?::([0-5]\d))?(?::([0-5]\d))?\s*"
        if match := re.fullmatch(f"{one}[-\N{EN DASH}]{one}", self.between):
            numbers = [int(group) for group in match.groups("0")]
            opens, closes = (time(numbers[n] % 24, numbers[n + 1], numbers[n + 2]) for n in (0, 3))
            if numbers[:3] != numbers[3:]:
                return opens, closes
        raise AmrError(f"--between {self.between}: give two times of day, as in 22:00-07:00")

    @cached_property
    def _limits(self) -> tuple[datetime | None, datetime | None]:
        return _limit("--since", self.since, timedelta()), _limit("--until", self.until, DAY)


def _limit(option: str, text: str | None, after_midnight: timedelta) -> datetime | None:
    """A date alone includes the whole of its day."""
    if text is None:
        return None
    with suppress(ValueError, OverflowError):
        return datetime.combine(date.fromisoformat(text), time()) + after_midnight
    try:
        return datetime.fromisoformat(text)
    except ValueError as error:
        raise AmrError(f"{option} {text}: write 2024-05-01, or 2024-05-01T22:00") from error
