"""The first stage's loss: what sounds are, learnt by the alignment branch alone."""

import math
from collections import defaultdict

import torch
from torch import Tensor, nn
from torch.nn import functional

from amr_cli.datasets.sources import by_recording
from amr_cli.network.alignment import log_odds
from amr_cli.network.network import Network
from amr_cli.support.arrays import pad_batch
from amr_cli.support.timeline import Span, merge
from amr_cli.training.batches import UNKNOWN, Batch, sounds_of
from amr_cli.training.data import TrainingData
from amr_cli.training.distillation import per_second
from amr_cli.training.objective import AlignmentObjective
from amr_cli.training.recipe import Pretraining, TeacherSettings

RAREST = 0.05  # Of the average sound's share. It caps the correction for very rare sounds.
TAG_SCALE = 20.0


class PretrainingObjective(AlignmentObjective):
    def __init__(
        self, network: Network, settings: Pretraining, teaching: TeacherSettings, data: TrainingData
    ) -> None:
        super().__init__(network)
        self._mixup, self._teaching = settings.mixup, teaching
        self._commonness = commonness(data) if settings.even_odds else {}
        if data.teacher:
            sounds, width = len(data.teacher.tags), network.settings.alignment_width
            self.tag_weights = nn.Parameter(0.01 * torch.randn(sounds, width))
            self.tag_biases = nn.Parameter(torch.full((sounds, 1), -0.4))

    def tag_vectors(self) -> Tensor:
        """(taught sounds, alignment_width + 1): what gives the teacher's logits."""
        return TAG_SCALE * torch.cat([self.tag_weights, self.tag_biases], dim=1)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        frames, mask, truth = self._tensors(batch.frames, batch.mask, batch.truth)
        known = truth != UNKNOWN
        share = torch.rand(len(frames), 1, 1, device=frames.device) / 2 if self._mixup else None
        if share is not None:
            frames, truth = (_mixed(t.float(), share) for t in (frames, truth))
            known &= known.roll(1, 0)
        _, embeddings = self.network.alignment.frames(frames, mask)
        # Logit adjustment: the class prior is added in training only, so it is not learnt.
        priors = [self._commonness.get(sounds[0], 0.0) for sounds in batch.sounds]
        logits = self._logits(embeddings, batch) + embeddings.new_tensor(priors)
        losses = {"alignment": self._sigmoid_loss(logits, truth, known, batch)}
        if batch.tags:
            losses["teacher"] = self._teaching.weight * self._imitation(embeddings, batch, share)
        return losses

    def _imitation(self, embeddings: Tensor, batch: Batch, share: Tensor | None) -> Tensor:
        """A sigmoid loss on the teacher's softened logits, for labelled crops and unlabelled."""
        temperature, frame_rate = (
            self._teaching.temperature,
            round(batch.crops[0].timeline.frame_rate),
        )
        groups = [(embeddings, batch.tags, share)]
        if batch.unlabelled:
            crops, tags = zip(*batch.unlabelled, strict=True)
            _, others = self.network.alignment.frames(*self._tensors(*pad_batch(crops)))
            groups.append((others, list(tags), None))
        losses = []
        for crops_embedded, logits, blend in groups:
            targets, real = self._tensors(*pad_batch(logits))
            targets = (targets / temperature).sigmoid()
            if blend is not None:
                targets, real = _mixed(targets, blend), real & real.roll(1, 0)
            student = log_odds(per_second(crops_embedded, frame_rate), self.tag_vectors())
            loss = functional.binary_cross_entropy_with_logits(
                student / temperature, targets, reduction="none"
            )
            losses.append(loss.sum(-1)[real])
        return torch.cat(losses).mean()


def _mixed(rows: Tensor, share: Tensor) -> Tensor:
    """Each item of a batch blended with the one before it."""
    return rows.lerp(rows.roll(1, 0), share)


def commonness(data: TrainingData) -> dict[str, float]:
    """The log of how long each sound is heard in training, relative to the average sound."""
    seconds: dict[str, float] = defaultdict(float)
    for asked in by_recording(item for item in data.train if not item.sentence):
        heard: dict[str, list[Span]] = defaultdict(list)
        for item in asked:
            for name in sounds_of(item):
                for term in data.vocabulary.implied_by(name):
                    heard[term] += item.spans or ()
        for name, spans in heard.items():
            seconds[name] += sum(end - start for start, end in merge(spans))
    average = sum(seconds.values()) / len(seconds)
    return {name: math.log(total / average + RAREST) for name, total in seconds.items()}
