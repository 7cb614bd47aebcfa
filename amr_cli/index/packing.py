"""What an index keeps of a recording, as bytes.

A *block* holds ten seconds of the embeddings, states and levels, which are all that the CRF needs.
Any further stream is stored as it is, ten seconds to a row, and words are stored a part to a row. A
*coarse* embedding is the mean of one second's embeddings, which is enough to say where to look.
"""

import zlib
from collections.abc import Sequence

import numpy as np

from amr_cli.encoders.recording import EMBEDDINGS, FRAMES, LEVELS, STATES, Recording, Stream
from amr_cli.encoders.transcript import SECTION_SECONDS
from amr_cli.index.schema import Part
from amr_cli.support.arrays import Floats, Ints, dot_rows

BLOCK_SECONDS, PART_SECONDS = 10, SECTION_SECONDS
PART_BLOCKS = PART_SECONDS // BLOCK_SECONDS
COARSE_RATE, COARSE_SCALE = 1, 127
STEP_SHARE = 0.08
"""The quantiser's step, as a share of the values' RMS."""
IN_A_BLOCK = EMBEDDINGS, STATES, LEVELS


def pack_part(recording: Recording, number: int) -> Part:
    """Whatever streams the recording has, other than its frames."""
    streams = recording.part(number * PART_SECONDS, (number + 1) * PART_SECONDS).streams
    unwanted = {FRAMES} if EMBEDDINGS in streams else {FRAMES, LEVELS}
    pieces = {name: _in_blocks(stream) for name, stream in streams.items() if name not in unwanted}
    blocks, coarse = [], b""
    if EMBEDDINGS in streams:
        blocks = list(map(pack_block, *(pieces.pop(name) for name in IN_A_BLOCK)))
        coarse = _pack_coarse(streams[EMBEDDINGS])
    others = {name: list(map(_pack_values, own)) for name, own in pieces.items()}
    return Part(number * PART_BLOCKS, blocks, coarse, others)


def pack_block(embeddings: Floats, states: Floats, levels: Floats) -> bytes:
    """The two steps, the levels, and each frame's int8 change from the last, Huffman-coded."""
    steps = np.array([_step(embeddings), _step(states)], "<f4")
    codes = np.hstack([np.rint(embeddings / steps[0]), np.rint(states / steps[1])])
    # A change that overflows wraps round, and so does the sum that undoes it.
    changes = np.diff(codes.astype(np.int8), axis=0, prepend=np.int8(0))
    return _compressed(steps.tobytes() + levels.astype("<f2").tobytes() + changes.tobytes())


def unpack_blocks(blocks: Sequence[bytes], length: int, widths: Sequence[int]) -> dict[str, Floats]:
    """Consecutive blocks that hold `length` frames. Damage raises ValueError or zlib.error."""
    embeddings, states = (np.empty((length, width), np.float32) for width in widths)
    levels, first = np.empty(length, np.float16), 0
    for plain in map(zlib.decompress, blocks):
        steps = np.frombuffer(plain, "<f4", 2)
        frames = (len(plain) - steps.nbytes) // (levels.itemsize + sum(widths))
        rows = slice(first, first := first + frames)
        levels[rows] = np.frombuffer(plain, "<f2", frames, steps.nbytes)
        changes = np.frombuffer(plain, np.int8, offset=steps.nbytes + levels[rows].nbytes)
        codes = changes.reshape(frames, -1).cumsum(0, dtype=np.int8)
        np.multiply(codes[:, : widths[0]], steps[0], out=embeddings[rows])
        np.multiply(codes[:, widths[0] :], steps[1], out=states[rows])
    if first != length:
        raise ValueError(f"{length - first} frames are missing")
    return {EMBEDDINGS: embeddings, STATES: states, LEVELS: levels}


def unpack_values(rows: Sequence[bytes]) -> Floats:
    """Consecutive rows of a further stream -> (frames, width)."""
    plain = map(zlib.decompress, rows)
    return np.vstack(
        [np.frombuffer(p, "<f2", offset=4).reshape(-1, int.from_bytes(p[:4])) for p in plain]
    )


def coarse_log_odds(coarse: bytes, vectors: Floats) -> Floats:
    """A query's vectors (phrases, width + 1) against packed seconds: (phrases, seconds)."""
    weights, biases = vectors[:, :-1] / COARSE_SCALE, vectors[:, -1:]
    seconds = np.frombuffer(coarse, np.int8).reshape(-1, weights.shape[1])
    return dot_rows(weights, seconds.astype(np.float32)) + biases


def _in_blocks(stream: Stream) -> list[Floats]:
    size = round(BLOCK_SECONDS * stream.frame_rate)
    return np.split(stream.values, range(size, len(stream.values), size))


def _pack_values(values: Floats) -> bytes:
    """The width, and then the values in float16."""
    return zlib.compress(values.shape[1].to_bytes(4) + values.astype("<f2").tobytes())


def _pack_coarse(embeddings: Stream) -> bytes:
    """int8 (seconds, width), made up to whole blocks with the last frame."""
    values, rate = embeddings.values, int(embeddings.frame_rate)
    padded = np.pad(values, ((0, -len(values) % (BLOCK_SECONDS * rate)), (0, 0)), "edge")
    codes: Ints = np.rint(COARSE_SCALE * padded.reshape(-1, rate, values.shape[1]).mean(1))
    return codes.astype(np.int8).tobytes()


def _compressed(plain: bytes) -> bytes:
    coder = zlib.compressobj(strategy=zlib.Z_HUFFMAN_ONLY, memLevel=9)
    return coder.compress(plain) + coder.flush()


def _step(values: Floats) -> float:
    rms = float(np.sqrt(np.square(values).mean()))
    return max(STEP_SHARE * rms, float(np.abs(values).max()) / 127, 1e-12)
