"""What kind of thing a phrase is, by a logistic regression on its meaning and its familiarity."""

from functools import cache
from typing import Literal, get_args

import numpy as np
import safetensors.numpy

from amr_cli.model.known_sounds import KnownSounds, sentence_vector, words_of
from amr_cli.model.stored import bundled_folder
from amr_cli.support.arrays import Floats

PhraseKind = Literal["sound", "unknown", "foreign", "description", "speaker", "topic"]
"""models/phrases.toml explains each, and holds the examples that `make phrases` fits."""

KINDS: tuple[PhraseKind, ...] = get_args(PhraseKind)
WEIGHTS = "phrases.safetensors"
"""(kinds, features) by text encoder. The features are `familiarity`, then the sentence vector."""
ANY_ENCODER = "any"
"""Its weights are for `familiarity` alone, and tell only the first three kinds apart."""


def classify(phrase: str, tokens: Floats, known: KnownSounds, encoder: str) -> PhraseKind:
    weights = _weights().get(encoder, _weights()[ANY_ENCODER])
    return KINDS[(weights @ features(phrase, tokens, known)[: weights.shape[1]]).argmax()]


def features(phrase: str, tokens: Floats, known: KnownSounds) -> Floats:
    return np.append(familiarity(phrase, tokens, known), sentence_vector(tokens))


def familiarity(phrase: str, tokens: Floats, known: KnownSounds) -> Floats:
    """How a phrase compares with a model's own wordings, so that taught sounds are known too."""
    cosine, words = known.caption_cosines(tokens).max(), words_of(phrase) or [phrase]
    new_share = len(known.new_words(phrase)) / len(words)
    not_ascii = np.mean([not word.isascii() for word in words])
    # A rare, foreign or misspelt word takes several tokens.
    tokens_a_word = np.log(len(tokens) / (len(words) + 2))
    return np.array([1, cosine, cosine**4, new_share, new_share > 0, not_ascii, tokens_a_word])


@cache
def _weights() -> dict[str, Floats]:
    return safetensors.numpy.load_file(bundled_folder() / WEIGHTS)
