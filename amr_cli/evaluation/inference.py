"""Answering annotated queries: one pass of the network, and any number of decoders."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from amr_cli.crf.spans import Ranked
from amr_cli.datasets.annotations import Annotation
from amr_cli.datasets.sources import Source, by_recording
from amr_cli.evaluation.metrics import SCORED_SPANS
from amr_cli.evaluation.predictions import Prediction
from amr_cli.model.calibration import Calibration
from amr_cli.model.manifest import DecodingSettings
from amr_cli.model.scorer import Scorer
from amr_cli.query.query import Query
from amr_cli.search.evidence import Evidence
from amr_cli.search.find import SearchSettings, cues, find_moments
from amr_cli.search.moment import Moment
from amr_cli.support.arrays import Floats
from amr_cli.support.progress import progress
from amr_cli.support.timeline import Span

Read = Callable[[Annotation], Query]


def by_text(read: Callable[[str], Query]) -> Read:
    return lambda item: read(item.query)


@dataclass
class Inference:
    predictions: dict[str, list[Prediction]]
    """By decoder, in the order of the annotations."""
    posteriors: list[dict[str, float]]
    """How sharp and how right the CRF was, for each query with reference spans."""
    cues: list[Floats]
    """Of the first decoder's spans, if they were asked for."""


def infer(
    source: Source,
    annotations: Sequence[Annotation],
    scorer: Scorer,
    calibration: Calibration,
    decodings: Sequence[DecodingSettings],
    read: Read | None = None,
    for_calibration: bool = False,
) -> Inference:
    """Each query gets what `amr search --min-confidence 0` gives: its top ten.

    Without a way to `read` them, as for feature files, a query is its tokens alone.
    """

    def query_of(item: Annotation) -> Query:
        if read:
            return read(item)
        tokens = source.tokens(item)
        return Query(item.query, scorer.vectors(tokens), tokens)

    top_ten = [
        SearchSettings(scorer, decoding, calibration, min_confidence=0, top_k=SCORED_SPANS)
        for decoding in decodings
    ]
    found: dict[str, list[list[Moment]]] = {}
    posteriors: list[dict[str, float]] = []
    span_cues = {}
    with progress("searching", len(annotations), not for_calibration) as advance:
        for asked in by_recording(annotations):
            recording = source.recording(asked[0])
            for item in asked:
                query = query_of(item)
                evidence = top_ten[0].evidence(recording, query)
                found[item.key] = [find_moments(recording, query, s, evidence) for s in top_ten]
                if for_calibration:
                    span_cues[item.key] = _cues(evidence, found[item.key][0])
                elif evidence.potentials and item.spans:
                    posteriors += _describe(evidence, item.spans)
                advance(1)
    predictions: dict[str, list[Prediction]] = {
        decoding.decoder: [_prediction(item, found[item.key][number]) for item in annotations]
        for number, decoding in enumerate(decodings)
    }
    return Inference(predictions, posteriors, [span_cues[x.key] for x in annotations if span_cues])


def _prediction(item: Annotation, moments: Sequence[Moment]) -> Prediction:
    windows = tuple((moment.start, moment.end, moment.score) for moment in moments)
    confidences = tuple(moment.confidence for moment in moments)
    return Prediction(qid=item.qid, windows=windows, confidences=confidences)


def _cues(evidence: Evidence, moments: Sequence[Moment]) -> Floats:
    timeline = evidence.timeline
    frames = [timeline.to_frames([(m.start, m.end)]).ravel().tolist() or [0, 1] for m in moments]
    scores = np.array([moment.score for moment in moments])
    return cues(evidence, Ranked(np.array(frames).reshape(-1, 2), scores))


def _describe(evidence: Evidence, references: Sequence[Span]) -> Iterator[dict[str, float]]:
    posterior, spans = evidence.posterior, evidence.timeline.to_frames(references)
    if len(spans):
        yield {
            "entropy": posterior.entropy(),
            "reference_mass": float(posterior.marginal(spans[:, 0], spans[:, 1]).mean()),
            "peak_mass": float(np.exp(posterior.log_marginals.top(1).scores[0])),
        }
