"""The DETR branch: slots that each propose one span, on the shared memory."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from amr_cli.network.layers import Attention, hide, perceptron
from amr_cli.network.settings import DetrSettings

HIGHEST_FREQUENCY = 400.0
NARROWEST_FOCUS = 0.01
FORMAT_1_NAMES = {"confer": "self_attention", "read": "cross_attention", "think": "feedforward"}


class Slots(NamedTuple):
    spans: Tensor
    """(layers, Q, slots, 2): centre and width, as shares of the recording."""
    logits: Tensor
    """(layers, Q, slots)"""
    saliency: Tensor
    """(Q, L)"""


def edges(spans: Tensor) -> Tensor:
    """(..., 2) as centre and width -> (..., 2) as start and end."""
    centre, width = spans.unbind(-1)
    return torch.stack([centre - width / 2, centre + width / 2], dim=-1)


def sinusoids(positions: Tensor, width: int) -> Tensor:
    """(...) between 0 and 1 -> (..., width)"""
    frequencies = HIGHEST_FREQUENCY ** torch.linspace(0, 1, width // 2, device=positions.device)
    angles = positions[..., None] * frequencies
    return torch.cat([angles.sin(), angles.cos()], dim=-1)


class DecoderLayer(nn.Module):
    """Slots attend to each other and to the memory around their spans, and move the spans."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.from_span = perceptron(width, width, width)
        self.self_attention, self.cross_attention = Attention(width, heads), Attention(width, heads)
        self.feedforward = nn.Sequential(nn.LayerNorm(width), perceptron(width, 4 * width, width))
        self.norm = nn.LayerNorm(width)
        self.classify = nn.Linear(width, 1)
        self.resize = perceptron(width, width, 2)
        self.point = nn.Linear(width, 2 * width)
        self.log_focus = nn.Parameter(torch.linspace(-1, 1, heads)[:, None, None])
        nn.init.zeros_(self.resize[-1].get_parameter("weight"))
        nn.init.zeros_(self.resize[-1].get_parameter("bias"))
        self.register_load_state_dict_pre_hook(_rename_from_format_1)  # type: ignore[no-untyped-call]

    def forward(
        self, slots: Tensor, spans: Tensor, memory: Tensor, positions: Tensor, padding: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """New slots (Q, S, W), spans (Q, S, 2) and logits (Q, S)."""
        width = slots.shape[-1]
        slots = slots + self.from_span(sinusoids(spans, width // 2).flatten(-2))
        slots = self.self_attention(slots, self.norm(slots))
        # Attention starts out near each slot's own span; plain DETR needs hundreds of epochs
        # to learn that much.
        spread = spans[..., 1:] + NARROWEST_FOCUS
        near = -(((positions[:, None] - spans[..., :1]) / spread) ** 2) / 2
        slots = self.cross_attention(slots, memory, near[:, None] * self.log_focus.exp() + padding)
        slots = slots + self.feedforward(slots)
        states = self.norm(slots)

        # Each edge goes to the mean position of the frames that the slot points at.
        pointers = self.point(states).unflatten(-1, (2, width)).transpose(1, 2)
        pointed = (pointers @ memory[:, None].mT * width**-0.5 + near[:, None] + padding).softmax(
            -1
        )
        start, end = (pointed * positions[:, None, None]).sum(-1).float().unbind(1)
        rough = torch.stack([(start + end) / 2, (end - start).abs() + NARROWEST_FOCUS / 2], dim=-1)
        spans = (rough.logit(1e-4) + self.resize(states)).sigmoid()
        return slots, spans, self.classify(states)[..., 0].float()


def _rename_from_format_1(_: nn.Module, state: dict[str, Tensor], prefix: str, *__: object) -> None:
    for old, new in FORMAT_1_NAMES.items():
        for key in [key for key in state if key.startswith(f"{prefix}{old}.")]:
            state[key.replace(prefix + old, prefix + new, 1)] = state.pop(key)


class DetrBranch(nn.Module):
    def __init__(self, width: int, heads: int, settings: DetrSettings) -> None:
        super().__init__()
        centres = (torch.arange(settings.slots) + 0.5) / settings.slots
        self.anchors = nn.Parameter(
            torch.stack([centres, torch.full_like(centres, 0.1)], 1).logit()
        )
        self.from_position = nn.Linear(width, width)
        self.layers = nn.ModuleList(DecoderLayer(width, heads) for _ in range(settings.layers))
        self.saliency = nn.Linear(width, 1)

    def forward(self, memory: Tensor, mask: Tensor) -> Slots:
        """memory (Q, L, W) and mask (Q, L). Positions are added here and nowhere else."""
        positions = (mask.cumsum(1) - 0.5) / mask.sum(1, keepdim=True)
        placed = memory + self.from_position(sinusoids(positions, memory.shape[-1]))
        spans = self.anchors.sigmoid().expand(len(memory), -1, -1)
        slots = memory.new_zeros(*spans.shape[:2], memory.shape[-1])
        every_span, every_logit = [], []
        for layer in self.layers:
            slots, spans, logits = layer(slots, spans, placed, positions, hide(mask))
            every_span.append(spans)
            every_logit.append(logits)
            spans = spans.detach()
        saliency = self.saliency(memory)[..., 0].float()
        return Slots(torch.stack(every_span), torch.stack(every_logit), saliency)
