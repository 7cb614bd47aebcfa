"""The first stage's loss: what sounds are, learnt by the alignment branch alone."""

import math
from collections import defaultdict

import torch
from torch import Tensor

from amr_cli.datasets.sources import by_recording
from amr_cli.network.network import Network
from amr_cli.support.timeline import Span, merge
from amr_cli.training.batches import UNKNOWN, Batch, sounds_of
from amr_cli.training.data import TrainingData
from amr_cli.training.objective import AlignmentObjective
from amr_cli.training.recipe import Pretraining

RAREST = 0.05  # Of the average sound's share. Rarer ones are too little known to be lifted more.


class PretrainingObjective(AlignmentObjective):
    def __init__(self, network: Network, settings: Pretraining, data: TrainingData) -> None:
        super().__init__(network)
        self._mixup = settings.mixup
        self._commonness = commonness(data) if settings.even_odds else {}

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        frames, mask, truth = self._tensors(batch.frames, batch.mask, batch.truth)
        known = truth != UNKNOWN
        if self._mixup:
            share = torch.rand(len(frames), 1, 1, device=frames.device) / 2
            frames, truth = (t.float().lerp(t.roll(1, 0).float(), share) for t in (frames, truth))
            known &= known.roll(1, 0)
        _, embeddings = self.network.alignment.frames(frames, mask)
        # A network that is handed the prior need not learn it, and a search leaves it out.
        priors = [self._commonness.get(sounds[0], 0.0) for sounds in batch.sounds]
        logits = self._logits(embeddings, batch) + embeddings.new_tensor(priors)
        return {"alignment": self._misfit(logits, truth, known, batch)}


def commonness(data: TrainingData) -> dict[str, float]:
    """The log of how long each sound is heard in training, relative to the average sound."""
    seconds: dict[str, float] = defaultdict(float)
    for asked in by_recording(data.train):
        heard: dict[str, list[Span]] = defaultdict(list)
        for item in asked:
            for name in sounds_of(item):
                for term in data.vocabulary.implied_by(name):
                    heard[term] += item.spans or ()
        for name, spans in heard.items():
            seconds[name] += sum(end - start for start, end in merge(spans))
    average = sum(seconds.values()) / len(seconds)
    return {name: math.log(total / average + RAREST) for name, total in seconds.items()}
