"""Telling amr's own clips from recordings, so that their audio is not counted twice."""

import os
import re
import struct
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from amr_cli.audio.wav_header import metadata_chunks

CLIP_NAME = re.compile(r"\d{3,}_[-\w]+_[-\w]+_\d+\.\d-\d+\.\d\.\w+")
CLIP_TAG = b"amr|Clip: true"


def is_clip(path: Path) -> bool:
    """By its name, which survives a conversion, or its tag, which survives a rename."""
    if has_clip_name(path.name):
        return True
    with suppress(OSError):
        return path.suffix.lower() == ".wav" and CLIP_TAG in metadata_chunks(path).get(b"guan", b"")
    return False


def has_clip_name(path: str) -> bool:
    return bool(CLIP_NAME.fullmatch(path, path.rfind(os.sep) + 1))


def tagged(wav: bytes, began: datetime | None) -> bytes:
    """A WAV with a GUANO chunk that says that it is a clip, and when it starts."""
    lines = [b"GUANO|Version: 1.0", CLIP_TAG]
    if began:
        lines.append(f"Timestamp: {began.isoformat(timespec='milliseconds')}".encode())
    text = b"\n".join(lines)
    text += b"\n" * (len(text) % 2)
    body = wav[8:] + struct.pack("<4sI", b"guan", len(text)) + text
    return struct.pack("<4sI", b"RIFF", len(body)) + body
