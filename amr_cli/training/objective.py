"""The losses of one batch, each already weighted."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from amr_cli.crf.batched import BatchPotentials
from amr_cli.crf.losses import BatchPosterior
from amr_cli.encoders.recording import Stream
from amr_cli.network.alignment import log_odds
from amr_cli.network.detr_losses import detr_loss
from amr_cli.network.network import Network
from amr_cli.query.inputs import QueryInputs
from amr_cli.support.arrays import Bools, Floats, Ints
from amr_cli.training.batches import UNKNOWN, Batch
from amr_cli.training.recipe import LossSettings
from amr_cli.training.rehearsal import Rehearsal

ALIGNMENT_ALONE = 0.1
"""The share of plain queries that are trained without their surroundings."""


class AlignmentObjective(nn.Module):
    """What both stages share: every frame against every caption of the batch, by a sigmoid loss."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def _logits(self, embeddings: Tensor, batch: Batch) -> Tensor:
        """(B, L, alignment_width) -> (B, L, C)"""
        (sentences,) = self._tensors(batch.sentences)
        return log_odds(embeddings, self.network.alignment.vectors(sentences))

    @staticmethod
    def _sigmoid_loss(logits: Tensor, truth: Tensor, known: Tensor, batch: Batch) -> Tensor:
        total = functional.binary_cross_entropy_with_logits(
            logits, truth, weight=known.float(), reduction="sum"
        )
        return total / int(batch.mask.sum())

    def _tensors(self, *arrays: Floats | Ints | Bools) -> list[Tensor]:
        return [torch.as_tensor(a, device=self.network.alignment.bias.device) for a in arrays]


class Objective(AlignmentObjective):
    """The whole loss: alignment, the CRF's two, DETR's, and rehearsal."""

    def __init__(
        self, network: Network, weights: LossSettings, rehearsal: Rehearsal | None
    ) -> None:
        super().__init__(network)
        self.weights, self.rehearsal = weights, rehearsal

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        network, weights = self.network, self.weights
        frames, mask, tokens, token_mask, owners = self._tensors(
            batch.frames, batch.mask, batch.tokens, batch.token_mask, batch.owners
        )
        embeddings, states = network.embed(frames, mask)
        alignment = self._alignment(embeddings.index_select(0, owners), tokens, token_mask, batch)
        own = states.index_select(0, owners), alignment, mask.index_select(0, owners)
        memory, scores = network.potentials(*own, tokens, token_mask)

        losses = {}
        if weights.alignment:
            logits, (truth,) = self._logits(embeddings, batch), self._tensors(batch.truth)
            loss = self._sigmoid_loss(logits, truth, truth != UNKNOWN, batch)
            losses["alignment"] = weights.alignment * loss
        if network.segmental:
            posterior = BatchPosterior(self._potentials(scores, mask[owners]))
            losses["nll"] = weights.nll * posterior.nll(batch.references).mean()
            if weights.risk:
                present = max(sum(len(spans) > 0 for spans in batch.references), 1)
                losses["risk"] = weights.risk * posterior.risk(batch.references).sum() / present
        if network.detr:
            slots = network.detr(memory, mask[owners])
            loss = detr_loss(slots, batch.references, mask[owners], weights.detr_class)
            losses["detr"] = weights.detr * loss
        if self.rehearsal:
            (sentences,) = self._tensors(batch.sentences)
            loss = self.rehearsal(network.alignment, sentences, batch.sounds)
            losses["rehearsal"] = weights.rehearsal * loss
        return losses

    def _alignment(
        self, embeddings: Tensor, tokens: Tensor, token_mask: Tensor, batch: Batch
    ) -> Tensor:
        """(Q, L, alignment_inputs). Only a plain phrase's own log-odds pass a gradient."""
        settings = self.network.settings
        plain = log_odds(embeddings, self._with_noise(self.network.vectors(tokens, token_mask)))
        alignment = functional.pad(plain.amin(-1, keepdim=True), (0, settings.alignment_inputs - 1))
        for number, query in enumerate(batch.queries):
            crop, own = batch.crops[batch.owners[number]], plain[number]
            if query.is_sentence:
                vectors = self.network.alignment.vectors(*self._tensors(query.vectors))
                own = log_odds(embeddings[number], self._with_noise(vectors))
            timeline = crop.timeline
            tracks = own[: timeline.length].detach().cpu().numpy()
            stream = Stream(tracks, timeline.frame_rate, timeline.first)
            (inputs,) = self._tensors(QueryInputs(stream, query, crop, settings).for_memory)
            first = 0 if query.is_sentence or query.sounds[0].blend else 1
            # The graph of the whole network, which other languages call, has the alignment alone.
            if not first or torch.rand(()) >= ALIGNMENT_ALONE:
                alignment[number, : timeline.length, first:] = inputs[:, first:]
        return alignment

    def _with_noise(self, vectors: Tensor) -> Tensor:
        """Noise on a query's vector imitates real errors, which are similar on similar frames."""
        if not self.weights.vector_noise:
            return vectors
        spread = 2 * self.weights.vector_noise * torch.rand_like(vectors[..., :1])
        return vectors + spread * torch.randn_like(vectors) / 2**0.5

    def _potentials(self, scores: Tensor, mask: Tensor) -> BatchPotentials:
        onset, offset, background, content = scores.float().unbind(-1)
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
