"""One sound track as frames on the file's clock, carrying on past damage."""

import mmap
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import cast

import av
from av.container import InputContainer
from av.format import Flags
from av.stream import Disposition

from amr_cli.audio.channels import OTHER_TRACKS
from amr_cli.audio.clock import Clock, Stamped, silence
from amr_cli.audio.opening import open_links
from amr_cli.audio.pipes import Source
from amr_cli.support.errors import BadAudio
from amr_cli.support.files import fingerprint
from amr_cli.support.timeline import clock

SAMPLE_FORMATS = frozenset({"wav", "w64", "aiff", "caf", "au"})
CLOCKLESS_FORMATS = SAMPLE_FORMATS | {
    *("mp3", "aac", "loas", "ac3", "eac3", "dts", "truehd", "mlp", "amr", "amrnb", "amrwb")
}
"""These store no times: FFmpeg counts the packets that it finds."""
CLOCK_MAY_RESTART = cast(int, Flags.ts_discont.value)
FLAC_HEADER = b"fLaC\0\0\0\x22"
MOST_FAILED_READS = 20_000  # Each skips up to 64 kB.
LONGEST_PACKET = 1.0
DAMAGED = "parts are damaged, and count as silence"
WRAP_RAW_PCM = "ffmpeg -f s16le -ar 16000 -ac 1 -i - -f wav -"
LOST_TIME = "the length of a damaged part cannot be known, so times after {} may be early"


