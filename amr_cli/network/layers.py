"""Residual blocks. Neither knows a frame's position or the recording's length."""

import torch
from torch import Tensor, nn
from torch.nn import functional

HIDDEN = -1e4  # An attention bias that still fits half precision.


class LocalBlock(nn.Module):
    """A dilated convolution of three taps, written as one matrix product."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.norm = nn.LayerNorm(width)
        self.mix = nn.Sequential(nn.Linear(3 * width, width), nn.GELU(), nn.Linear(width, width))

    def forward(self, frames: Tensor, mask: Tensor) -> Tensor:
        """(B, L, W), (B, L) -> (B, L, W). Padding looks like the void past either end."""
        now = self.norm(frames) * mask[..., None]
        padded = functional.pad(now, (0, 0, self.dilation, self.dilation))
        past, future = padded[:, : -2 * self.dilation], padded[:, 2 * self.dilation :]
        mixed: Tensor = self.mix(torch.cat([past, now, future], dim=-1))
        return frames + mixed


class Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))

    def forward(self, targets: Tensor, sources: Tensor, bias: Tensor | None = None) -> Tensor:
        """(B, M, W) attends to (B, N, W), with a bias that broadcasts to (B, heads, M, N)."""
        query, key, value = (
            states.unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for states in (self.query(self.norm(targets)), self.key(sources), self.value(sources))
        )
        heads = functional.scaled_dot_product_attention(query, key, value, bias)
        attended: Tensor = self.out(heads.transpose(1, 2).flatten(2))
        return targets + attended


def hide(mask: Tensor) -> Tensor:
    """(B, N), True where real -> an attention bias (B, 1, 1, N)."""
    return torch.where(mask, 0.0, HIDDEN)[:, None, None]


def perceptron(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.GELU(), nn.Linear(hidden, outputs))
