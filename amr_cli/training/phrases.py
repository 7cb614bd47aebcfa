"""`make phrases`: fits the phrase classifier to models/phrases.toml and the default model."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from random import Random

import numpy as np
import safetensors.numpy
from scipy.optimize import minimize
from scipy.special import log_softmax

from amr_cli.datasets.vocabulary import Vocabulary
from amr_cli.model.known_sounds import KnownSounds, sentence_vector, words_of
from amr_cli.model.stored import bundled_folder
from amr_cli.query.classifier import ANY_ENCODER, KINDS, WEIGHTS, PhraseKind, features
from amr_cli.query.grammar import has_joiner
from amr_cli.search.api import Model
from amr_cli.support.arrays import Floats, Ints
from amr_cli.support.files import read_text

FROM_EACH_PATTERN = 80
MISSPELLINGS = 150
RIDGE = 0.1
"""Chosen by cross-validation on these examples."""


def examples(vocabulary: Vocabulary) -> list[tuple[str, PhraseKind]]:
    table, rng = tomllib.loads(read_text(bundled_folder() / "phrases.toml")), Random(0)
    texts = {kind: list(table[kind].get("phrases", ())) for kind in KINDS}
    for kind in KINDS:
        for pattern in table[kind].get("patterns", []) * FROM_EACH_PATTERN:
            texts[kind].append(
                re.sub(r"{(\w+)}", lambda m: rng.choice(table["words"][m[1]]), pattern)
            )
    names = list(vocabulary.sounds)
    held_out = (text for name in names for text in vocabulary.held_out_wordings(name))
    texts["sound"] += [text for text in held_out if not has_joiner(text)]
    texts["unknown"] += [_misspelt(name, rng) for name in rng.sample(names, MISSPELLINGS)]
    return [(text, kind) for kind in KINDS for text in dict.fromkeys(texts[kind])]


def _misspelt(name: str, rng: Random) -> str:
    """With a letter of its longest word dropped, doubled, or swapped with the next."""
    word = max(name.split(), key=len)
    at = rng.randrange(1, len(word) - 1)
    letter, following = word[at], word[at + 1]
    slip = rng.choice([following, 2 * letter + following, following + letter])
    return name.replace(word, word[:at] + slip + word[at + 2 :])


def _cases(model: Model, vocabulary: Vocabulary) -> Iterator[tuple[Floats, PhraseKind]]:
    """As the default model sees each example, and as a model that knows more or less would."""
    known, encode = KnownSounds.read(model.folder), cache(model.text_encoder.encode)
    assert known is not None
    for number, (text, kind) in enumerate(examples(vocabulary)):
        tokens = encode(text)
        yield features(text, tokens, known), kind
        if kind == "unknown" and number % 4 == 0:
            words = known.words | set(words_of(text))
            taught = replace(known, captions=sentence_vector(tokens), words=words)
            yield features(text, tokens, taught), "sound"
        if kind == "sound" and number % 8 == 0:
            unlike = known.caption_cosines(tokens).argsort()[: len(known.captions) * 9 // 10]
            untaught = replace(known, captions=known.captions[unlike], words=frozenset("a"))
            yield features(text, tokens, untaught), "unknown"


def fit(rows: Floats, labels: Ints) -> Floats:
    """Multinomial logistic regression: (N, features), (N,) -> (classes, features)."""
    targets, width = np.eye(labels.max() + 1)[labels], rows.shape[1]

    def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
        log_chances = log_softmax(rows @ flat.reshape(-1, width).T, axis=1)
        gradient = (np.exp(log_chances) - targets).T @ rows
        return -(
            targets * log_chances
        ).sum() + RIDGE * flat @ flat / 2, gradient.ravel() + RIDGE * flat

    start = np.zeros(targets.shape[1] * width)
    fitted = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B").x
    return np.asarray(fitted.reshape(-1, width), np.float32)


def default_vocabulary() -> Vocabulary:
    folder = bundled_folder()
    return Vocabulary.read(folder / "sounds.toml").with_file(folder / "audioset.toml")


def main() -> None:
    model = Model(device="cpu")
    cases = list(_cases(model, default_vocabulary()))
    rows, labels = np.array([row for row, _ in cases]), np.array([KINDS.index(k) for _, k in cases])
    count = rows.shape[1] - model.manifest.text_width
    plain = labels < KINDS.index("description")
    weights = {
        model.stored.encoders.text.source: fit(rows, labels),
        ANY_ENCODER: fit(rows[plain, :count], labels[plain]),
    }
    safetensors.numpy.save_file(weights, bundled_folder() / WEIGHTS)


if __name__ == "__main__":
    main()
