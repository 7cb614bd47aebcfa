"""The DETR branch's losses, after Hungarian matching of slots to reference spans."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch.nn import functional

from amr_cli.network.detr import Slots, edges
from amr_cli.support.arrays import Ints

ClassLoss = Literal["cross-entropy", "quality-focal", "varifocal"]

WEIGHTS = {"l1": 10.0, "giou": 1.0, "class": 4.0, "saliency": 1.0}
EMPTY_SLOT_WEIGHT = 0.1
VARIFOCAL_ALPHA = 0.75


def detr_loss(slots: Slots, references: Sequence[Ints], mask: Tensor, kind: ClassLoss) -> Tensor:
    """The weighted sum over all decoder layers. References are in frames."""
    targets = np.zeros((len(references), max(1, *map(len, references)), 2), dtype=np.float32)
    inside = np.zeros(mask.shape, dtype=np.float32)
    for item, spans in enumerate(references):
        for number, (start, end) in enumerate(spans.tolist()):
            targets[item, number] = (start + end) / 2, end - start
            inside[item, start:end] = 1
    shares = torch.as_tensor(targets, device=mask.device) / mask.sum(1)[:, None, None]
    counts = [len(spans) for spans in references]

    salient = torch.as_tensor(inside, device=mask.device)
    saliency = functional.binary_cross_entropy_with_logits(slots.saliency[mask], salient[mask])
    loss = WEIGHTS["saliency"] * saliency
    for layer_spans, logits in zip(slots.spans, slots.logits, strict=True):
        loss = loss + _layer_loss(layer_spans, logits, shares, counts, kind)
    return loss


def overlaps(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """IoU and generalised IoU of spans given as centre and width, broadcast."""
    (start, end), (other_start, other_end) = edges(first).unbind(-1), edges(second).unbind(-1)
    shared = (end.minimum(other_end) - start.maximum(other_start)).clamp(min=0)
    union = first[..., 1] + second[..., 1] - shared
    hull = end.maximum(other_end) - start.minimum(other_start)
    return shared / union, shared / union - (hull - union) / hull


@torch.no_grad()
def match(spans: Tensor, logits: Tensor, targets: Tensor, counts: Sequence[int]) -> Tensor:
    """The cheapest pairing, as rows of item, slot and target indices: (3, pairs)."""
    proposed, wanted = spans[:, :, None], targets[:, None]
    costs = (
        WEIGHTS["l1"] * (proposed - wanted).abs().sum(-1)
        - WEIGHTS["giou"] * overlaps(proposed, wanted)[1]
        - WEIGHTS["class"] * logits.sigmoid()[..., None]
    )
    # A diverged run is left for the trainer to report, by the loss that is not finite.
    tables = costs.nan_to_num().cpu().numpy()
    pairs = [
        (item, slot, target)
        for item, count in enumerate(counts)
        for slot, target in zip(*linear_sum_assignment(tables[item, :, :count]), strict=True)
    ]
    return torch.tensor(pairs, dtype=torch.long, device=spans.device).reshape(-1, 3).T


def _layer_loss(
    spans: Tensor, logits: Tensor, targets: Tensor, counts: Sequence[int], kind: ClassLoss
) -> Tensor:
    items, slots, chosen = match(spans, logits, targets, counts)
    proposed, wanted = spans[items, slots], targets[items, chosen]
    iou, giou = overlaps(proposed, wanted)
    matched, quality = torch.zeros_like(logits), torch.zeros_like(logits)
    matched[items, slots], quality[items, slots] = 1, iou.detach()
    pairs = max(len(items), 1)
    return (
        WEIGHTS["l1"] * (proposed - wanted).abs().sum() / (2 * pairs)
        + WEIGHTS["giou"] * (1 - giou).sum() / pairs
        + WEIGHTS["class"] * class_loss(logits, matched, quality, kind).mean()
    )


def class_loss(logits: Tensor, matched: Tensor, quality: Tensor, kind: ClassLoss) -> Tensor:
    """For each slot. The two focal losses aim its confidence at its IoU, not at one."""
    if kind == "cross-entropy":
        target, weight = matched, matched + EMPTY_SLOT_WEIGHT * (1 - matched)
    elif kind == "quality-focal":
        target, weight = quality, (quality - logits.sigmoid()).square()
    else:
        empty = VARIFOCAL_ALPHA * logits.detach().sigmoid().square()
        target, weight = quality, quality + empty * (1 - matched)
    return weight * functional.binary_cross_entropy_with_logits(logits, target, reduction="none")
