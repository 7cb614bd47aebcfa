"""The output's picture: encoded afresh around cuts, or copied as it is."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import av
from av.codec.context import Flags
from av.container import InputContainer, OutputContainer
from av.stream import Disposition

from amr_cli.audio.clock import LONGEST_GAP, LONGEST_OVERLAP
from amr_cli.audio.decoding import CLOCK_MAY_RESTART, first_stamp
from amr_cli.audio.media import Media, opened, picture_of
from amr_cli.editing.containers import Container, Packets, codec_of
from amr_cli.editing.picture_format import add_picture
from amr_cli.editing.plan import Piece
from amr_cli.editing.tags import Carrier
from amr_cli.support.errors import AmrError, BadAudio

SEEK_BEYOND_SECONDS = 20


def copied_picture(
    output: OutputContainer, file: InputContainer, source: av.VideoStream, carrier: Carrier
) -> Packets:
    """Its stream is added at once, and its packets are read as they are asked for."""
    try:
        stream = output.add_stream_from_template(source, opaque=True)
    except ValueError as error:
        raise AmrError(
            f"this format cannot hold a {codec_of(source)} picture as it is; "
            "give the output the input's extension, or .mkv"
        ) from error
    stream.metadata.update(carrier.tags(source.metadata))
    stream.disposition = source.disposition
    if Disposition.attached_pic not in source.disposition:
        if rate := source.guessed_rate:  # A timecode is counted in it.
            stream.codec_context.framerate = rate
        is_of_that_kind = Path(file.name).suffix.lower() == f".{output.format.name}"
        if output.format.name in ("mp4", "mov") and (tag := _codec_tag(source, is_of_that_kind)):
            stream.codec_context.codec_tag = tag

    def packets() -> Packets:
        assert source.time_base is not None
        zero = round((first_stamp(file) or 0) / source.time_base)
        for packet in file.demux(source):
            if packet.size:
                packet.pts, packet.dts = (
                    t if t is None else t - zero for t in (packet.pts, packet.dts)
                )
                packet.stream = stream
                yield float((packet.dts or 0) * source.time_base), [packet]

    return packets()


def _codec_tag(source: av.VideoStream, is_valid: bool) -> str | None:
    """For MP4 and MOV. It tells players the variant, such as ProRes's profile."""
    if is_valid or codec_of(source) == "prores" or source.codec_tag in ("hev1", "dvh1"):
        return source.codec_tag
    return "hvc1" if codec_of(source) == "hevc" else None


def encoded_picture(
    output: OutputContainer, container: Container, pieces: Sequence[Piece], carrier: Carrier
) -> Packets:
    """At the first file's size and frame rate, which is constant even if that file's is not."""
    first = pieces[0].media
    with opened(first.path) as file:
        source = _Frames(file, first)
        like = source.at(0)
        stream = add_picture(output, container, first, source.stream, like)
        stream.metadata.update(carrier.tags(source.stream.metadata))
    return _encoded(stream, pieces, like.rotation)


def _encoded(stream: av.VideoStream, pieces: Sequence[Piece], rotation: int) -> Packets:
    rate, written, elapsed = pieces[0].media.rate, 0, 0.0
    step = 1 / rate.per_second
    for media, own in groupby(pieces, key=lambda piece: piece.media):
        with opened(media.path) as file:
            frames = _Frames(file, media)
            fit = _fitting(frames.at(0), stream, rotation)
            for piece in own:
                began, elapsed = elapsed, elapsed + piece.seconds
                # Counted from the start of the output, so that rounding never adds up.
                while written < rate.frames(elapsed):
                    frame = frames.at(piece.start + (written + 0.5) * step - began)
                    if fit:
                        fit.vpush(frame)
                        frame = fit.vpull()
                    frame.pts, frame.time_base = written, step
                    frame.pict_type = av.video.frame.PictureType.NONE
                    written += 1
                    yield float(written * step), stream.encode(frame)
    yield elapsed, stream.encode(None)


def _fitting(like: av.VideoFrame, stream: av.VideoStream, rotation: int) -> av.filter.Graph | None:
    """Turns and shrinks a picture of another shape to fit, with black beside it.

    Where the output is not interlaced, an interlaced picture keeps one of its fields.
    """
    turns = (like.rotation - rotation) // 90 % 4
    combed = like.interlaced_frame and not stream.codec_context.flags & Flags.interlaced_dct
    same_size = (like.width, like.height) == (stream.width, stream.height)
    if same_size and not (turns or combed or like.format.is_rgb):
        return None
    graph, size = av.filter.Graph(), f"{stream.width}:{stream.height}"
    one_field = [("field", "top"), ("scale", "iw:2*ih")] * combed
    to_yuv = [("scale", "out_color_matrix=bt709:out_range=tv"), ("format", stream.pix_fmt)]
    graph.link_nodes(
        graph.add_buffer(None, like.width, like.height, like.format, time_base=like.time_base),
        *(graph.add(*step) for step in one_field + to_yuv * like.format.is_rgb),
        *(graph.add("transpose", "cclock") for _ in range(turns)),
        graph.add("scale", f"{size}:force_original_aspect_ratio=decrease:force_divisible_by=2"),
        graph.add("pad", f"{size}:-1:-1"),
        graph.add("buffersink"),
    ).configure()
    return graph


class _Frames:
    """The frame that a player shows at each time, for times that only increase."""

    def __init__(self, file: InputContainer, media: Media) -> None:
        stream = picture_of(file)
        assert stream is not None
        self.stream, self._file, self._step = stream, file, 1 / float(media.rate.per_second)
        self._zero, stream.thread_type = first_stamp(file) or 0.0, "AUTO"
        self._upcoming = self._decoded(0.0)
        self._next = next(self._upcoming, None)
        if self._next is None:
            raise BadAudio(f"{media.path}: its picture cannot be read; write a sound file")
        self._shown, self._asked = self._next[1], 0.0

    def at(self, seconds: float) -> av.VideoFrame:
        may_restart = self._file.format.flags & CLOCK_MAY_RESTART
        if seconds > self._asked + SEEK_BEYOND_SECONDS and self._next and not may_restart:
            self._file.seek(int((self._zero + seconds - 1) * av.time_base))
            self._upcoming = self._decoded(None)
            self._next = next(self._upcoming, None)
        while self._next and self._next[0] <= seconds:
            self._shown, self._next = self._next[1], next(self._upcoming, None)
        self._asked = seconds
        return self._shown

    def _decoded(self, expected: float | None) -> Iterator[tuple[float, av.VideoFrame]]:
        """Times run on over a jump of the file's clock, as those of its sound do."""
        for packet in self._file.demux(self.stream):
            try:
                frames = self.stream.decode(packet)
            except av.InvalidDataError:
                continue  # The frame before stays on the screen.
            for frame in frames:
                time = (expected or 0.0) if frame.pts is None else frame.time - self._zero
                if expected is not None and not -LONGEST_OVERLAP < time - expected < LONGEST_GAP:
                    self._zero, time = self._zero + time - expected, expected
                expected = time + self._step
                yield time, frame
