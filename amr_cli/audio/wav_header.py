"""What a WAV header claims about its length, which recorders often get wrong."""

import struct
from enum import Enum
from pathlib import Path

UNKNOWN_SIZE = 0xFFFFFFFF


class LengthFault(Enum):
    CUT_OFF = "the file is shorter than its header says; using the audio that is there"
    NEVER_WRITTEN = "its header was never finished; using all the audio that follows it"
    OVERFLOWED = "it is longer than a WAV header can say; using all the audio that follows it"


def length_fault(path: Path) -> LengthFault | None:
    """How the header of a WAV file disagrees with its size. None for any other kind of file."""
    file_size = path.stat().st_size
    with path.open("rb") as file:
        opening = file.read(12)
        if opening[:4] != b"RIFF" or opening[8:] != b"WAVE":
            return None
        while len(header := file.read(8)) == 8:
            name, claimed = struct.unpack("<4sI", header)
            if name == b"data":
                present = file_size - file.tell()
                file.seek(claimed + claimed % 2, 1)
                return _compare(claimed, present, following=file.read(8))
            file.seek(claimed + claimed % 2, 1)
    return None


def _compare(claimed: int, present: int, following: bytes) -> LengthFault | None:
    if claimed == UNKNOWN_SIZE:
        return None
    if present > UNKNOWN_SIZE:
        return LengthFault.OVERFLOWED
    if claimed > present:
        return LengthFault.CUT_OFF
    # After the samples comes nothing, or a chunk of metadata whose name is in plain letters.
    if len(following) == 8 and not following[:3].isalnum():
        return LengthFault.NEVER_WRITTEN
    return None
