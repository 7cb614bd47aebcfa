"""Running a model over annotated queries: one forward pass, and any number of decoders."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from amr_cli.crf.posterior import Posterior
from amr_cli.datasets.annotations import Annotation
from amr_cli.datasets.sources import Source, by_recording
from amr_cli.engines.scorer import Head
from amr_cli.evaluation.metrics import SCORED_SPANS
from amr_cli.evaluation.predictions import Prediction
from amr_cli.moments.confidence import Calibration, cues
from amr_cli.moments.decoders import DecodingSettings, decode
from amr_cli.moments.evidence import Evidence
from amr_cli.search.model import QUERIES_AT_ONCE
from amr_cli.support.arrays import Floats
from amr_cli.support.progress import progress
from amr_cli.support.timeline import Span, Timeline


@dataclass(frozen=True)
class Answer:
    spans: list[Span]
    scores: Floats
    cues: Floats
    """Kept apart from confidence, so that a calibration can be fitted afterwards."""

    def prediction(self, qid: int | str, calibration: Calibration) -> Prediction:
        scored = zip(self.spans, self.scores.tolist(), strict=True)
        return Prediction(
            qid=qid,
            windows=tuple((*span, score) for span, score in scored),
            confidences=tuple(calibration.confidence(self.cues).round(4).tolist()),
        )


@dataclass
class Inference:
    answers: dict[str, dict[str, Answer]]
    """By decoder, then by query id."""
    posteriors: list[dict[str, float]] = field(default_factory=list)
    """How sharp and how right the CRF was, for each query with reference spans."""

    def predictions(
        self, decoder: str, annotations: Sequence[Annotation], calibration: Calibration
    ) -> list[Prediction]:
        answers = self.answers[decoder]
        return [answers[item.key].prediction(item.qid, calibration) for item in annotations]


def infer(
    head: Head,
    source: Source,
    annotations: Sequence[Annotation],
    decodings: Sequence[DecodingSettings],
    show_progress: bool = True,
) -> Inference:
    inference = Inference({decoding.decoder: {} for decoding in decodings})
    slots = "detr" in inference.answers
    with progress("searching", len(annotations), show_progress) as advance:
        for annotation, timeline, evidence in _evidence(head, source, annotations, slots):
            for decoding in decodings:
                ranked = decode(evidence, decoding, SCORED_SPANS)
                inference.answers[decoding.decoder][annotation.key] = Answer(
                    timeline.to_seconds(ranked.spans), ranked.scores, cues(evidence, ranked)
                )
            if evidence.potentials and annotation.spans:
                inference.posteriors += _describe(evidence.posterior, annotation.spans, timeline)
            advance(1)
    return inference


def _evidence(
    head: Head, source: Source, annotations: Sequence[Annotation], slots: bool
) -> Iterator[tuple[Annotation, Timeline, Evidence]]:
    for asked in by_recording(annotations):
        recording = source.recording(asked[0])
        for first in range(0, len(asked), QUERIES_AT_ONCE):
            batch = asked[first : first + QUERIES_AT_ONCE]
            found = head.evidence(recording.frames, [source.tokens(item) for item in batch], slots)
            for annotation, evidence in zip(batch, found, strict=True):
                yield annotation, recording.timeline, evidence


def _describe(
    posterior: Posterior, references: Sequence[Span], timeline: Timeline
) -> Iterator[dict[str, float]]:
    spans = timeline.to_frames(references)
    if len(spans):
        yield {
            "entropy": posterior.entropy(),
            "reference_mass": float(posterior.marginal(spans[:, 0], spans[:, 1]).mean()),
            "peak_mass": float(np.exp(posterior.log_marginals.top(1).scores[0])),
        }
