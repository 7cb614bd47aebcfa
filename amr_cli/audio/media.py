"""What an editor needs to know of a file: its picture, its sound tracks and its timecode."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
from av.container import InputContainer
from av.stream import Disposition

from amr_cli.audio.clock import LONGEST_GAP
from amr_cli.audio.decoding import default_track, first_stamp
from amr_cli.audio.opening import open_file
from amr_cli.audio.reading import AudioFile, exact_duration
from amr_cli.support.errors import AmrError, BadAudio
from amr_cli.support.timecode import HIGHEST_RATE, FrameRate, standard_rate

RATE_WITHOUT_PICTURE = FrameRate(Fraction(30))


class Track(NamedTuple):
    sample_rate: int
    channels: int


@dataclass(frozen=True)
class Media:
    path: Path
    seconds: float
    tracks: tuple[Track, ...]
    main_track: int
    """The one that is searched, counted from 1."""
    size: tuple[int, int] | None
    """The picture's width and height in pixels, as it is shown, if it has one."""
    rate: FrameRate
    first_frame: int
    """The timecode at which it starts, as a count of frames."""
    pixel_aspect: Fraction = Fraction(1)

    @property
    def frames(self) -> int:
        return max(math.floor(self.seconds * self.rate.per_second + 0.01), 1)


@contextmanager
def opened(path: Path) -> Iterator[InputContainer]:
    with open_file(path, warn=lambda _: None) as container:
        if container is None:
            raise BadAudio(f"{path}: not an audio file, or its header is damaged")
        yield container


def picture_of(container: InputContainer) -> av.VideoStream | None:
    """A cover is not a picture."""
    streams = (s for s in container.streams.video if Disposition.attached_pic not in s.disposition)
    return next((stream for stream in streams if stream.codec_context), None)


def probe(path: Path, track: int | None = None, fps: FrameRate | None = None) -> Media:
    """`fps` is the frame rate to give a file that has no picture."""
    with AudioFile(path, track=track) as audio:
        seconds = audio.seconds()
    with opened(path) as container:
        sounds, picture = list(container.streams.audio), picture_of(container)
        tracks = tuple(
            Track(s.rate, s.channels) if s.codec_context else Track(0, 0) for s in sounds
        )
        main = track or sounds.index(default_track(container)) + 1
        rate = FrameRate(_frame_rate(picture)) if picture else fps or RATE_WITHOUT_PICTURE
        if fps and fps.per_second != rate.per_second:
            raise AmrError(f"{path}: has {rate} frames a second of its own; leave out --fps")
        rate, timecode = _start(container, fps or rate, audio.sample_rate)
        for other in (n for n, own in enumerate(tracks, 1) if n != main and own.channels):
            with suppress(BadAudio):
                seconds = max(seconds, exact_duration(path, other))
        if not picture:
            return Media(path, seconds, tracks, main, None, rate, timecode)
        # The picture may outlast the sound. A clock that jumps makes any length meaningless.
        if (shown := _picture_seconds(container, picture)) < seconds + LONGEST_GAP:
            seconds = max(seconds, shown)
        size, aspect = (picture.width, picture.height), picture.sample_aspect_ratio or Fraction(1)
        if (frame := first_frame(container)) and frame.rotation % 180:
            size, aspect = size[::-1], 1 / aspect
    return Media(path, seconds, tracks, main, size, rate, timecode, aspect)


def first_frame(container: InputContainer) -> av.VideoFrame | None:
    with suppress(av.FFmpegError):
        return next(container.decode(picture), None) if (picture := picture_of(container)) else None
    return None


def bit_rate(media: Media, index: int) -> int:
    """Of one stream: as it is stated, or else as it is counted."""
    with opened(media.path) as container:
        stream, size = container.streams[index], 0
        if stated := stream.codec_context.bit_rate:
            return stated
        with suppress(av.FFmpegError):
            for packet in container.demux(stream):
                size += packet.size
    return round(8 * size / media.seconds)


def _frame_rate(picture: av.VideoStream) -> Fraction:
    """A phone's or a screen's rate varies, and FFmpeg may then guess the rate of its clock."""
    rates = picture.guessed_rate, picture.average_rate, RATE_WITHOUT_PICTURE.per_second
    return standard_rate(next(rate for rate in rates if rate and rate <= HIGHEST_RATE))


def _picture_seconds(container: InputContainer, picture: av.VideoStream) -> float:
    if picture.duration and picture.time_base:
        end = ((picture.start_time or 0) + picture.duration) * picture.time_base
        return float(end) - (first_stamp(container) or 0)
    return (container.duration or 0) / av.time_base


def _start(container: InputContainer, rate: FrameRate, sample_rate: int) -> tuple[FrameRate, int]:
    """From a timecode, or from the count of samples since midnight that a Broadcast WAV has."""
    holders = [stream.metadata for stream in container.streams] + [container.metadata]
    tags = {name.lower(): value for holder in holders for name, value in holder.items()}
    if match := re.fullmatch(r"\d+:\d\d:\d\d([:;.,])\d+", tags.get("timecode", "")):
        rate = rate._replace(drop_frame=match[1] != ":" and rate.can_drop_frames)
        return rate, rate.frame_at(match[0])
    samples = int(text) if (text := tags.get("time_reference", "")).isdecimal() else 0
    return rate, math.floor(Fraction(samples, sample_rate) * rate.per_second)
