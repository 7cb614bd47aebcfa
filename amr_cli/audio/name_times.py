"""The time in a recording's name. One that could be read in two ways is not read."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone
from itertools import combinations
from pathlib import Path

from amr_cli.support.errors import AmrError

EARLIEST_TWO_DIGIT_YEAR = 2008

_DATE = r"""(?: (?P<year>(?:19|20)\d\d) [-_.]? (?P<month>[01]\d) [-_.]? (?P<day>[0-3]\d)
    | (?P<year_last> \d\d? [-_.] \d\d? [-_.] 20\d\d | [0-3]\d[0-3]\d20\d\d )
    | (?P<short> \d\d [-_.]? \d\d [-_.]? \d\d ) )"""
# A Song Meter writes $ when GPS sets its clock, and BirdNET-Pi puts its own name in between.
_BETWEEN = r"(?P<between> [-_T$.]? | ,?[-_ ]+(?:at[-_ ])? | -birdnet-(?:RTSP_\d+-)? )"
_TIME = r"""(?P<hour> \d\d | \d(?=[.:h]|[-_]\d\d[-_]\d\d[-_ ]?[ap]\.?m) )
    (?: (?P<mark>[-_.:h]?) (?P<minute>[0-5]\d) (?:(?P=mark)|m) (?P<second>[0-5]\d)
        (?: \.(?P<fraction>\d{3}|\d{6}) )? s?
      | [.:h] (?P<only_minute>[0-5]\d) (?![-_.:]\d) ) (?!\d)
    (?: [-_ ]? (?P<half>[ap]) \.?m\.? (?![a-z\d]) )?"""
IN_NAME = re.compile(rf"(?<!\d) {_DATE} {_BETWEEN} {_TIME}", re.VERBOSE | re.IGNORECASE)
ZONE = re.compile(
    r"""(?: [-_ (]{1,2} (?=[UGZ]) )? (?P<named>UTC|GMT|Z)?
    (?: [_ ]? (?P<sign>[-+]) (?P<hours>1[0-4]|0?\d)
        (?: (?P<mark>[-_.:]?) (?P<minutes>00|30|45) )? )?
    (?![a-z\d])""",
    re.VERBOSE | re.IGNORECASE,
)
FRIGATE = re.compile(r"(?:^|/)(\d{4}-\d\d-\d\d)/(\d\d)/[^/]+/(\d\d)\.(\d\d)\.mp4$")
TOKEN_EDGE = re.compile(r"\b|(?<=\d)(?=\D)|(?<=\D)(?=\d)|(?<=_)|(?=_)")


def time_in_name(path: Path) -> datetime | None:
    """Of two times, the earlier counts: the other is the recording's end, or when it was copied."""
    if frigate := FRIGATE.search(path.absolute().as_posix()):
        with suppress(ValueError):
            return datetime.fromisoformat("{}T{}:{}:{}Z".format(*frigate.groups()))
    times = [readings[0] for readings in _readings(path) if len(readings) == 1]
    return min(times, key=lambda found: found.replace(tzinfo=None), default=None)


def is_ambiguous(path: Path) -> bool:
    return any(len(readings) > 1 for readings in _readings(path))


def time_by_pattern(path: Path, pattern: str) -> datetime | None:
    """The longest piece of the name that fits a strptime pattern, which may take in folders."""
    text = _plain("/".join(path.absolute().parts[-1 - pattern.count("/") :]))
    edges = sorted({0, len(text), *(edge.start() for edge in TOKEN_EDGE.finditer(text))})
    for start, end in sorted(combinations(edges, 2), key=lambda piece: piece[0] - piece[1]):
        with suppress(ValueError):
            if "%s" not in pattern:
                return datetime.strptime(text[start:end], _plain(pattern))
            seconds = re.escape(pattern).replace("%s", r"(\d{9,10})")
            if match := re.fullmatch(seconds, text[start:end]):
                return datetime.fromtimestamp(int(match[1]), UTC)
    return None


def check_pattern(pattern: str) -> None:
    fields = set(re.findall(r"%(.)", pattern))
    has_date = fields & set("Yy") and ("j" in fields or ("d" in fields and fields & set("mbB")))
    is_whole = has_date and ("H" in fields or fields >= set("Ip"))
    with suppress(ValueError, re.error):
        if fields == {"s"} or (
            is_whole and datetime.strptime(f"{datetime.now(UTC):{pattern}}", pattern)
        ):
            return
    raise AmrError(
        f"--clock-format {pattern}: give `metadata`, or a strptime pattern with the year, the day "
        "and the hour, as in %d-%m-%Y_%H.%M.%S"
    )


def _readings(path: Path) -> Iterator[list[datetime]]:
    """For each time in the name, what it could be."""
    stem = _plain(path.stem)
    for match in IN_NAME.finditer(stem):
        with suppress(ValueError):
            of_day = _time(match)
            yield [datetime.combine(day, of_day, _zone(match)) for day in _dates(match)]


def _dates(match: re.Match[str]) -> list[date]:
    if match["year"]:
        return [date(int(match["year"]), int(match["month"]), int(match["day"]))]
    if match["year_last"]:
        first, second, year = map(int, re.findall(r"20\d\d$|\d\d?", match["year_last"]))
        return _valid((year, second, first), (year, first, second))
    first, second, third = map(int, re.findall(r"\d\d", match["short"]))
    year_first = _valid((2000 + first, second, third))
    if not match["between"]:  # Twelve digits are a time only after a SoundTrap's serial number.
        return year_first if re.fullmatch(r"\d+\.", match.string[: match.start()]) else []
    others = _valid((2000 + third, second, first), (2000 + third, first, second))
    others = [day for day in others if day <= date.today()]
    # Recorders put the year first. That is believed unless another order gives a later date.
    likely = [day for day in year_first if EARLIEST_TWO_DIGIT_YEAR <= day.year <= date.today().year]
    if likely and all(day <= likely[0] for day in others):
        return likely
    # Otherwise even a lone reading rests on a guess at the order, so `date.min` stands beside it.
    return sorted({*year_first, *others, date.min}) if year_first or others else []


def _valid(*candidates: tuple[int, int, int]) -> list[date]:
    dates = set()
    for candidate in candidates:
        with suppress(ValueError):
            dates.add(date(*candidate))
    return sorted(dates)


def _time(match: re.Match[str]) -> time:
    hour, minute = int(match["hour"]), int(match["minute"] or match["only_minute"])
    if match["half"] and 1 <= hour <= 12:
        hour = hour % 12 + 12 * (match["half"].lower() == "p")
    microseconds = int((match["fraction"] or "").ljust(6, "0"))
    return time(hour, minute, int(match["second"] or 0), microseconds)


def _zone(match: re.Match[str]) -> timezone | None:
    zone = ZONE.match(match.string, match.end())
    if zone is None or not zone["sign"]:
        return UTC if zone and zone["named"] else None
    if zone["named"] and zone["named"].upper() == "Z":
        return UTC
    # Elsewhere a dash and digits are as likely to be a serial number, or a part's.
    is_iso = match["between"].upper() == "T" and zone["minutes"]
    if not (
        zone["named"] or zone["mark"] == ":" or is_iso or (zone["sign"] == "+" and zone["minutes"])
    ):
        return None
    offset = timedelta(hours=int(zone["hours"]), minutes=int(zone["minutes"] or 0))
    return timezone(-offset if zone["sign"] == "-" else offset)


def _plain(text: str) -> str:
    """Phones put a narrow no-break space before PM."""
    return unicodedata.normalize("NFKC", text)
