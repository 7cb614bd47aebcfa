"""The alignment branch: frames and captions in one space, before any cross-attention."""

import math
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from amr_cli.network.clauses import Clauses
from amr_cli.network.layers import LocalBlock, perceptron
from amr_cli.network.lexicon import Lexicon
from amr_cli.network.settings import NetworkSettings


class FrameTower(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, audio_width: int, settings: NetworkSettings) -> None:
        super().__init__()
        width = settings.alignment_width
        self.register_buffer("mean", torch.zeros(audio_width))
        self.register_buffer("deviation", torch.ones(audio_width))
        # Whole channels, since neighbouring frames would give away a single dropped value.
        self.dropout = nn.Dropout(settings.input_dropout)
        self.project = nn.Linear(audio_width, width)
        self.blocks = nn.ModuleList(LocalBlock(width, d) for d in settings.alignment_dilations)
        self.norm = nn.LayerNorm(width)
        self.embed = nn.Linear(width, width)

    def forward(self, frames: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """(B, L, audio_width) -> hidden states and unit vectors, each (B, L, alignment_width)."""
        scale = self.dropout((1 / self.deviation).expand(len(frames), 1, -1))
        hidden = self.project((frames.float() - self.mean).mul_(scale))
        for block in self.blocks:
            hidden = block(hidden, mask)
        hidden = self.norm(hidden)
        return hidden, functional.normalize(self.embed(hidden), dim=-1)


class CaptionTower(nn.Module):
    """For free captions, which name no sounds for a lexicon."""

    def __init__(self, text_width: int, width: int) -> None:
        super().__init__()
        self.direct = nn.Linear(text_width, width)
        self.detour = perceptron(text_width, 2 * width, width)

    def forward(self, sentences: Tensor) -> Tensor:
        """Sums of token states (C, text_width) -> unit vectors (C, width)."""
        sentences = functional.normalize(sentences, dim=-1) * sentences.shape[-1] ** 0.5
        return functional.normalize(self.direct(sentences) + self.detour(sentences), dim=-1)


class Alignment(nn.Module):
    def __init__(
        self, audio_width: int, text_width: int, sounds: int, settings: NetworkSettings
    ) -> None:
        super().__init__()
        self.frames = FrameTower(audio_width, settings)
        widths = text_width, settings.alignment_width
        self.captions = (
            Lexicon(*widths, sounds, settings.gains) if settings.lexicon else CaptionTower(*widths)
        )
        self.clauses = Clauses(text_width) if settings.lexicon and settings.clauses else None
        # Nearly every caption is false of a frame, so the logits start well below zero.
        self.log_scale = nn.Parameter(torch.tensor(math.log(20.0)))
        self.bias = nn.Parameter(torch.tensor(-6.0))

    def vectors(self, sentences: Tensor) -> Tensor:
        """Sums of token states (..., text_width) -> weights on an embedding, and a bias."""
        if isinstance(self.captions, Lexicon):
            return self.of_sounds(self.captions.shares(sentences))
        return self._scaled(self.captions(sentences), 0.0, 0.0)

    def of_sounds(self, shares: Tensor) -> Tensor:
        """The same for mixtures of a lexicon's sounds, (..., sounds)."""
        lexicon = cast(Lexicon, self.captions)
        if lexicon.corrections is None:
            return self._scaled(lexicon.mixed(shares), 0.0, 0.0)
        return self._scaled(lexicon.mixed(shares), *(shares @ lexicon.corrections).chunk(2, -1))

    def _scaled(self, directions: Tensor, gain: Tensor | float, bias: Tensor | float) -> Tensor:
        weights = directions.float() * (self.log_scale.exp() * (1 + gain))
        return torch.cat([weights, (self.bias + bias).expand_as(weights[..., :1])], dim=-1)


def log_odds(embeddings: Tensor, vectors: Tensor) -> Tensor:
    """(..., L, W), (..., C, W + 1) -> (..., L, C)"""
    return (embeddings @ vectors[..., :-1].mT).float() + vectors[..., None, :, -1]
