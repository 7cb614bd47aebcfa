"""The rules that turn evidence into ranked spans."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeInt

from amr_cli.crf.spans import Ranked, SpanScores, suppress_and_discount, top_distinct
from amr_cli.crf.viterbi import viterbi
from amr_cli.moments.evidence import Evidence
from amr_cli.support.arrays import runs, sigmoid, span_means
from amr_cli.support.errors import AmrError
from amr_cli.support.settings import Settings

Decoder = Literal["marginal", "expected-iou", "viterbi", "local", "detr", "threshold"]

EDGES_PER_MOMENT = 2


class DecodingSettings(Settings):
    decoder: Decoder = "marginal"
    touching: bool = True
    nms_threshold: float = Field(0.3, ge=0, le=1)
    pool: NonNegativeInt = 0
    """K_pool. At 0, the pool is refilled until enough spans survive NMS."""
    frame_threshold: float = Field(0.3, gt=0, lt=1)
    median_reach: NonNegativeInt = 3
    """Frames on either side that the threshold decoder's median filter takes in."""


def decode(evidence: Evidence, settings: DecodingSettings, count: int) -> Ranked:
    return _DECODERS[settings.decoder](evidence, settings, count).first(count)


def _marginal(evidence: Evidence, settings: DecodingSettings, count: int) -> Ranked:
    spans, log_marginals = _top(evidence.posterior.log_marginals, settings, count)
    return Ranked(spans, np.exp(log_marginals))


def _expected_iou(evidence: Evidence, settings: DecodingSettings, count: int) -> Ranked:
    overlaps, edges = evidence.overlaps, settings.pool or EDGES_PER_MOMENT * count
    while True:
        spans = overlaps.proposals(edges)
        kept = suppress_and_discount(
            spans, overlaps.expected_iou(spans), settings.nms_threshold, count
        )
        if settings.pool or len(kept.scores) == count or edges >= len(evidence.alignment):
            return kept
        edges *= 4


def _viterbi(evidence: Evidence, settings: DecodingSettings, count: int) -> Ranked:
    """The best segmentation's spans, by how much each gains over leaving it as background."""
    potentials = evidence.posterior.potentials
    spans = viterbi(potentials)
    starts, ends = spans.T
    displaced = span_means(potentials.background, spans) * (ends - starts)
    return Ranked.sorting(spans, potentials.psi(starts, ends) - displaced)


def _local(evidence: Evidence, settings: DecodingSettings, count: int) -> Ranked:
    potentials = evidence.posterior.potentials
    nothing = np.zeros(len(potentials) + 1)
    return _top(SpanScores(potentials, nothing, nothing), settings, count)


def _detr(evidence: Evidence, settings: DecodingSettings, count: int) -> Ranked:
    if evidence.slots is None:
        raise AmrError("this model has no DETR branch; train one with [network.detr] in its recipe")
    return evidence.slots


def _threshold(evidence: Evidence, settings: DecodingSettings, count: int) -> Ranked:
    chances, reach = sigmoid(evidence.alignment), settings.median_reach
    padded = np.pad(chances, reach, mode="edge")
    smooth = np.median(np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1), axis=1)
    spans = runs(smooth > settings.frame_threshold)
    return Ranked.sorting(spans, span_means(chances, spans))


def _top(scores: SpanScores, settings: DecodingSettings, count: int) -> Ranked:
    return top_distinct(scores, count, settings.nms_threshold, settings.pool or None)


_DECODERS: dict[Decoder, Callable[[Evidence, DecodingSettings, int], Ranked]] = {
    "marginal": _marginal,
    "expected-iou": _expected_iou,
    "viterbi": _viterbi,
    "local": _local,
    "detr": _detr,
    "threshold": _threshold,
}
