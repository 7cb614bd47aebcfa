"""Placing decoded frames at the times that a player shows, using their time stamps.

FFmpeg's `aresample=async=1` is similar, but it holds a whole gap in memory, and throws away all
that follows a clock that starts again.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice

import av

from amr_cli.support.errors import counted
from amr_cli.support.timeline import Breaks, clock

TOLERANCE = 0.15
"""How many seconds off an undamaged file's stamps may be, from codec delay and rounding."""
LONGEST_GAP = 3600
LONGEST_OVERLAP = 1.0
FRAMES_TO_CONFIRM_A_JUMP = 50

Stamped = tuple[float | None, av.AudioFrame]
"""A frame, with the second at which the file says that it starts, if it says."""


class Clock:
    def __init__(self, tolerance: float = TOLERANCE) -> None:
        self._tolerance = tolerance
        self.position = 0.0
        """Seconds of the recording that have gone by."""
        self._gaps = _Tally()
        self._overlaps = _Tally()
        self._jumps = _Tally()

    def place(
        self, frames: Iterable[Stamped], zero: float | None, may_restart: bool, has_picture: bool
    ) -> Iterator[av.AudioFrame]:
        """Frames that follow one another with no gap. `zero` is the stamp of a player's 0:00.

        In a format whose clock `may_restart`, such as MPEG-TS, a player goes straight on.
        """
        upcoming, held = iter(frames), deque[Stamped]()
        longest_overlap = 2 * TOLERANCE if may_restart else LONGEST_OVERLAP
        began = self.position
        while item := held.popleft() if held else next(upcoming, None):
            stamp, frame = item
            lead = 0.0
            if stamp is not None:
                zero = stamp - self.position if zero is None else zero
                lead = stamp - zero - self.position
            if zero is not None and abs(lead) > self._tolerance:
                held.extend(islice(upcoming, FRAMES_TO_CONFIRM_A_JUMP - len(held)))
                if _comes_back(held, zero + self.position + seconds_of(frame), self._tolerance):
                    pass
                elif not -longest_overlap <= lead <= LONGEST_GAP:
                    # After a restart, a player goes by the picture if there is one.
                    if lead > 0 or has_picture or not may_restart:
                        self._jumps.add(self.position, lead)
                    zero += lead
                elif lead > 0:
                    if self.position > began:  # Sound that starts late is not a dropout.
                        self._gaps.add(self.position, lead)
                    yield from self._counted(silence(frame, lead))
                elif -lead >= seconds_of(frame):
                    self._overlaps.add(self.position, seconds_of(frame))
                    continue
            self.position += seconds_of(frame)
            yield frame

    @property
    def breaks(self) -> Breaks:
        """A jump back says nothing of the time that has passed, so only those ahead are listed."""
        dropouts = tuple((at, round(at + seconds, 3)) for at, seconds in self._gaps.faults)
        return Breaks(dropouts, tuple(jump for jump in self._jumps.faults if jump[1] > 0))

    @property
    def warnings(self) -> Iterator[str]:
        if gaps := self._gaps:
            yield f"{gaps.total:.1f} s are missing or damaged {gaps}, and count as silence"
        if (overlaps := self._overlaps).total > LONGEST_OVERLAP:
            yield f"{overlaps.total:.1f} s overlap other sound {overlaps}, and were not heard"
        if jumps := self._jumps:
            size = jumps.faults[0][1]
            way = "ahead" if size > 0 else "back"
            yield (
                f"its clock jumps {way} by {clock(abs(size))} {jumps}; later times "
                "run on without the jump, so a player may show others"
            )

    def _counted(self, frames: Iterable[av.AudioFrame]) -> Iterator[av.AudioFrame]:
        for frame in frames:
            self.position += seconds_of(frame)
            yield frame


class _Tally:
    """Faults of one kind, which get one warning however many they are."""

    def __init__(self) -> None:
        self.faults: list[tuple[float, float]] = []
        """The position and the seconds of each."""
        self.total = 0.0

    def add(self, position: float, seconds: float) -> None:
        self.faults.append((round(position, 3), round(seconds, 3)))
        self.total += seconds

    def __bool__(self) -> bool:
        return bool(self.faults)

    def __str__(self) -> str:
        later = len(self.faults) - 1
        others = f" and in {counted(later, 'later place')}" * bool(later)
        return f"at {clock(self.faults[0][0])}{others}"


def _comes_back(frames: Iterable[Stamped], expected: float, tolerance: float) -> bool:
    """Whether a later stamp is on time, which shows that the jump was only a stray stamp."""
    for stamp, frame in frames:
        if stamp is not None and abs(stamp - expected) <= tolerance:
            return True
        expected += seconds_of(frame)
    return False


def seconds_of(frame: av.AudioFrame) -> float:
    return frame.samples / frame.sample_rate


def silence(like: av.AudioFrame, seconds: float) -> Iterator[av.AudioFrame]:
    """A second at a time, so that a long gap takes no memory."""
    level = b"\x80" if like.format.name.startswith("u8") else b"\0"
    for left in range(round(seconds * like.sample_rate), 0, -like.sample_rate):
        frame = av.AudioFrame(like.format, like.layout, min(left, like.sample_rate))
        frame.sample_rate = like.sample_rate
        for plane in frame.planes:
            plane.update(level * plane.buffer_size)
        yield frame
