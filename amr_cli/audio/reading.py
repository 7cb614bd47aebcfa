"""Decoding any audio or video file as a stream of float samples."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, groupby
from pathlib import Path
from typing import BinaryIO, Self

import av
import numpy as np

from amr_cli.audio.wav_header import WithUnknownLength, length_fault
from amr_cli.support.arrays import Floats
from amr_cli.support.errors import BadAudio

STDIN = Path("-")
MAX_HOURS = 72
LOUDEST_SAMPLE = 2.0**31  # Past this, a window's energy would overflow float32.


class AudioFile:
    """The first sound track of a file, or of standard input. It can be read through once."""

    def __init__(self, path: Path, name: str | None = None) -> None:
        self.path = path
        self.name = "standard input" if (name or str(path)) == "-" else name or str(path)
        self.warnings: list[str] = []
        self._resources = ExitStack()
        self._container = self._open()
        if not self._container.streams.audio:
            self._resources.close()
            raise BadAudio(f"{self.name}: has no sound track")
        self._stream = self._container.streams.audio[0]
        if self._stream.codec_context is None or not self._stream.rate:
            self._resources.close()
            raise BadAudio(f"{self.name}: its sound track is damaged or of an unknown kind")
        self.sample_rate: int = self._stream.rate
        self.channels: int = self._stream.channels

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    @property
    def claimed_duration(self) -> float | None:
        """Seconds according to the header. Only decoding gives the true length."""
        if self.path == STDIN or not self._container.duration:
            return None
        return self._container.duration / av.time_base

    def mono(self, rate: int, channel: int | None = None, start: float = 0.0) -> Iterator[Floats]:
        """Blocks of shape (samples,): the mean of all channels, or one of them, counted from 1."""
        if channel is not None and not 1 <= channel <= self.channels:
            raise BadAudio(f"{self.name}: has no channel {channel}, only 1 to {self.channels}")
        for block in self.blocks(rate, start):
            if channel is None:
                # A product, because NumPy is slow at reducing along a short axis.
                yield block @ np.full(block.shape[1], 1 / block.shape[1], dtype=np.float32)
            else:
                yield block[:, min(channel, block.shape[1]) - 1]

    def blocks(self, rate: int, start: float = 0.0) -> Iterator[Floats]:
        """Finite float32 blocks of shape (samples, channels), from `start` seconds on."""
        landed, frames = self._frames_from(start)
        unwanted = round((start - landed) * rate)
        for block in _resample(frames, rate):
            if unwanted < len(block):
                yield self._finite(block[max(unwanted, 0) :])
            unwanted -= len(block)

    def _open(self) -> "av.container.InputContainer":
        # With a whitelist, neither a file's name nor a playlist inside it can reach the network.
        source: str | BinaryIO
        source, options = "pipe:0", {"protocol_whitelist": "pipe"}
        if self.path != STDIN:
            source, options = f"file:{self.path}", {"protocol_whitelist": "file"}
            if not self.path.exists():
                raise BadAudio(f"{self.name}: no such file")
        try:
            if self.path != STDIN and self.path.is_file():
                if not self.path.stat().st_size:
                    raise BadAudio(f"{self.name}: the file is empty")
                if fault := length_fault(self.path):
                    self._warn(fault.message)
                    source = self._resources.enter_context(WithUnknownLength(self.path, fault))
            container = av.open(source, "r", container_options=options, metadata_errors="replace")
            return self._resources.enter_context(container)
        except (PermissionError, IsADirectoryError) as error:
            raise BadAudio(f"{self.name}: {error.strerror}") from error
        except av.FFmpegError as error:
            raise BadAudio(f"{self.name}: not an audio file, or its header is damaged") from error

    def _frames_from(self, start: float) -> tuple[float, Iterator[av.AudioFrame]]:
        """Frames from at or before `start`, and the time of the first."""
        # Compressed formats may seek by guessing from their bit rate, so they are read through.
        exact = self._stream.codec_context.name.startswith(("pcm_", "flac"))
        if not (start > 1 and exact and start < (self.claimed_duration or 0)):
            return 0.0, self._decode()
        origin = float((self._stream.start_time or 0) * (self._stream.time_base or 0))
        self._container.seek(int(origin + start - 1) * av.time_base)
        frames = self._decode()
        first = next(frames, None)
        if first is None:
            return start, frames
        return (first.time or 0) - origin, chain([first], frames)

    def _decode(self) -> Iterator[av.AudioFrame]:
        seconds = 0.0
        last: av.AudioFrame | None = None
        try:
            for packet in self._container.demux(self._stream):
                try:
                    frames = packet.decode()
                except av.InvalidDataError:
                    self._warn("parts are damaged, and count as silence")
                    # Dropping the packet would shift every later time.
                    lost = float((packet.duration or 0) * packet.time_base)
                    frames = [_silence_like(last, lost)] if last and lost > 1e-3 else []
                for last in frames:
                    seconds += last.samples / last.sample_rate
                    yield last
                self.require_within_limit(seconds)
        except av.FFmpegError as error:
            self._warn(f"unreadable after {seconds:.1f} s ({error.strerror}); using what is before")

    def require_within_limit(self, seconds: float) -> None:
        if seconds > MAX_HOURS * 3600:
            raise BadAudio(
                f"{self.name}: longer than the limit of {MAX_HOURS} hours; "
                "search a part with --start and --end, or split the file"
            )

    def _finite(self, block: Floats) -> Floats:
        sound = np.abs(block) <= LOUDEST_SAMPLE
        if sound.all():
            return block
        self._warn("some samples are NaN or infinite, and count as silence")
        return np.where(sound, block, np.float32(0))

    def _warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)


def _silence_like(frame: av.AudioFrame, seconds: float) -> av.AudioFrame:
    silence = av.AudioFrame(frame.format, frame.layout, round(seconds * frame.sample_rate))
    silence.sample_rate = frame.sample_rate
    for plane in silence.planes:
        plane.update(bytes(plane.buffer_size))
    return silence


def _resample(frames: Iterable[av.AudioFrame], rate: int) -> Iterator[Floats]:
    # Joined files and broadcasts change format midway, and a resampler takes only one.
    for _, alike in groupby(frames, lambda f: (f.format.name, f.layout.name, f.sample_rate)):
        resampler = av.AudioResampler(format="flt", rate=rate, frame_size=rate)
        for frame in chain(alike, [None]):
            if frame is not None:
                frame.pts = None
            for block in resampler.resample(frame):
                yield block.to_ndarray().reshape(block.samples, -1).astype(np.float32, copy=False)


def read_mono(path: Path, rate: int) -> Floats:
    """A whole short file, as (samples,)."""
    with AudioFile(path) as audio:
        blocks = list(audio.mono(rate))
    if not blocks:
        raise BadAudio(f"{path}: holds no audio")
    return np.concatenate(blocks)


def exact_duration(path: Path) -> float:
    """Seconds, by counting the samples."""
    with AudioFile(path) as audio:
        return sum(len(block) for block in audio.blocks(audio.sample_rate)) / audio.sample_rate


def rechunk(blocks: Iterable[Floats], size: int) -> Iterator[Floats]:
    """The same samples in blocks of `size`; the last may be shorter."""
    held: list[Floats] = []
    count = 0
    for block in blocks:
        held.append(block)
        count += len(block)
        if count >= size:
            joined = np.concatenate(held)
            count %= size
            yield from np.split(joined[: len(joined) - count], len(joined) // size)
            held = [joined[len(joined) - count :]]
    if count:
        yield np.concatenate(held)
