"""`sounds.safetensors`: a sample of what a model was taught."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from amr_cli.support.arrays import Floats, Ints, unit_rows
from amr_cli.support.errors import AmrError
from amr_cli.support.files import atomic

KNOWN_SOUNDS = "sounds.safetensors"
FAMILIAR_COSINE = 0.55  # About one in twenty of the held-out wordings of known sounds falls below.


@dataclass(frozen=True)
class KnownSounds:
    captions: Floats
    """(N, text_width): unit sentence vectors."""
    owners: Ints
    """(N,): the index of each caption's sound in the manifest."""
    embeddings: Floats
    """(M, alignment_width): frames from training, which fine-tuning rehearses."""

    @classmethod
    def read(cls, folder: Path) -> "KnownSounds | None":
        if not (folder / KNOWN_SOUNDS).exists():
            return None
        try:
            arrays = safetensors.numpy.load_file(folder / KNOWN_SOUNDS)
        except SafetensorError as error:
            raise AmrError(f"{folder / KNOWN_SOUNDS}: damaged") from error
        return cls(arrays["captions"].astype(np.float32), arrays["owners"], arrays["embeddings"])

    def write(self, folder: Path) -> None:
        arrays: dict[str, NDArray[Any]] = {
            "captions": self.captions.astype(np.float16),
            "owners": self.owners.astype(np.int32),
            "embeddings": self.embeddings.astype(np.float16),
        }
        with atomic(folder / KNOWN_SOUNDS) as scratch:
            scratch.write_bytes(safetensors.numpy.save(arrays))

    def nearest(self, tokens: Floats, count: int) -> tuple[list[int], bool]:
        """The sounds that are worded most like a query, and whether the first is close."""
        cosines = self.captions @ unit_rows(tokens.sum(0))
        sounds = dict.fromkeys(self.owners[np.argsort(-cosines)].tolist())
        return list(sounds)[:count], bool(cosines.max() >= FAMILIAR_COSINE)
