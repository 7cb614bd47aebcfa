"""The network's steps for one recording and one query, as torch runs them and ONNX traces them."""

import torch
from torch import Tensor, nn

from amr_cli.network.network import Network


class _Step(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network
        self.train(network.training)

    def _with_prior(self, scores: Tensor) -> tuple[Tensor, ...]:
        prior = self.network.duration_prior()
        return (scores,) if prior is None else (scores, prior)


class Embed(_Step):
    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """(L, audio_width) -> (L, alignment_width), (L, width)"""
        embeddings, states = self.network.embed(*batch_of_one(frames))
        return embeddings[0], states[0]


class Vectors(_Step):
    def forward(self, tokens: Tensor) -> tuple[Tensor]:
        """(T, text_width) -> (clauses, alignment_width + 1)"""
        return (self.network.vectors(*batch_of_one(tokens))[0],)


class Scores(_Step):
    def forward(self, states: Tensor, alignment: Tensor, tokens: Tensor) -> tuple[Tensor, ...]:
        """(L, width), (L, inputs), (T, text_width) -> (L, 4), and any duration prior."""
        states, mask = batch_of_one(states)
        _, scores = self.network.potentials(states, alignment[None], mask, *batch_of_one(tokens))
        return self._with_prior(scores[0])


class AllSteps(_Step):
    """The `head.onnx` of an exported model, which other languages call."""

    def forward(self, frames: Tensor, tokens: Tensor, token_mask: Tensor) -> tuple[Tensor, ...]:
        """(L, audio_width), (Q, T, text_width), (Q, T) -> (Q, L, 5), and any duration prior."""
        owners = torch.zeros_like(token_mask[:, 0], dtype=torch.long)
        output = self.network(*batch_of_one(frames), tokens, token_mask, owners)
        return self._with_prior(torch.cat([output.scores, output.alignment[..., None]], dim=-1))


def batch_of_one(rows: Tensor) -> tuple[Tensor, Tensor]:
    """(N, width) -> (1, N, width), and its mask."""
    return rows[None], torch.ones_like(rows[None, :, 0], dtype=torch.bool)
