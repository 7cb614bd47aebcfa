"""Learning a new sound without the old training data, and without forgetting it."""

from collections.abc import Collection, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from amr_cli.model.known_sounds import KnownSounds
from amr_cli.network.alignment import Alignment, log_odds
from amr_cli.network.lexicon import Lexicon

CAPTIONS_A_STEP = 512
SAME_SOUND_COSINE = 0.8
ANCHOR_WEIGHT = 30.0


class Rehearsal(nn.Module):
    """Holds known captions where they were, and keeps new ones away from known sounds.

    A user's clips seldom show what their sound is not. The model's stored frames do.
    """

    captions: Tensor
    anchors: Tensor
    embeddings: Tensor
    beliefs: Tensor

    @torch.no_grad()
    def __init__(self, known: KnownSounds, names: Collection[str], start: Alignment) -> None:
        """`names` are the sounds that the model has learnt."""
        super().__init__()
        self._names = frozenset(names)
        self.register_buffer("captions", torch.tensor(known.captions))
        self.register_buffer("embeddings", torch.tensor(known.embeddings).float())
        self.register_buffer("anchors", start.eval().captions(self.captions))
        beliefs = log_odds(self.embeddings, start.vectors(self.captions)).T.sigmoid()
        self.register_buffer("beliefs", beliefs)

    def forward(
        self, student: Alignment, sentences: Tensor, sounds: Sequence[Sequence[str]]
    ) -> Tensor:
        """sentences (C, text_width) are the batch's captions, and `sounds` what each one names."""
        # A caption that is a known one in other words keeps that one's frames.
        closeness, nearest = (functional.normalize(sentences, dim=1) @ self.captions.T).max(1)
        named = closeness.new_tensor(list(map(self._names.issuperset, sounds)), dtype=torch.bool)
        targets = self.beliefs[nearest] * (named | (closeness >= SAME_SOUND_COSINE))[:, None]
        logits = log_odds(self.embeddings, student.vectors(sentences)).T
        confusion = functional.binary_cross_entropy_with_logits(logits, targets, reduction="sum")
        loss = confusion / len(self.embeddings)
        # In a lexicon only the taught sounds move, and an anchor would just hold those back.
        return loss if isinstance(student.captions, Lexicon) else loss + self._drift(student)

    def _drift(self, student: Alignment) -> Tensor:
        drawn = torch.randint(len(self.captions), (CAPTIONS_A_STEP,), device=self.captions.device)
        moves: Tensor = student.captions(self.captions[drawn]) - self.anchors[drawn]
        return ANCHOR_WEIGHT * moves.square().sum(1).mean()
