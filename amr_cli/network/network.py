"""The parts of the network, joined."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from amr_cli.network.alignment import Alignment
from amr_cli.network.detr import DetrBranch
from amr_cli.network.memory import MemoryEncoder
from amr_cli.network.segmental import SegmentalHead
from amr_cli.network.settings import NetworkSettings


class Reading(NamedTuple):
    """What the network makes of Q queries on B recordings."""

    embeddings: Tensor
    """(B, L, alignment_width): the frames in the space that they share with captions."""
    memory: Tensor
    """(Q, L, width)"""
    scores: Tensor
    """(Q, L, 5): onset, offset, background and content, all zero without a CRF; and alignment."""


class Network(nn.Module):
    def __init__(
        self, audio_width: int, text_width: int, sounds: int, settings: NetworkSettings
    ) -> None:
        super().__init__()
        self.settings = settings
        self.alignment = Alignment(audio_width, text_width, sounds, settings)
        self.memory = MemoryEncoder(text_width, settings)
        self.segmental = SegmentalHead(text_width, settings) if settings.crf else None
        self.detr = settings.detr and DetrBranch(settings.width, settings.heads, settings.detr)

    def forward(
        self, frames: Tensor, mask: Tensor, tokens: Tensor, token_mask: Tensor, owners: Tensor
    ) -> Reading:
        """frames (B, L, audio_width) and tokens (Q, T, text_width), with masks that are False
        on padding. owners (Q,) gives each query's recording.
        """
        hidden, embeddings = self.alignment.frames(frames, mask)
        sentences = (tokens * token_mask[..., None]).sum(1)
        split = self.alignment.clauses
        captions = self.alignment.captions(
            split(tokens, token_mask) if split else sentences[:, None]
        )
        cosines = (embeddings.index_select(0, owners) @ captions.mT).amin(-1)
        alignment = self.alignment.logits(cosines.float())

        heard = self.memory.from_frames(hidden).index_select(0, owners)
        memory = self.memory(heard, alignment, mask.index_select(0, owners), tokens, token_mask)
        if self.segmental:
            scores = torch.cat([self.segmental(memory, sentences), alignment[..., None]], dim=-1)
        else:
            scores = nn.functional.pad(alignment[..., None], (4, 0))
        return Reading(embeddings, memory, scores)

    def read_one(self, frames: Tensor, tokens: Tensor, token_mask: Tensor) -> Reading:
        """The same for a single recording, (L, audio_width)."""
        mask = torch.ones_like(frames[None, :, 0], dtype=torch.bool)
        owners = torch.zeros_like(token_mask[:, 0], dtype=torch.long)
        return self.forward(frames[None], mask, tokens, token_mask, owners)

    def duration_prior(self) -> Tensor | None:
        """(max_span,), if the network has one."""
        return self.segmental.duration() if self.segmental and self.segmental.duration else None
