"""One sound track of the output: its encoder, and its samples with a fade at each join."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import chain, groupby, repeat
from pathlib import Path
from typing import cast

import av
import numpy as np
from av.container import OutputContainer

from amr_cli.audio.clock import TOLERANCE
from amr_cli.audio.media import Media, bit_rate, opened
from amr_cli.audio.reading import AudioFile
from amr_cli.editing.containers import PCM, Packets, codec_of, container_for
from amr_cli.editing.plan import Piece
from amr_cli.editing.tags import Carrier
from amr_cli.support.arrays import Floats
from amr_cli.support.errors import AmrError

log = logging.getLogger(__name__)

FADE_SECONDS = 0.01
LIP_SYNC_SECONDS = 0.01
"""Beside a picture, sound is held this close to its time stamps."""
FEWEST_BITS_PER_CHANNEL, USUAL_BITS_PER_CHANNEL, MOST_BITS_PER_CHANNEL = 16_000, 96_000, 160_000
BLEEP_HERTZ, BLEEP_LEVEL = 1000, 0.1
ENCODERS = {
    **{codec: codec for codec in ("aac", "ac3", "eac3", "mp2", "flac", "alac")},
    "mp3": "libmp3lame",
    "opus": "libopus",
}
"""Of the codecs that are kept when the output has the input's extension."""
LOSSLESS = "pcm_", "flac", "alac", "wavpack"


class SoundTrack:
    def __init__(
        self, output: OutputContainer, path: Path, numbers: Mapping[Media, int], carrier: Carrier
    ) -> None:
        """`numbers` is the track to take from each file. The best of them sets the format."""
        self._numbers = numbers
        formats = {media: media.tracks[number - 1] for media, number in numbers.items()}
        widest = max(formats, key=lambda media: formats[media].channels)
        wanted = max(track.sample_rate for track in formats.values())
        with opened(widest.path) as file:
            source = file.streams.audio[numbers[widest] - 1]
            depths = [_depth(media, number) for media, number in numbers.items()]
            depth = max(depths, key=lambda name: (int(name[1:]), name[0] == "f"))
            codec = _codec(path, source, depth, widest)
            rate, layout = _nearest_rate(codec, wanted), _layout(codec, source)
            self._stream = cast(av.AudioStream, output.add_stream(codec, rate, layout=layout))
            self._stream.metadata.update(carrier.tags(source.metadata))
            self._stream.disposition = source.disposition
            if codec in ("flac", "alac"):
                planar = "p" * (codec == "alac")
                self._stream.format = ("s16" if int(depth[1:]) <= 16 else "s32") + planar
            elif not codec.startswith(PCM):
                self._stream.bit_rate = _bit_rate(codec, rate, source, widest)
        try:
            self._stream.codec_context.open()
        except av.FFmpegError as error:
            raise AmrError(
                f"{widest.path}: this format cannot hold its {formats[widest].channels} channels; "
                "write a .wav or a .mov"
            ) from error
        if rate != wanted:
            log.warning("this format cannot hold %d Hz, so the sound is at %d Hz", wanted, rate)

    def packets(self, pieces: Sequence[Piece], bleep: bool) -> Packets:
        stream, written = self._stream, 0
        for media, own in groupby(pieces, key=lambda piece: piece.media):
            tolerance = LIP_SYNC_SECONDS if media.size else TOLERANCE
            with AudioFile(media.path, None, self._numbers[media], tolerance) as audio:
                reader = _Samples(audio, stream.rate, stream.layout, bleep)
                for piece in own:
                    fades = piece is not pieces[0] or piece.start > 0, _ends_in_a_cut(piece, pieces)
                    for block in reader.piece(piece, *fades):
                        frame = av.AudioFrame.from_ndarray(
                            block.reshape(1, -1), "dbl", stream.layout
                        )
                        frame.sample_rate, frame.pts = stream.rate, written
                        frame.time_base = Fraction(1, stream.rate)
                        written += len(block)
                        yield written / stream.rate, stream.encode(frame)
        yield written / stream.rate, stream.encode(None)


