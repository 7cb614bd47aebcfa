"""Splitting a query for two sounds at once, such as "a man talks while music plays"."""

import torch
from torch import Tensor, nn

from amr_cli.network.layers import HIDDEN

MARGIN = 1.0  # A wrong split costs more than a missed one, since most queries name one sound.


class Clauses(nn.Module):
    """A linear probe finds the word that joins two sounds.

    Token states know their context, so it can tell that word from the "and" of "pots and pans".
    It only runs in models that have one; new models read sentences by rules instead.
    """

    probe: Tensor
    bias: Tensor

    def __init__(self, text_width: int) -> None:
        super().__init__()
        self.register_buffer("probe", torch.zeros(text_width))
        self.register_buffer("bias", torch.zeros(()))

    def forward(self, tokens: Tensor, token_mask: Tensor) -> Tensor:
        """(Q, T, text_width), (Q, T) -> the sum of each clause's states, (Q, 2, text_width).

        A query for one sound is both of its clauses.
        """
        joining = torch.where(token_mask, tokens @ self.probe + self.bias, HIDDEN)
        odds, place = joining.max(1, keepdim=True)
        places = torch.arange(tokens.shape[1], device=tokens.device)
        sides = torch.stack([places < place, places > place], dim=1)
        members = (sides | (odds <= MARGIN)[..., None]) & token_mask[:, None]
        return members.to(tokens.dtype) @ tokens
