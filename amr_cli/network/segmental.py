"""The frame-level head, with the paper's optional additions to psi."""

import math

import torch
from torch import Tensor, nn

from amr_cli.network.layers import perceptron
from amr_cli.network.settings import NetworkSettings

DURATION_BINS_PER_OCTAVE = 2


class DurationTable(nn.Module):
    """A free score for each band of lengths."""

    def __init__(self, max_span: int) -> None:
        super().__init__()
        lengths = range(1, max_span + 1)
        self.bins = [int(DURATION_BINS_PER_OCTAVE * math.log2(length)) for length in lengths]
        self.scores = nn.Parameter(torch.zeros(self.bins[-1] + 1))

    def forward(self) -> Tensor:
        return self.scores[self.bins]


class LogNormalDuration(nn.Module):
    def __init__(self, max_span: int) -> None:
        super().__init__()
        self.max_span = max_span
        self.centre = nn.Parameter(torch.tensor(math.log(max_span) / 2))
        self.log_spread = nn.Parameter(torch.tensor(0.0))

    def forward(self) -> Tensor:
        logs = torch.arange(1, self.max_span + 1, device=self.centre.device).log()
        return (-(((logs - self.centre) / self.log_spread.exp()) ** 2) / 2 - logs).log_softmax(0)


class SpanContent(nn.Module):
    """Audio-text agreement for each frame. It is linear, so its mean is that of the span."""

    def __init__(self, width: int, text_width: int) -> None:
        super().__init__()
        self.audio = nn.Linear(width, width)
        self.text = nn.Linear(text_width, width)

    def forward(self, memory: Tensor, sentences: Tensor) -> Tensor:
        text = self.text(nn.functional.normalize(sentences, dim=-1))
        agreement: Tensor = (self.audio(memory) * text[:, None]).sum(-1)
        return agreement


class SegmentalHead(nn.Module):
    def __init__(self, text_width: int, settings: NetworkSettings) -> None:
        super().__init__()
        self.scores = perceptron(settings.width, settings.width, 3)
        self.segment_bias = nn.Parameter(torch.tensor(-6.0))
        self.content = SpanContent(settings.width, text_width) if settings.span_content else None
        self.duration: nn.Module | None = None
        if settings.max_span and settings.duration_prior != "none":
            kind = DurationTable if settings.duration_prior == "table" else LogNormalDuration
            self.duration = kind(settings.max_span)

    def forward(self, memory: Tensor, sentences: Tensor) -> Tensor:
        """(Q, L, width), (Q, text_width) -> onset, offset, background and content, (Q, L, 4)."""
        onset, offset, background = self.scores(memory).float().unbind(-1)
        content = self.content(memory, sentences) if self.content else torch.zeros_like(onset)
        return torch.stack([onset, offset + self.segment_bias, background, content], dim=-1)
