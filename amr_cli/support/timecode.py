"""Frame rates and SMPTE timecodes."""

import re
from fractions import Fraction
from typing import NamedTuple, Self

from amr_cli.support.errors import AmrError

NTSC = Fraction(1000, 1001)
HIGHEST_RATE = 240


class FrameRate(NamedTuple):
    per_second: Fraction
    drop_frame: bool = False
    """Whether its timecode skips some numbers each minute, to keep up with the clock."""

    @classmethod
    def parse(cls, text: str) -> Self:
        """From `25`, `29.97`, `30000/1001` or `29.97df`."""
        match = re.fullmatch(r"(\d+(?:[.,]\d+|/[1-9]\d*)?) ?(df|ndf)?", text.strip().lower())
        if match and 1 <= (rate := Fraction(match[1].replace(",", "."))) <= HIGHEST_RATE:
            parsed = cls(standard_rate(rate), match[2] == "df")
            if parsed.can_drop_frames or not parsed.drop_frame:
                return parsed
        raise AmrError(f"--fps {text}: not a frame rate; write it as in 25, 23.976 or 29.97df")

    def __str__(self) -> str:
        return f"{float(self.per_second):.5g}{'df' * self.drop_frame}"

    @property
    def base(self) -> int:
        """The frames in one second of timecode."""
        return max(round(self.per_second), 1)

    @property
    def can_drop_frames(self) -> bool:
        return self.per_second in (30 * NTSC, 60 * NTSC)

    def frames(self, seconds: float) -> int:
        return round(seconds * self.per_second)

    def timecode(self, frame: int) -> str:
        """`HH:MM:SS:FF`, with a semicolon before the frames if it is drop-frame."""
        minute = 60 * self.base - self._dropped
        tens, rest = divmod(frame, 10 * minute + self._dropped)
        frame += self._dropped * (9 * tens + max(rest - self._dropped, 0) // minute)
        seconds, frames = divmod(frame, self.base)
        time = f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
        return f"{time}{';' if self.drop_frame else ':'}{frames:02}"

    def frame_at(self, timecode: str) -> int:
        hours, minutes, seconds, frames = map(int, re.split(r"\D", timecode))
        minutes += 60 * hours
        dropped = self._dropped * (minutes - minutes // 10)
        return (60 * minutes + seconds) * self.base + frames - dropped

    @property
    def _dropped(self) -> int:
        """How many numbers are skipped at the start of each minute, other than every tenth."""
        return self.base // 15 if self.drop_frame else 0


def standard_rate(rate: Fraction) -> Fraction:
    """29.97 means 30000/1001."""
    whole = max(round(rate), 1)
    nearest = min(Fraction(whole), whole * NTSC, key=lambda standard: abs(standard - rate))
    return nearest if abs(nearest / rate - 1) < 0.002 else rate
