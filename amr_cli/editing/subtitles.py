"""One subtitle track of the output, whose cues move with the cuts."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any, cast

import av
from av.container import InputContainer, OutputContainer
from av.subtitles.stream import SubtitleStream

from amr_cli.audio.decoding import first_stamp
from amr_cli.editing.containers import Container, Packets, codec_of
from amr_cli.editing.plan import Piece, moved
from amr_cli.editing.tags import Carrier

TEXT_CODECS = "subrip", "ass", "webvtt", "mov_text"
MILLISECOND = Fraction(1, 1000)
LENGTH_BYTES = 2
"""A cue of `mov_text` starts with the length of its text, and ends with its styles."""
PLACE = "the subtitles"


def subtitle_track(
    output: OutputContainer,
    container: Container,
    file: InputContainer,
    source: SubtitleStream,
    pieces: Sequence[Piece],
    carrier: Carrier,
) -> Packets:
    """Nothing, if the format has no place for it or its words cannot be checked."""
    own, codecs = codec_of(source), container.subtitle_codecs
    is_text = own in TEXT_CODECS
    if own in codecs and (is_text or not carrier.phrases):
        stream = output.add_stream_from_template(source)
        if is_text and (header := stream.codec_context.extradata):
            stream.codec_context.extradata = carrier.data(header, PLACE)
    elif is_text and codecs and codecs[0] in TEXT_CODECS:
        source.codec_context.open()
        stream = cast(SubtitleStream, output.add_stream(codecs[0]))
        stream.codec_context.time_base = MILLISECOND
        stream.codec_context.subtitle_header = source.codec_context.subtitle_header
    else:
        return iter(())
    stream.metadata.update(carrier.tags(source.metadata))
    stream.disposition = source.disposition

    def packets() -> Packets:
        zero, unit, last = first_stamp(file) or 0, float(source.time_base or 0), -1
        for packet in file.demux(source):
            if packet.pts is None or packet.size <= LENGTH_BYTES * (own == "mov_text"):
                continue
            times = packet.pts, packet.pts + (packet.duration or 0)
            start, end = (round(1000 * moved(pieces, time * unit - zero)) for time in times)
            if start == end and packet.duration:
                continue
            cue = _cue(packet, source, stream, carrier) if is_text else packet
            # A muxer refuses two cues that start together.
            cue.pts = cue.dts = last = max(start, last + 1)
            cue.duration, cue.time_base, cue.stream = max(end - last, 0), MILLISECOND, stream
            yield start / 1000, [cue]

    return packets()


def _cue(
    packet: "av.Packet[Any]", source: SubtitleStream, stream: SubtitleStream, carrier: Carrier
) -> "av.Packet[Any]":
    """In the output's codec, and without the phrases."""
    if codec_of(stream) != codec_of(source) and (decoded := source.codec_context.decode2(packet)):
        packet = stream.codec_context.encode_subtitle(decoded)
    data, text_at = bytes(packet), LENGTH_BYTES * (codec_of(stream) == "mov_text")
    clean = data[:text_at] + carrier.data(data[text_at:], PLACE)
    return packet if clean == data else av.Packet(clean)
