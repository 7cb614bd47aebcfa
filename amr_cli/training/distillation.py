"""After pretraining with a teacher: which of its sounds were learnt, and their final vectors."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from amr_cli.evaluation.metrics import ranking_precision
from amr_cli.model.manifest import Manifest, Tagging
from amr_cli.network.alignment import Alignment, log_odds
from amr_cli.network.lexicon import Lexicon
from amr_cli.network.steps import batch_of_one
from amr_cli.query.meaning import SCENE_CHANGE
from amr_cli.support.arrays import Floats
from amr_cli.training.data import TrainingData
from amr_cli.training.recipe import TeacherSettings
from amr_cli.training.teacher import HEARD_LOGIT, Teacher

log = logging.getLogger(__name__)

LEAST_RECORDINGS, ENOUGH_RECORDINGS = 3, 8
"""With fewer than enough, a later held-out set that has more of a sound judges it instead."""
FALSE_ALARM_QUANTILE = 0.98


class _Verdict(NamedTuple):
    precision: float
    """The student's AP against the teacher, over seconds."""
    recordings: int
    """In which the teacher hears the sound."""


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
    verdicts: dict[str, _Verdict] = {}
    for paths in teacher.held_out:
        student = [_logits(alignment, tag_vectors, teacher, path) for path in paths]
        truth = list(map(teacher.logits, paths))
        for name, verdict in _verdicts(list(teacher.tags), student, truth):
            earlier = verdicts.setdefault(name, verdict)
            if earlier.recordings < min(ENOUGH_RECORDINGS, verdict.recordings):
                verdicts[name] = verdict
    learnt = {name for name, own in verdicts.items() if own.precision >= settings.least_precision}
    # A tagger's logits include each class's prior in its own training data.
    priors = np.concatenate(truth).mean(0)
    offsets = -settings.prior * (priors - priors.mean())

    taught = settings.gain * tag_vectors
    taught[:, -1] += taught.new_tensor(settings.gain * offsets + settings.bias)
    known = set(manifest.sounds)
    shares = [settings.share if name in known else 1.0 for name in teacher.tags]
    _blend(alignment, [manifest.rows.index(name) for name in teacher.tags], taught, shares)
    if settings.broader:
        _mix_in_broader_terms(alignment, manifest, settings.broader)

    if settings.levelling and teacher.real:
        _level_false_alarms(alignment, manifest.rows, teacher, settings.levelling)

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


def _logits(alignment: Alignment, vectors: Tensor, teacher: Teacher, path: Path) -> Floats:
    """(seconds, vectors)"""
    recording = teacher.frames[path]
    frames = torch.tensor(recording.frames, device=vectors.device)
    _, embeddings = alignment.eval().frames(*batch_of_one(frames))
    seconds = per_second(embeddings, round(recording.timeline.frame_rate))[0]
    return log_odds(seconds, vectors).cpu().numpy()


def _verdicts(
    sounds: Sequence[str], student: Sequence[Floats], truth: Sequence[Floats]
) -> Iterator[tuple[str, _Verdict]]:
    """For each sound that is in several recordings."""
    recordings = np.sum([logits.max(0) >= HEARD_LOGIT for logits in truth], axis=0)
    scores, heard = np.concatenate(student).T, np.concatenate(truth).T >= HEARD_LOGIT
    for name, count, *own in zip(sounds, recordings, scores, heard, strict=True):
        if count >= LEAST_RECORDINGS:
            yield name, _Verdict(ranking_precision(*own), count)


def _level_false_alarms(
    alignment: Alignment, rows: Sequence[str], teacher: Teacher, share: float
) -> None:
    """Moves each sound's bias, so that all score alike on real recordings that lack them."""
    vectors = alignment.of_sounds(torch.eye(len(rows), device=alignment.bias.device))
    peaks = np.array([_logits(alignment, vectors, teacher, path).max(0) for path in teacher.real])
    absent = np.array([teacher.rules_out(teacher.logits(path), rows) for path in teacher.real])
    judged = absent.any(0) & (np.array(rows) != SCENE_CHANGE)
    highs = np.nanquantile(np.where(absent, peaks, np.nan)[:, judged], FALSE_ALARM_QUANTILE, axis=0)
    vectors[judged.nonzero()[0], -1] -= vectors.new_tensor(share * (highs - np.median(highs)))
    _store(alignment, vectors)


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
