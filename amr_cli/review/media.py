"""A hit's sound and its picture, as a browser takes them."""

import io

from matplotlib.image import imsave

from amr_cli.audio.excerpts import excerpts
from amr_cli.audio.pipes import Source
from amr_cli.output.page import audible_mp3
from amr_cli.output.spectrogram import COLOURS, RANGE_DB, spectrogram
from amr_cli.support.errors import BadAudio
from amr_cli.support.timeline import Span

LONGEST_SOUND = 60


def sound(source: Source, span: Span, channel: int | None, track: int | None) -> bytes:
    start, end = span
    for _, samples, rate in excerpts(source, [(start, min(end, start + LONGEST_SOUND))], track):
        return audible_mp3(samples, rate, channel)
    raise BadAudio(f"{source}: is shorter than when it was encoded")


def picture(source: Source, span: Span, channel: int | None, track: int | None) -> bytes:
    levels, encoded = spectrogram(source, span, channel, track), io.BytesIO()
    imsave(encoded, levels, -RANGE_DB, 0, COLOURS, "jpeg", origin="lower")
    return encoded.getvalue()
