"""A hit's sound and its picture, as a browser takes them."""

import av

from amr_cli.audio.excerpts import excerpts
from amr_cli.audio.pipes import Source
from amr_cli.output.colours import shade
from amr_cli.output.page import audible_mp3, playing_slow
from amr_cli.output.spectrogram import COLOURS, RANGE_DB, spectrogram
from amr_cli.support.errors import BadAudio
from amr_cli.support.timeline import Span

LONGEST_SOUND = 60
COARSEST_QUANTISER = 4


def sound(source: Source, span: Span, channel: int | None, track: int | None, slow: int) -> bytes:
    start, end = span
    for _, samples, rate in excerpts(source, [(start, min(end, start + LONGEST_SOUND))], track):
        rate //= playing_slow(rate, slow)
        return audible_mp3(samples[: LONGEST_SOUND * rate], rate, channel)
    raise BadAudio(f"{source}: is shorter than when it was encoded")


def picture(source: Source, span: Span, channel: int | None, track: int | None, slow: int) -> bytes:
    """A JPEG of the spectrogram."""
    levels = spectrogram(source, span, channel, track, slow)
    frame = av.VideoFrame.from_ndarray(shade(1 + levels[::-1] / RANGE_DB, COLOURS), "rgb24")
    encoder = av.CodecContext.create("mjpeg", "w")
    encoder.width, encoder.height, encoder.pix_fmt = frame.width, frame.height, "yuvj444p"
    encoder.qmax = COARSEST_QUANTISER
    return b"".join(map(bytes, [*encoder.encode(frame), *encoder.encode(None)]))