class _Samples:
    """A track that is read forwards only. After its end there is silence."""

    def __init__(self, audio: AudioFile, rate: int, layout: av.AudioLayout, bleep: bool) -> None:
        silence: Floats = np.zeros((rate, layout.nb_channels))
        self._blocks = chain(audio.exact_blocks(rate, layout), repeat(silence))
        self._rate, self._block, self._position = rate, silence[:0], 0
        self._bleep_level = BLEEP_LEVEL * bleep

    def piece(self, piece: Piece, fade_in: bool, fade_out: bool) -> Iterator[Floats]:
        """Blocks of shape (samples, channels)."""
        first, end = round(piece.start * self._rate), round(piece.end * self._rate)
        fade, position = FADE_SECONDS * self._rate, first
        while position < end:
            while position >= self._position + len(self._block):
                self._position += len(self._block)
                self._block = next(self._blocks)
            block = self._block[position - self._position : end - self._position]
            numbers = np.arange(position, position + len(block))[:, None]
            if piece.muted:
                tone = self._bleep_level * np.sin(2 * np.pi * BLEEP_HERTZ * numbers / self._rate)
                block = np.zeros_like(block) + tone
            if position < first + fade or position + len(block) > end - fade:
                rise = np.minimum((numbers - first) / fade, 1) if fade_in else 1
                fall = np.minimum((end - 1 - numbers) / fade, 1) if fade_out else 1
                block = block * rise * fall
            position += len(block)
            yield block


def _ends_in_a_cut(piece: Piece, pieces: Sequence[Piece]) -> bool:
    return piece is not pieces[-1] or piece.end < piece.media.seconds


def _is_lossless(source: av.AudioStream) -> bool:
    return source.codec_context.name.startswith(LOSSLESS)


def _depth(media: Media, track: int) -> str:
    """The sample format that loses nothing of a track, such as s24. Lossy sound counts as s16."""
    with opened(media.path) as file:
        source = file.streams.audio[track - 1]
        name = source.codec_context.name
        if name.startswith("pcm_") and name[5:6].isdigit():
            return name.removeprefix("pcm_").removesuffix("_planar").rstrip("leb")
        return "s24" if _is_lossless(source) and source.format.bits > 16 else "s16"


def _codec(path: Path, source: av.AudioStream, depth: str, media: Media) -> str:
    container = container_for(path)
    if path.suffix.lower() == media.path.suffix.lower() and codec_of(source) in ENCODERS:
        return ENCODERS[codec_of(source)]
    if container.sound_codec == "flac" and int(depth[1:]) > 24:
        raise AmrError(f"{media.path}: has more bits a sample than FLAC can hold; write a .wav")
    if container.sound_codec != PCM and not (container.takes_pcm and _is_lossless(source)):
        return container.sound_codec
    if depth == "u8" and container.muxer == "wav":
        return "pcm_u8"
    depth = depth if depth in ("s24", "s32", "f32", "f64") else "s16"
    return f"pcm_{depth}{'be' if container.muxer == 'aiff' else 'le'}"


def _layout(codec: str, source: av.AudioStream) -> str:
    """A WAV need not name its speakers, and AAC and Opus know one layout for each number."""
    name = source.layout.name
    is_unusual = "channels" in name or (name.endswith("(side)") and codec in ("aac", "libopus"))
    return f"{source.channels}c" if is_unusual and not codec.startswith(PCM) else name


def _bit_rate(codec: str, rate: int, source: av.AudioStream, media: Media) -> int:
    """The input's, unless another codec may need more for the same quality."""
    own = 0 if _is_lossless(source) else bit_rate(media, source.index)
    if codec == ENCODERS.get(codec_of(source)):
        return max(own, FEWEST_BITS_PER_CHANNEL * source.channels)
    least = FEWEST_BITS_PER_CHANNEL if own and codec == "libopus" else USUAL_BITS_PER_CHANNEL
    return (
        min(max(own // source.channels, least), MOST_BITS_PER_CHANNEL, 6 * rate) * source.channels
    )


def _nearest_rate(codec: str, wanted: int) -> int:
    """The lowest that loses nothing, or else the highest."""
    rates = av.Codec(codec, "w").audio_rates or [wanted]
    return min((rate for rate in rates if rate >= wanted), default=max(rates))