class Decoder:
    """`track` counts from 1; without one, it is the track that a player would choose."""

    def __init__(self, source: Source, name: str, track: int | None, tolerance: float) -> None:
        self.clock = Clock(tolerance)
        self._source, self._name, self._track = source, name, track
        self._warnings: dict[str, None] = {}
        self._lost_at: float | None = None
        self._links = open_links(source, self.warn)
        container = next(self._links)
        if container is None:
            may_be_raw = not isinstance(source, Path) or source.suffix.lower() in (".raw", ".pcm")
            raw = f"; if it is raw PCM, wrap it: {WRAP_RAW_PCM}" * may_be_raw
            raise BadAudio(f"{name}: not an audio file, or its header is damaged{raw}")
        self._container, self._stream = container, self._choose(container)

    def close(self) -> None:
        self._links.close()

    def warn(self, message: str) -> None:
        self._warnings[message] = None

    @property
    def warnings(self) -> list[str]:
        return [*self._warnings, *self.clock.warnings]

    @property
    def other_tracks(self) -> list[int]:
        tracks = enumerate(self._container.streams.audio, 1)
        return [number for number, track in tracks if track.index != self._stream.index]

    def frames(self) -> Iterator[av.AudioFrame]:
        yield from self._placed(self._container, self._decode(self._container, self._stream))
        for link in self._links:
            try:
                stream = self._choose(link) if link else None
            except BadAudio:
                stream = None
            if link is None or stream is None:
                self.warn(DAMAGED)
                self._lose_time()
            else:
                yield from self._placed(link, self._decode(link, stream), self.clock.position)

    def frames_near(self, start: float) -> tuple[float, Iterator[av.AudioFrame]] | None:
        """Frames from at or before `start`, and the time of the first, if seeking is exact."""
        container = self._container
        if not (self.seeks_exactly() and 1 < start < (container.duration or 0) / av.time_base):
            return None
        try:
            container.seek((container.start_time or 0) + int(start - 1) * av.time_base)
        except av.FFmpegError:  # The file is shorter than its header says.
            return None
        frames = self._decode(container, self._stream)
        first = next(frames, None)
        if first is None or first[1].time is None:
            return None
        self.clock.position = min(first[1].time - (first_stamp(container) or 0), start)
        return self.clock.position, self._placed(container, chain([first], frames))

    def seeks_exactly(self) -> bool:
        """Others seek by guessing from their bit rate, or by a clock that may jump."""
        if not isinstance(self._source, Path) or not self._source.is_file():
            return False
        if self._container.format.name != "flac":
            raw = self._stream.codec_context.name.startswith("pcm_")
            return raw and self._container.format.name in SAMPLE_FORMATS
        known_length = bool(self._container.duration)
        return known_length and _is_one_flac(self._source, fingerprint(self._source))

    def _choose(self, container: InputContainer) -> av.AudioStream:
        tracks = list(container.streams.audio)
        if not tracks:
            raise BadAudio(f"{self._name}: has no sound track")
        if self._track is None:
            chosen = default_track(container)
            if len(tracks) > 1:
                which = f"{tracks.index(chosen) + 1} of {len(tracks)}"
                self.warn(f"only sound track {which} was heard; {OTHER_TRACKS}")
        elif 1 <= self._track <= len(tracks):
            chosen = tracks[self._track - 1]
        else:
            raise BadAudio(f"{self._name}: has no track {self._track}, only 1 to {len(tracks)}")
        if chosen.codec_context is None:
            raise BadAudio(f"{self._name}: its sound track is damaged or of an unknown kind")
        return chosen

    def _placed(
        self, container: InputContainer, frames: Iterator[Stamped], link_start: float = 0.0
    ) -> Iterator[av.AudioFrame]:
        zero = first_stamp(container)
        may_restart = bool(container.format.flags & CLOCK_MAY_RESTART)
        zero = None if zero is None else zero - link_start
        return self.clock.place(frames, zero, may_restart, bool(container.streams.video))

    def _decode(self, container: InputContainer, stream: av.AudioStream) -> Iterator[Stamped]:
        form, header_rate = container.format.name, stream.rate
        last: av.AudioFrame | None = None
        last_stamp, decoded = None, 0
        for packet in self._packets(container, stream):
            try:
                frames = packet.decode()
            except av.FFmpegError:
                # FFmpeg's parser may offer a scrap after the last of a FLAC's stated samples.
                if form == "flac" and packet.pts is None and decoded == stream.duration:
                    continue
                self._damaged(form)
                lost = float((packet.duration or 0) * packet.time_base)
                if last and 1e-3 < lost <= LONGEST_PACKET:
                    yield from ((None, frame) for frame in silence(last, lost))
                continue
            for frame in frames:
                assert isinstance(frame, av.AudioFrame)
                if self._lost_at is not None:
                    self.warn(LOST_TIME.format(clock(self._lost_at)))
                # A FLAC's stamps count samples, at what FFmpeg takes to be the header's rate.
                miscounted = form == "flac" and frame.sample_rate != header_rate
                stamped = not (form in CLOCKLESS_FORMATS or miscounted or frame.time == last_stamp)
                last, last_stamp, decoded = frame, frame.time, (frame.pts or 0) + frame.samples
                yield frame.time if stamped else None, frame

    def _packets(
        self, container: InputContainer, stream: av.AudioStream
    ) -> Iterator["av.Packet[av.AudioStream]"]:
        """After invalid bytes, demuxing again makes FFmpeg search for the next packet."""
        form, failures, reason = container.format.name, 0, ""
        next_byte = None
        while failures < MOST_FAILED_READS:
            try:
                for packet in container.demux(stream):
                    # The reader of raw AAC skips such bytes without an error.
                    skipped = form == "aac" and next_byte not in (None, packet.pos)
                    if packet.size and (failures or skipped):
                        self._damaged(form)
                        failures = 0
                    next_byte = None if packet.pos is None else packet.pos + packet.size
                    yield packet
                break
            except av.FFmpegError as error:
                failures, reason = failures + 1, error.strerror or ""
                if not isinstance(error, av.InvalidDataError | BlockingIOError):
                    break
        if failures:
            where = clock(self.clock.position)
            self.warn(f"unreadable after {where} ({reason}); using what is before")
            self._lose_time()

    def _damaged(self, form: str) -> None:
        self.warn(DAMAGED)
        if form in CLOCKLESS_FORMATS:
            self._lose_time()

    def _lose_time(self) -> None:
        """Warn only if more audio follows, since damage at the very end shifts no times."""
        if self._lost_at is None:
            self._lost_at = self.clock.position


@lru_cache(maxsize=16)
def _is_one_flac(path: Path, _fingerprint: str) -> bool:
    """Seeking fails in two FLAC files that were concatenated, since each time occurs twice."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return data.find(FLAC_HEADER, data.find(FLAC_HEADER) + 1) < 0


def default_track(container: InputContainer) -> av.AudioStream:
    def preference(track: av.AudioStream) -> tuple[bool, bool]:
        return track.codec_context is not None, Disposition.default in track.disposition

    return max(container.streams.audio, key=preference)


def first_stamp(container: InputContainer) -> float | None:
    """The stamp that a player shows as 0:00: the first of any picture or sound."""
    return None if container.start_time is None else container.start_time / av.time_base
