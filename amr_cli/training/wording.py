"""The parts of a network that read a query, fitted to the vocabulary before training."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from amr_cli.model.known_sounds import KnownSounds, words_of
from amr_cli.network.lexicon import Lexicon
from amr_cli.support.arrays import unit_rows
from amr_cli.training.data import TrainingData


def known_sounds(
    rows: Sequence[str], data: TrainingData, inherited: KnownSounds | None
) -> KnownSounds:
    """Each sound's wordings, after any that came with another model."""
    own = {name: (name, *data.wordings.own_captions(name)) for name in data.taught}
    worded = [(rows.index(name), text) for name, texts in own.items() for text in texts]
    captions = unit_rows(data.sentences([text for _, text in worded]))
    owners = np.array([owner for owner, _ in worded])
    words = frozenset(word for texts in own.values() for word in words_of(" ".join(texts)))
    listed = {name: sound for name, sound in data.wordings.sounds.items() if name in own}
    others: dict[str, int | None]
    others = {term: rows.index(name) for name, sound in listed.items() for term in sound.others}
    others |= {term: None for sound in listed.values() for term in sound.despite_others}
    if inherited is None:
        return KnownSounds(captions, owners, np.empty((0, 0)), words, others)
    # A source that the user teaches is no longer unknown.
    taught = {found[0] for _, text in worded if (found := inherited.refused_term(text))}
    return KnownSounds(
        np.vstack([inherited.captions, captions]),
        np.append(inherited.owners, owners),
        inherited.embeddings,
        # The new words alone are too few to check spelling against.
        inherited.words and inherited.words | words,
        {term: row for term, row in inherited.refused_terms.items() if term not in taught} | others,
    )


def fill_lexicon(lexicon: Lexicon, sounds: tuple[str, ...], known: int, data: TrainingData) -> None:
    """The first `known` sounds came with another model; of those, only taught ones train."""

    def sentences(name: str) -> Tensor:
        return torch.from_numpy(data.sentences(data.wordings.training_wordings(name)))

    if not known:
        return lexicon.fit([sentences(name) for name in sounds])
    for row in range(known, len(sounds)):
        lexicon.add(row, sentences(sounds[row]))
    # Adam normalises gradients, so even the tiny ones of the other sounds would move them.
    taught = torch.tensor([name in data.taught for name in sounds])[:, None]
    lexicon.vectors.register_hook(lambda gradient: gradient * taught.to(gradient.device))
