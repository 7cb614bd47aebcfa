"""After pretraining with a teacher: which of its sounds were learnt, and their final vectors."""

import logging
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from amr_cli.evaluation.metrics import ranking_precision
from amr_cli.model.manifest import Manifest, Tagging
from amr_cli.network.alignment import Alignment, log_odds
from amr_cli.network.lexicon import Lexicon
from amr_cli.network.steps import batch_of_one
from amr_cli.support.arrays import Floats, Ints
from amr_cli.training.data import TrainingData
from amr_cli.training.recipe import TeacherSettings
from amr_cli.training.teacher import Teacher

log = logging.getLogger(__name__)

HEARD_LOGIT = -1.5
LEAST_RECORDINGS = 3


def per_second(embeddings: Tensor, frame_rate: int) -> Tensor:
    """(B, L, W) -> (B, seconds, W), the mean of each second's frames."""
    return functional.avg_pool1d(embeddings.mT, frame_rate, ceil_mode=True).mT


@torch.no_grad()
def absorb(
    alignment: Alignment,
    tag_vectors: Tensor,
    manifest: Manifest,
    data: TrainingData,
    settings: TeacherSettings,
) -> Manifest:
    """Blend `tag_vectors`, (taught sounds, W + 1), into the lexicon, and list what it now knows.

    The vectors from labels and from the tagger make different errors, so a blend beats either.
    """
    teacher = data.teacher
    assert teacher is not None
    student, truth, owners = _held_out_logits(alignment, tag_vectors, teacher, manifest.frame_rate)
    learnt = _learnt(list(teacher.tags), student, truth, owners, settings.least_precision)
    # A tagger's logits include each class's prior in its own training data.
    priors = truth.mean(0)
    offsets = -settings.prior * (priors - priors.mean())

    taught = settings.gain * tag_vectors
    taught[:, -1] += taught.new_tensor(settings.gain * offsets + settings.bias)
    known = set(manifest.sounds)
    shares = [settings.share if name in known else 1.0 for name in teacher.tags]
    _blend(alignment, [manifest.rows.index(name) for name in teacher.tags], taught, shares)
    if settings.broader:
        _mix_in_broader_terms(alignment, manifest, settings.broader)

    known -= teacher.only_synthetic
    log.info(
        "learnt %d of the teacher's %d further sounds",
        len(learnt - known),
        len(teacher.tags.keys() - known),
    )
    tagging = Tagging(
        share=settings.search_share,
        gain=settings.gain,
        bias=settings.bias,
        tags={name: tuple(tags) for name, tags in teacher.tags.items()},
        offsets=dict(zip(teacher.tags, offsets.astype(float).round(2).tolist(), strict=True)),
    )
    return manifest.model_copy(update={"sounds": tuple(sorted(known | learnt)), "tagging": tagging})


def _held_out_logits(
    alignment: Alignment, tag_vectors: Tensor, teacher: Teacher, frame_rate: int
) -> tuple[Floats, Floats, Ints]:
    """The student's and the teacher's, each (seconds, sounds), and each second's recording."""
    student, truth = [], []
    for path in teacher.held_out:
        frames = torch.tensor(teacher.frames[path].frames, device=tag_vectors.device)
        _, embeddings = alignment.eval().frames(*batch_of_one(frames))
        student.append(log_odds(per_second(embeddings, frame_rate)[0], tag_vectors).cpu().numpy())
        truth.append(teacher.logits(path))
    owners = np.repeat(np.arange(len(truth)), [len(rows) for rows in truth])
    return np.concatenate(student), np.concatenate(truth), owners


def _learnt(
    sounds: Sequence[str], student: Floats, truth: Floats, owners: Ints, least_precision: float
) -> set[str]:
    """Those that the teacher hears in several recordings, and the student ranks as it does."""
    heard = truth >= HEARD_LOGIT
    return {
        name
        for column, name in enumerate(sounds)
        if len(np.unique(owners[heard[:, column]])) >= LEAST_RECORDINGS
        and ranking_precision(student[:, column], heard[:, column]) >= least_precision
    }


def _blend(alignment: Alignment, rows: list[int], taught: Tensor, shares: list[float]) -> None:
    vectors = alignment.of_sounds(torch.eye(len(_lexicon(alignment).vectors), device=taught.device))
    vectors[rows] = vectors[rows].lerp(taught, taught.new_tensor(shares)[:, None])
    _store(alignment, vectors)


def _mix_in_broader_terms(alignment: Alignment, manifest: Manifest, share: float) -> None:
    """A broader term was trained on many more recordings, so it generalises better."""
    mixtures = torch.eye(len(manifest.rows), device=alignment.bias.device)
    for row, name in enumerate(manifest.rows):
        terms = [term for term in manifest.parents.get(name, ()) if term in manifest.rows]
        if terms:
            mixtures[row, row] = 1 - share
            mixtures[row, list(map(manifest.rows.index, terms))] = share / len(terms)
    _store(alignment, alignment.of_sounds(mixtures))


def _store(alignment: Alignment, vectors: Tensor) -> None:
    """Have `of_sounds` give these, (sounds, W + 1)."""
    lexicon, weights, biases = _lexicon(alignment), vectors[:, :-1], vectors[:, -1]
    assert lexicon.corrections is not None
    lexicon.vectors.copy_(functional.normalize(weights) * lexicon.vectors.norm(dim=1).mean())
    gains = weights.norm(dim=1) / alignment.log_scale.exp() - 1
    lexicon.corrections.copy_(torch.stack([gains, biases - alignment.bias], dim=1))


def _lexicon(alignment: Alignment) -> Lexicon:
    assert isinstance(alignment.captions, Lexicon)
    return alignment.captions
