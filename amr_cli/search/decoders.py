"""The rules that turn evidence into ranked spans."""

from collections.abc import Callable

import numpy as np

from amr_cli.crf.spans import Ranked, SpanScores, suppress_and_discount, top_distinct
from amr_cli.crf.viterbi import viterbi
from amr_cli.model.manifest import Decoder, DecodingSettings
from amr_cli.search.evidence import Evidence
from amr_cli.support.arrays import runs, sigmoid, span_means

EDGES_PER_MOMENT = 2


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
    return evidence.run_detr()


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
