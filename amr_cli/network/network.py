"""The network, in three steps: frames to embeddings, text to vectors, and both to potentials."""

from typing import NamedTuple

from torch import Tensor, nn
from torch.nn import functional

from amr_cli.network.alignment import Alignment, log_odds
from amr_cli.network.detr import DetrBranch
from amr_cli.network.memory import MemoryEncoder
from amr_cli.network.segmental import SegmentalHead
from amr_cli.network.settings import NetworkSettings


class NetworkOutput(NamedTuple):
    """For Q queries on B recordings."""

    embeddings: Tensor
    """(B, L, alignment_width): the frames in the space that they share with captions."""
    alignment: Tensor
    """(Q, L): the log-odds that each frame, taken alone, matches."""
    memory: Tensor
    """(Q, L, width)"""
    scores: Tensor
    """(Q, L, 4): onset, offset, background and content; all zero without a CRF."""


class Network(nn.Module):
    """Masks are False on padding."""

    def __init__(
        self, audio_width: int, text_width: int, sounds: int, settings: NetworkSettings
    ) -> None:
        super().__init__()
        self.settings = settings
        self.alignment = Alignment(audio_width, text_width, sounds, settings)
        self.memory = MemoryEncoder(text_width, settings)
        self.segmental = SegmentalHead(text_width, settings) if settings.crf else None
        self.detr = (
            DetrBranch(settings.width, settings.heads, settings.detr) if settings.detr else None
        )

    def embed(self, frames: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """(B, L, audio_width) -> embeddings (B, L, alignment_width) and states (B, L, width)."""
        hidden, embeddings = self.alignment.frames(frames, mask)
        return embeddings, self.memory.from_frames(hidden)

    def vectors(self, tokens: Tensor, token_mask: Tensor) -> Tensor:
        """(Q, T, text_width) -> (Q, clauses, alignment_width + 1), the last column a bias."""
        split = self.alignment.clauses
        whole = _sentences(tokens, token_mask)[:, None]
        return self.alignment.vectors(split(tokens, token_mask) if split else whole)

    def potentials(
        self, states: Tensor, alignment: Tensor, mask: Tensor, tokens: Tensor, token_mask: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each query's states (Q, L, width) and alignment (Q, L, inputs) -> memory and scores."""
        memory = self.memory(states, alignment, mask, tokens, token_mask)
        if self.segmental is None:
            return memory, functional.pad(0 * alignment[..., :1], (3, 0))
        return memory, self.segmental(memory, _sentences(tokens, token_mask))

    def forward(
        self, frames: Tensor, mask: Tensor, tokens: Tensor, token_mask: Tensor, owners: Tensor
    ) -> NetworkOutput:
        """All three steps. owners (Q,) gives each query's recording."""
        embeddings, states = self.embed(frames, mask)
        vectors = self.vectors(tokens, token_mask)
        alignment = log_odds(embeddings.index_select(0, owners), vectors).amin(-1)
        own = states.index_select(0, owners), alignment[..., None], mask.index_select(0, owners)
        return NetworkOutput(embeddings, alignment, *self.potentials(*own, tokens, token_mask))

    def duration_prior(self) -> Tensor | None:
        """(max_span,), if the network has one."""
        return self.segmental.duration() if self.segmental and self.segmental.duration else None


def _sentences(tokens: Tensor, token_mask: Tensor) -> Tensor:
    return (tokens * token_mask[..., None]).sum(1)
