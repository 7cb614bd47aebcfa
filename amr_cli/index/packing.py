"""What an index keeps of a recording, as bytes.

A *block* holds ten seconds of all that the CRF needs. A *coarse* embedding is the mean of a
second's, which is enough to say where to look.
"""

import zlib
from collections.abc import Sequence

import numpy as np

from amr_cli.features.recording import Embedded
from amr_cli.support.arrays import Floats, Ints, dot_rows

BLOCK_SECONDS = 10
COARSE_SCALE = 127
STEP_SHARE = 0.08
"""The quantiser's step, as a share of the values' RMS."""


def pack_block(embedded: Embedded, levels: Floats) -> bytes:
    """The two steps, the levels, and each frame's int8 change from the last, Huffman-coded."""
    steps = np.array([_step(values) for values in embedded], "<f4")
    codes = np.hstack(
        [np.rint(values / step) for values, step in zip(embedded, steps, strict=True)]
    )
    # A change that overflows wraps round, and so does the sum that undoes it.
    changes = np.diff(codes.astype(np.int8), axis=0, prepend=np.int8(0))
    coder = zlib.compressobj(strategy=zlib.Z_HUFFMAN_ONLY, memLevel=9)
    plain = steps.tobytes() + levels.astype("<f2").tobytes() + changes.tobytes()
    return coder.compress(plain) + coder.flush()


def unpack_blocks(
    blocks: Sequence[bytes], length: int, widths: tuple[int, int]
) -> tuple[Embedded, Floats]:
    """Consecutive blocks that hold `length` frames. Raises ValueError if they are damaged."""
    embedded = Embedded(*(np.empty((length, width), np.float32) for width in widths))
    levels, first = np.empty(length, np.float16), 0
    for block in blocks:
        try:
            plain = zlib.decompress(block)
        except zlib.error as error:
            raise ValueError(error) from error
        steps = np.frombuffer(plain, "<f4", 2)
        frames = (len(plain) - steps.nbytes) // (levels.itemsize + sum(widths))
        rows = slice(first, first := first + frames)
        levels[rows] = np.frombuffer(plain, "<f2", frames, steps.nbytes)
        changes = np.frombuffer(plain, np.int8, offset=steps.nbytes + levels[rows].nbytes)
        codes = changes.reshape(frames, -1).cumsum(0, dtype=np.int8)
        np.multiply(codes[:, : widths[0]], steps[0], out=embedded.embeddings[rows])
        np.multiply(codes[:, widths[0] :], steps[1], out=embedded.states[rows])
    if first != length:
        raise ValueError(f"{length - first} frames are missing")
    return embedded, levels


def pack_coarse(embeddings: Floats, frame_rate: int) -> bytes:
    """(L, width) -> int8 (seconds, width), made up to whole blocks with the last frame."""
    padding = (0, -len(embeddings) % (BLOCK_SECONDS * frame_rate)), (0, 0)
    seconds = np.pad(embeddings, padding, "edge").reshape(-1, frame_rate, embeddings.shape[1])
    codes: Ints = np.rint(COARSE_SCALE * seconds.mean(1)).astype(np.int8)
    return codes.tobytes()


def coarse_log_odds(coarse: bytes, vectors: Floats) -> Floats:
    """A query's vectors (phrases, width + 1) against packed seconds: (phrases, seconds)."""
    weights, biases = vectors[:, :-1] / COARSE_SCALE, vectors[:, -1:]
    seconds = np.frombuffer(coarse, np.int8).reshape(-1, weights.shape[1])
    return dot_rows(weights, seconds.astype(np.float32)) + biases


def _step(values: Floats) -> float:
    rms = float(np.sqrt(np.square(values).mean()))
    return max(STEP_SHARE * rms, float(np.abs(values).max()) / 127, 1e-12)
