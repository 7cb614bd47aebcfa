"""The losses of one batch, each already weighted."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from amr_cli.crf.batched import BatchPotentials
from amr_cli.crf.losses import BatchPosterior
from amr_cli.network.detr_losses import detr_loss
from amr_cli.network.network import Network
from amr_cli.training.batches import UNKNOWN, Batch
from amr_cli.training.recipe import LossSettings
from amr_cli.training.rehearsal import Rehearsal


class Objective(nn.Module):
    def __init__(self, network: Network, weights: LossSettings, rehearsal: Rehearsal | None) -> None:
        super().__init__()
        self.network, self.weights, self.rehearsal = network, weights, rehearsal

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        network, weights = self.network, self.weights
        arrays = batch.frames, batch.mask, batch.tokens, batch.token_mask, batch.owners
        frames, mask, tokens, token_mask, owners, sentences, truth = (
            torch.as_tensor(array, device=network.alignment.bias.device)
            for array in (*arrays, batch.sentences, batch.truth)
        )
        reading = network(frames, mask, tokens, token_mask, owners)

        losses = {}
        if weights.alignment:
            captions = network.alignment.captions(sentences)
            logits = network.alignment.logits((captions @ reading.embeddings.mT).mT.float())
            total = functional.binary_cross_entropy_with_logits(
                logits, truth, weight=(truth != UNKNOWN).float(), reduction="sum"
            )
            losses["alignment"] = weights.alignment * total / mask.sum()
        if network.segmental:
            posterior = BatchPosterior(self._potentials(reading.scores, mask[owners]))
            losses["nll"] = weights.nll * posterior.nll(batch.references).mean()
            if weights.risk:
                present = max(sum(len(spans) > 0 for spans in batch.references), 1)
                losses["risk"] = weights.risk * posterior.risk(batch.references).sum() / present
        if network.detr:
            slots = network.detr(reading.memory, mask[owners])
            loss = detr_loss(slots, batch.references, mask[owners], weights.detr_class)
            losses["detr"] = weights.detr * loss
        if self.rehearsal:
            losses["rehearsal"] = weights.rehearsal * self.rehearsal(network.alignment, sentences)
        return losses

    def _potentials(self, scores: Tensor, mask: Tensor) -> BatchPotentials:
        onset, offset, background, content, _ = scores.float().unbind(-1)
        settings = self.network.settings
        return BatchPotentials(
            onset,
            offset,
            background,
            mask,
            self.weights.touching,
            settings.max_span,
            content if settings.span_content else None,
            self.network.duration_prior(),
        )
