"""The parts of a network that read a query, fitted to the vocabulary before training."""

import numpy as np
import torch
from torch import Tensor

from amr_cli.network.clauses import Clauses
from amr_cli.network.lexicon import Lexicon
from amr_cli.synthesis.bank import pick
from amr_cli.synthesis.queries import JOINERS
from amr_cli.training.data import TrainingData

JOINED_QUERIES = 2000


def fill_lexicon(lexicon: Lexicon, sounds: tuple[str, ...], known: int, data: TrainingData) -> None:
    """The first `known` sounds came with another model; of those, only taught ones train."""

    def sentences(name: str) -> Tensor:
        return torch.from_numpy(data.sentences(data.vocabulary.training_wordings(name)))

    if not known:
        return lexicon.fit([sentences(name) for name in sounds])
    for row in range(known, len(sounds)):
        lexicon.add(row, sentences(sounds[row]))
    # Adam would blow the faint gradients of the other sounds up into full steps.
    taught = torch.tensor([name in data.sounds for name in sounds])[:, None]
    lexicon.vectors.register_hook(lambda gradient: gradient * taught.to(gradient.device))


def fit_clauses(clauses: Clauses, data: TrainingData, seed: int) -> None:
    """On wordings that are joined at random, against every token of the wordings alone."""
    rng = np.random.default_rng([seed, 3])
    wordings = [
        text.rstrip(".") for name in data.sounds for text in data.vocabulary.training_wordings(name)
    ]
    joiners = []
    for _ in range(JOINED_QUERIES):
        first, second = pick(wordings, rng), pick(wordings, rng)
        # The joining word takes the place of the first wording's end mark.
        place = len(data.source.encode_text(first)) - 1
        joiners.append(data.source.encode_text(pick(JOINERS, rng).format(first, second))[place])
    others = np.concatenate([data.source.encode_text(text) for text in wordings])
    clauses.fit(torch.from_numpy(np.stack(joiners)), torch.from_numpy(others))
