"""`sounds.safetensors`: a sample of what a model was taught."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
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
ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|s|e|ly)$")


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
    refused_terms: Mapping[str, int | None] = field(default_factory=dict)
    """Words for sources that the model cannot tell, each with the row of the nearest sound.

    None marks a longer term that is no such source, such as "german shepherd".
    """
    lexicon: Floats | None = None
    """(rows, text_width + 1): weights and a bias that rank the sounds as the network does."""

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
        others, lexicon = json.loads(bytes(arrays.get("others", b"{}"))), arrays.get("lexicon")
        return cls(captions, arrays["owners"], arrays["embeddings"], words, others, lexicon)

    def write(self, folder: Path) -> None:
        arrays: dict[str, NDArray[Any]] = {
            "captions": self.captions.astype(np.float16),
            "owners": self.owners.astype(np.int32),
            "embeddings": self.embeddings.astype(np.float16),
            "words": np.frombuffer(" ".join(sorted(self.words)).encode(), np.uint8),
            "others": np.frombuffer(json.dumps(self.refused_terms).encode(), np.uint8),
        }
        if self.lexicon is not None:
            arrays["lexicon"] = self.lexicon
        with atomic(folder / KNOWN_SOUNDS) as scratch:
            scratch.write_bytes(safetensors.numpy.save(arrays))

    def caption_cosines(self, tokens: Floats) -> Floats:
        """(N,): between a phrase and each known wording."""
        cosines: Floats = dot_rows(sentence_vector(tokens), self.captions)[0]
        return cosines

    def top_class(self, tokens: Floats) -> int:
        """The row of the sound that has the largest share in a phrase's vector."""
        if self.lexicon is None:
            return int(self.owners[self.caption_cosines(tokens).argmax()])
        return int((self.lexicon @ np.append(sentence_vector(tokens), np.float32(1))).argmax())

    def new_words(self, phrase: str) -> list[str]:
        """Those of a phrase that are in no wording, whatever their ending."""
        unlisted = [word for word in words_of(phrase) if self.words and word not in self.words]
        return [word for word in unlisted if ENDING.sub("", word) not in self._stems]

    @cached_property
    def _stems(self) -> frozenset[str]:
        return frozenset(ENDING.sub("", word) for word in self.words)

    def refused_term(self, phrase: str) -> tuple[str, int] | None:
        """The longest of `refused_terms` that is in a phrase, in the singular or the plural."""
        text = f" {' '.join(words_of(phrase))} "
        found = [term for term in self.refused_terms if any(form in text for form in _forms(term))]
        term = max(found, key=len, default="")
        row = self.refused_terms.get(term)
        return None if row is None else (term, row)


def sentence_vector(tokens: Floats) -> Floats:
    """(T, text_width) -> (1, text_width)"""
    return unit_rows(tokens.sum(0, keepdims=True))


def _forms(term: str) -> tuple[str, ...]:
    return f" {term} ", f" {term}s ", f" {term}es ", f" {term.removesuffix('y')}ies "


def words_of(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", text.casefold())
