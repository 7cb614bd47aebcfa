"""Any audio or video file as a stream of float samples, at the times that a player shows."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, groupby, tee, zip_longest
from pathlib import Path
from typing import Self, cast

import av
import numpy as np

from amr_cli.audio.channels import SHORTEST_BLOCK, UNMIXED, cancels, loudest, mean
from amr_cli.audio.clock import TOLERANCE, seconds_of
from amr_cli.audio.decoding import Decoder
from amr_cli.audio.length import require_within_limit
from amr_cli.audio.pipes import STDIN, Source
from amr_cli.support.arrays import Floats
from amr_cli.support.errors import BadAudio
from amr_cli.support.timeline import Breaks, clock

LOUDEST_SAMPLE = 2.0**31  # Past this, a window's energy would overflow float32.
HEARD_SHARE = 0.15
"""Of a window's energy. It is well under the third that is heard of plain hiss at 48 kHz."""
TOO_HIGH = (
    "in parts, most of its sound lies above the {} kHz that amr hears, so nothing is claimed "
    "there; give an example with --like, or raise the limit with --slow"
)


class AudioFile:
    """One sound track of a file or a pipe. It can be read through once."""

    def __init__(
        self,
        source: Source,
        name: str | None = None,
        track: int | None = None,
        tolerance: float = TOLERANCE,
    ) -> None:
        """Sound that is more than `tolerance` seconds from its time stamp is moved to it."""
        name = name or str(source)
        self.name = "standard input" if name == str(STDIN) else name
        self._source, self._track, self._tolerance = source, track, tolerance
        self._decoder, self._others = self._open(), ExitStack()
        # A header may not know the format of sound that starts late.
        frames = self._decoder.frames()
        first = next(frames, None)
        if first is None:
            self._decoder.close()
            raise BadAudio("; ".join([f"{self.name}: has no audio", *self.warnings[:1]]))
        self._frames = chain([first], frames)
        self._layout, self._cancelled = first.layout, False
        self.sample_rate: int = first.sample_rate
        self.channels: int = first.layout.nb_channels

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._others.close()
        self._decoder.close()

    @property
    def warnings(self) -> list[str]:
        """What was wrong with the part that has been read."""
        return self._decoder.warnings

    @property
    def breaks(self) -> Breaks:
        return self._decoder.clock.breaks

    @property
    def seeks(self) -> bool:
        """Whether it can start late without decoding all that comes before."""
        return self._decoder.seeks_exactly()

    def mono(self, rate: int, channel: int | None = None, start: float = 0.0) -> Iterator[Floats]:
        """Blocks of shape (samples,): the mean of all channels, or one of them, counted from 1."""
        return (window[rate] for window in self.windows([rate], 1, channel, start))

    def windows(
        self,
        rates: Collection[int],
        seconds: int,
        channel: int | None,
        start: float = 0.0,
        context: float = 0.0,
        unmixed_rate: int | None = None,
        heeds_band: bool = False,
    ) -> Iterator[dict[int, Floats]]:
        """As `mono`, but each stretch of `seconds` at several sample rates, from one decode.

        `context` seconds of what is read do not count towards the limit on length. With an
        `unmixed_rate`, `UNMIXED` holds the channels of every track, unless one was chosen. With
        `heeds_band`, a window is silent if nearly all its sound is too high for the `rates`.
        """
        others = list(self._other_tracks()) if unmixed_rate and channel is None else []
        landed, frames = self._frames_from(start)
        whole_band = [self.sample_rate] * (heeds_band and self.sample_rate > max(rates))
        copies = list(tee(frames, len(rates) + len(whole_band) + bool(unmixed_rate)))

        def mono(rate: int) -> Iterator[Floats]:
            blocks = self._blocks(copies.pop(), rate, None, start - landed, context)
            mixed = (self.mixed(block, channel, start + n) for n, block in enumerate(blocks))
            return rechunk(mixed, seconds * rate)

        def unmixed(rate: int) -> Iterator[Floats]:
            if channel is not None:
                return (samples[:, None] for samples in mono(rate))
            own = self._blocks(copies.pop(), rate, self._layout, start - landed, context)
            tracks = [own, *(other.blocks(rate, start) for other in others)]
            widths = [track.channels for track in (self, *others)]
            return _side_by_side([rechunk(track, seconds * rate) for track in tracks], widths)

        streams = {rate: mono(rate) for rate in (*rates, *whole_band)}
        streams |= {UNMIXED: unmixed(unmixed_rate)} if unmixed_rate else {}
        for blocks in zip_longest(*streams.values(), fillvalue=np.empty(0, np.float32)):
            window = dict(zip(streams, blocks, strict=True))
            if whole_band and not is_heard(window[max(rates)], window.pop(self.sample_rate)):
                self._decoder.warn(TOO_HIGH.format(max(rates) // 2000))
                window |= {rate: np.zeros_like(window[rate]) for rate in rates}
            yield window

    def mixed(self, block: Floats, channel: int | None, position: float) -> Floats:
        """(samples, channels) -> (samples,). `position` is its time, for a warning."""
        if channel is not None:
            if not 1 <= channel <= self.channels:
                raise BadAudio(f"{self.name}: has no channel {channel}, only 1 to {self.channels}")
            return block[:, min(channel, block.shape[1]) - 1]
        if not cancels(block):
            return mean(block)
        if not self._cancelled:
            self._cancelled = True
            self._decoder.warn(
                f"its channels cancel each other, first at {clock(position, 0)}, "
                "so only one was heard there"
            )
        return loudest(block)

    def endless_blocks(self, size: int, like: Self) -> Iterator[Floats]:
        """As `blocks`, with no limit, and of `size` samples at another file's rate and channels."""
        return map(self._finite, _resample(self._frames, like.sample_rate, like._layout, size))

    def blocks(self, rate: int, start: float = 0.0) -> Iterator[Floats]:
        """Blocks of shape (samples, channels), with the channels that the track starts with."""
        landed, frames = self._frames_from(start)
        return self._blocks(frames, rate, self._layout, start - landed)

    def exact_blocks(self, rate: int, layout: av.AudioLayout) -> Iterator[Floats]:
        """As `blocks`, in float64, which holds the samples of any file without rounding."""
        return _resample(self._frames, rate, layout, rate, "dbl")

    def seconds(self) -> float:
        """Its length, by decoding all of it."""
        return round(sum(map(seconds_of, self._frames)), 7)

    def _blocks(
        self,
        frames: Iterator[av.AudioFrame],
        rate: int,
        layout: av.AudioLayout | None,
        skip: float,
        context: float = 0.0,
    ) -> Iterator[Floats]:
        """A second at a time, after the first `skip` seconds."""
        unwanted = round(skip * rate)
        for block in _resample(frames, rate, layout, size=rate):
            if unwanted < len(block):
                yield self._finite(block[max(unwanted, 0) :])
            unwanted -= len(block)
            require_within_limit(self.name, -unwanted / rate - context)

    def _other_tracks(self) -> Iterator["AudioFile"]:
        """A pipe can be read only once, so it has none."""
        is_a_file = isinstance(self._source, Path) and self._source.is_file()
        for track in self._decoder.other_tracks if is_a_file and self._track is None else ():
            try:
                yield self._others.enter_context(AudioFile(self._source, self.name, track))
            except BadAudio:
                self._decoder.warn(f"sound track {track} is empty or cannot be read")

    def _open(self) -> Decoder:
        if isinstance(self._source, Path):
            _require_readable(self._source, self.name)
        return Decoder(self._source, self.name, self._track, self._tolerance)

    def _frames_from(self, start: float) -> tuple[float, Iterator[av.AudioFrame]]:
        """Frames from at or before `start`, and the time of the first."""
        if start and isinstance(self._source, Path) and self._source.is_file():
            # Use a second decoder, since a failed seek leaves the position unknown.
            seeker = self._open()
            found = seeker.frames_near(start)
            (self._decoder if found else seeker).close()
            if found:
                self._decoder = seeker
                return found
        return 0.0, self._frames

    def _finite(self, block: Floats) -> Floats:
        sound = np.abs(block) <= LOUDEST_SAMPLE
        if sound.all():
            return block
        self._decoder.warn("some samples are NaN or infinite, and count as silence")
        return np.where(sound, block, np.float32(0))


def _require_readable(path: Path, name: str) -> None:
    try:
        if not path.is_fifo():
            with path.open("rb") as file:
                if not file.read(1):
                    raise BadAudio(f"{name}: the file is empty")
    except FileNotFoundError as error:
        raise BadAudio(f"{name}: no such file") from error
    except OSError as error:
        raise BadAudio(f"{name}: {error.strerror}") from error


def is_heard(resampled: Floats, whole: Floats) -> bool:
    """Whether enough of the sound is left at the lower rate."""
    if min(len(resampled), len(whole)) < SHORTEST_BLOCK:
        return True
    return bool(resampled.var() >= HEARD_SHARE * whole.var())


def _side_by_side(tracks: list[Iterator[Floats]], widths: list[int]) -> Iterator[Floats]:
    """Blocks with the channels of every track. A track that has ended is silent."""
    edges = np.cumsum([0, *widths])
    for blocks in zip_longest(*tracks, fillvalue=np.empty((0, 1), np.float32)):
        joined = np.zeros((max(map(len, blocks)), edges[-1]), np.float32)
        for block, first, end in zip(blocks, edges, edges[1:], strict=False):
            joined[: len(block), first:end] = block
        yield joined


def _resample(
    frames: Iterable[av.AudioFrame],
    rate: int,
    layout: av.AudioLayout | None,
    size: int,
    form: str = "flt",
) -> Iterator[Floats]:
    # Joined files and broadcasts change format midway, and a resampler takes only one.
    for _, alike in groupby(frames, lambda f: (f.format.name, f.layout.name, f.sample_rate)):
        resampler = av.AudioResampler(format=form, layout=layout, rate=rate, frame_size=size)
        for frame in chain(alike, [None]):
            if frame is not None:
                frame.pts = None
            for block in resampler.resample(frame):
                yield cast(Floats, block.to_ndarray()).reshape(block.samples, -1)


def read_mono(path: Path, rate: int) -> Floats:
    """A whole short file, as (samples,)."""
    with AudioFile(path) as audio:
        blocks = list(audio.mono(rate))
    if not blocks:
        raise BadAudio(f"{path}: holds no audio")
    return np.concatenate(blocks)


def exact_duration(source: Source, track: int | None = None) -> float:
    """Seconds, by decoding all of it."""
    with AudioFile(source, track=track) as audio:
        return audio.seconds()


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
