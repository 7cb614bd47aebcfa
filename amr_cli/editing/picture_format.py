"""Setting up an encoder whose pictures look like the input's."""

import os
import struct
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from typing import cast

import av
from av.container import OutputContainer
from av.video.reformatter import ColorRange, Colorspace

from amr_cli.audio.media import Media, bit_rate
from amr_cli.editing.containers import Container, codec_of

ENCODERS = {
    "h264": ("libx264", {"preset": "veryfast"}),
    "hevc": ("libx265", {"preset": "veryfast"}),
    "prores": ("prores_ks", {}),
    "vp9": ("libvpx-vp9", {"cpu-used": "4", "row-mt": "1"}),
    "av1": ("libsvtav1", {"preset": "10"}),
}
PRORES_PROFILES = "Proxy", "LT", "Standard", "HQ", "4444", "XQ"
MOST_BITS_A_PIXEL = 0.3
"""Of each frame, when the codec changes: an editing codec's rate would be wasted on the others."""
LEAST_BIT_RATE = 32_000
"""Below it, the key frames of a short output cannot be paid for. It is small beside any sound."""
EIGHT_BITS = "h264", "vp9"
"""Few players take deeper H.264, and PyAV's wheels cannot write deeper VP9."""
HOLD_FIELDS = "libx264", "prores_ks"
COLOUR_TAGS = "color_range", "color_primaries", "color_trc", "colorspace"
MASTERING, LIGHT_LEVEL = "MASTERING_DISPLAY_METADATA", "CONTENT_LIGHT_LEVEL"


def add_picture(
    output: OutputContainer,
    container: Container,
    media: Media,
    source: av.VideoStream,
    like: av.VideoFrame,
) -> av.VideoStream:
    """`like` is the first frame of `source`, which is the picture of `media`."""
    codec = _codec(container, codec_of(source), depth(like))
    encoder, options = ENCODERS[codec]
    options = options | _own_options(codec, source, like)
    stream = cast(av.VideoStream, output.add_stream(encoder, media.rate.per_second, options))
    context = stream.codec_context
    # Colour is stored for pairs of pixels.
    stream.width, stream.height = (size + size % 2 for size in (like.width, like.height))
    stream.pix_fmt = _pixel_format(codec, stream, like)
    for name in COLOUR_TAGS:
        setattr(context, name, getattr(source.codec_context, name))
    if like.format.is_rgb:
        context.color_range, context.colorspace = ColorRange.MPEG, Colorspace.ITU709
    if source.sample_aspect_ratio:
        context.sample_aspect_ratio = source.sample_aspect_ratio
    if like.rotation:
        stream.set_display_rotation(like.rotation)
    if like.interlaced_frame and encoder in HOLD_FIELDS:
        context.flags |= av.codec.context.Flags.interlaced_dct
        context.field_order = source.codec_context.field_order
    if codec == "hevc" and container.muxer in ("mp4", "mov"):
        context.codec_tag = "hvc1"  # Apple's players refuse the default, hev1.
    most = MOST_BITS_A_PIXEL * stream.width * stream.height * media.rate.per_second
    own = bit_rate(media, source.index)
    wanted = own if codec == codec_of(source) else min(own, round(most))
    stream.bit_rate = max(wanted, LEAST_BIT_RATE)
    stream.thread_type = "AUTO"
    if codec == "av1":
        # As root, SVT-AV1 gives the thread that opens it real-time priority for good.
        with ThreadPoolExecutor(1) as spare_thread:
            spare_thread.submit(context.open).result()
    return stream


def depth(frame: av.VideoFrame) -> int:
    return frame.format.components[0].bits


def _codec(container: Container, own: str, bits: int) -> str:
    codecs = [codec for codec in container.picture_codecs if bits <= 8 or codec not in EIGHT_BITS]
    return own if own in codecs else codecs[0]


def _pixel_format(codec: str, stream: av.VideoStream, like: av.VideoFrame) -> str:
    own, known = like.format.name, [form.name for form in stream.codec.video_formats or ()]
    if codec == "prores":  # It is decoded to 12 bits, but encoded from 10.
        return own.replace("12le", "10le")
    if codec == "hevc" and own in known and own.startswith("yuv"):
        return own
    return "yuv420p10le" if depth(like) > 8 else "yuv420p"


def _own_options(codec: str, source: av.VideoStream, like: av.VideoFrame) -> dict[str, str]:
    if codec == "prores" and source.profile in PRORES_PROFILES:
        return {"profile": str(PRORES_PROFILES.index(source.profile))}
    if codec == "av1":
        os.environ.setdefault("SVT_LOG", "1")  # Errors only. It has no option for that.
    if codec == "hevc":
        return {"x265-params": ":".join(["log-level=none", *_hdr_settings(like)])}
    return {}


def _hdr_settings(frame: av.VideoFrame) -> list[str]:
    """As x265 takes them, from FFmpeg's structures."""
    settings = []
    if data := frame.side_data.get(MASTERING):
        pairs = struct.iter_unpack("2i", bytes(data)[:80])
        *colours, darkest, brightest = (Fraction(top, bottom or 1) for top, bottom in pairs)
        red, green, blue, white = (
            f"({round(x * 50_000)},{round(y * 50_000)})"
            for x, y in zip(colours[::2], colours[1::2], strict=True)
        )
        luminance = f"({round(brightest * 10_000)},{round(darkest * 10_000)})"
        settings.append(f"master-display=G{green}B{blue}R{red}WP{white}L{luminance}")
    if data := frame.side_data.get(LIGHT_LEVEL):
        settings.append("max-cll={},{}".format(*struct.unpack("2I", bytes(data))))
    return settings
