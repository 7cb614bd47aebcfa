"""`sounds.safetensors`: a sample of what a model was taught."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from amr_cli.support.arrays import Floats, Ints, dot_rows, unit_rows
from amr_cli.support.errors import AmrError
from amr_cli.support.files import atomic

KNOWN_SOUNDS = "sounds.safetensors"


@dataclass(frozen=True)
class KnownSounds:
    captions: Floats
    """(N, text_width): unit sentence vectors."""
    owners: Ints
    """(N,): the index of each caption's sound in the manifest's `rows`."""
    embeddings: Floats
    """(M, alignment_width): frames from training, which fine-tuning rehearses."""
    words: frozenset[str] = frozenset()
    """Every word of its wordings, for checking a query's spelling. If empty, it is not checked."""

    @classmethod
    def read(cls, folder: Path) -> "KnownSounds | None":
        if not (folder / KNOWN_SOUNDS).exists():
            return None
        try:
            arrays = safetensors.numpy.load_file(folder / KNOWN_SOUNDS)
        except SafetensorError as error:
            raise AmrError(f"{folder / KNOWN_SOUNDS}: damaged") from error
        words = frozenset(bytes(arrays.get("words", b"")).decode().split())
        captions = arrays["captions"].astype(np.float32)
        return cls(captions, arrays["owners"], arrays["embeddings"], words)

    def write(self, folder: Path) -> None:
        arrays: dict[str, NDArray[Any]] = {
            "captions": self.captions.astype(np.float16),
            "owners": self.owners.astype(np.int32),
            "embeddings": self.embeddings.astype(np.float16),
            "words": np.frombuffer(" ".join(sorted(self.words)).encode(), np.uint8),
        }
        with atomic(folder / KNOWN_SOUNDS) as scratch:
            scratch.write_bytes(safetensors.numpy.save(arrays))

    def nearest(self, tokens: Floats) -> tuple[int, float]:
        """The sound that is worded most like a query, and the cosine of the two wordings."""
        cosines = self._cosines(tokens)
        return int(self.owners[cosines.argmax()]), float(cosines.max())

    def ranked(self, tokens: Floats) -> list[int]:
        """All sounds, the nearest first."""
        return list(dict.fromkeys(self.owners[np.argsort(-self._cosines(tokens))].tolist()))

    def _cosines(self, tokens: Floats) -> Floats:
        cosines: Floats = dot_rows(unit_rows(tokens.sum(0, keepdims=True)), self.captions)[0]
        return cosines


def words_of(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", text.casefold())
