"""The wall-clock time of each second of live audio."""

from bisect import bisect_left
from datetime import UTC, datetime

from amr_cli.audio.start_time import start_time
from amr_cli.live.source import Block
from amr_cli.search.wall_clock import WallClock
from amr_cli.support.timeline import instant, shifted


class LiveClock:
    """A file goes by its own start time if it has one, and anything else by when it arrived."""

    def __init__(self, clock: WallClock) -> None:
        self._clock, self._seconds = clock, 0.0
        self._pieces: list[tuple[float, datetime | None]] = []
        """Where each file or pipe starts in the stream, and its start time."""
        self._origins: list[tuple[float, float]] = []
        """Up to each second of the stream: the instant of second 0, had nothing stalled."""

    def add(self, block: Block) -> None:
        if block.opens:
            began = start_time(block.opens, self._clock.format)
            # A file that is rotated keeps its name, but not its time.
            is_new = began and all(began != earlier for _, earlier in self._pieces)
            self._pieces.append((self._seconds, began if is_new else None))
        self._seconds += len(block.samples) / block.rate
        origin = instant(block.arrived) - self._seconds
        # Audio cannot arrive before it is made, so a prompter block shows that these were held up.
        while self._origins and self._origins[-1][1] >= origin:
            self._origins.pop()
        self._origins.append((self._seconds, origin))

    def at(self, seconds: float) -> datetime:
        opening, began = next(piece for piece in reversed(self._pieces) if piece[0] <= seconds)
        if began:
            return shifted(self._clock.in_zone(began), seconds - opening)
        place = min(bisect_left(self._origins, (seconds, 0.0)), len(self._origins) - 1)
        arrived = datetime.fromtimestamp(self._origins[place][1] + seconds, UTC)
        return self._clock.in_zone(arrived.astimezone())
