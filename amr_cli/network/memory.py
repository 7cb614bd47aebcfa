"""The cross-attention encoder, which conditions each frame on the query."""

import torch
from torch import Tensor, nn

from amr_cli.network.layers import Attention, LocalBlock, hide
from amr_cli.network.settings import NetworkSettings


class MemoryEncoder(nn.Module):
    def __init__(self, text_width: int, settings: NetworkSettings) -> None:
        super().__init__()
        width = settings.width
        self.token_dropout = settings.token_dropout
        self.from_frames = nn.Linear(settings.alignment_width, width)
        self.from_alignment = nn.Linear(3, width)
        context_width = settings.alignment_inputs - 1
        self.from_context = nn.Linear(context_width, width, bias=False) if context_width else None
        self.from_tokens = nn.Sequential(nn.LayerNorm(text_width), nn.Linear(text_width, width))
        # A frame that matches no word needs somewhere else to put its attention.
        self.no_word = nn.Parameter(torch.zeros(1, 1, width))
        self.attention = nn.ModuleList(
            Attention(width, settings.heads) for _ in range(settings.attention_layers)
        )
        self.blocks = nn.ModuleList(LocalBlock(width, d) for d in settings.dilations)
        self.norm = nn.LayerNorm(width)

    def forward(
        self, frames: Tensor, alignment: Tensor, mask: Tensor, tokens: Tensor, token_mask: Tensor
    ) -> Tensor:
        """The memory (Q, L, width) of Q queries.

        frames (Q, L, width) have been through `from_frames`, once for all queries of a
        recording. alignment is (Q, L, 1), with a sentence's context and the surroundings after it
        if the network takes those;
        mask (Q, L); tokens (Q, T, text_width); token_mask (Q, T).
        """
        odds = alignment[..., :1]
        memory = frames + self.from_alignment(
            torch.cat([odds / 2, 4 * odds.sigmoid(), odds.relu()], dim=-1)
        )
        if self.from_context and alignment.shape[-1] > 1:
            memory = memory + self.from_context(alignment[..., 1:])

        if self.training:
            token_mask = token_mask & (torch.rand_like(odds[:, 0]) >= self.token_dropout)
        words = torch.cat(
            [self.no_word.expand(tokens.shape[0], 1, -1), self.from_tokens(tokens)], 1
        )
        bias = nn.functional.pad(hide(token_mask), (1, 0))
        for attention in self.attention:
            memory = attention(memory, words, bias)
        for block in self.blocks:
            memory = block(memory, mask)
        normalised: Tensor = self.norm(memory)
        return normalised
