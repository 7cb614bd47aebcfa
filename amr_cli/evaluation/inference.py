"""Answering annotated queries: one forward pass, and any number of decoders."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from amr_cli.datasets.annotations import Annotation
from amr_cli.datasets.sources import Source, by_recording
from amr_cli.engines.scorer import Scorer
from amr_cli.evaluation.metrics import SCORED_SPANS
from amr_cli.evaluation.predictions import Prediction
from amr_cli.moments.confidence import Calibration
from amr_cli.moments.decoders import DecodingSettings
from amr_cli.query.query import Query
from amr_cli.search.pipeline import Answer, Candidates, Match
from amr_cli.support.progress import progress
from amr_cli.support.timeline import Span

Read = Callable[[Annotation], Query]


def by_text(read: Callable[[str], Query]) -> Read:
    return lambda item: read(item.query)


@dataclass
class Inference:
    candidates: dict[str, dict[str, Candidates]]
    """By decoder, then by query id."""
    posteriors: list[dict[str, float]] = field(default_factory=list)
    """How sharp and how right the CRF was, for each query with reference spans."""

    def predictions(
        self, decoder: str, annotations: Sequence[Annotation], calibration: Calibration
    ) -> list[Prediction]:
        def prediction(item: Annotation) -> Prediction:
            found = self.candidates[decoder][item.key]
            scored = zip(found.spans, found.scores.tolist(), strict=True)
            windows = tuple((*span, score) for span, score in scored)
            confidences = tuple(found.confidences(calibration))
            return Prediction(qid=item.qid, windows=windows, confidences=confidences)

        return list(map(prediction, annotations))


def infer(
    scorer: Scorer,
    source: Source,
    annotations: Sequence[Annotation],
    decodings: Sequence[DecodingSettings],
    read: Read | None = None,
    show_progress: bool = True,
) -> Inference:
    """Without a way to `read` them, as for feature files, a query is its tokens alone."""

    def query(item: Annotation) -> Query:
        if read:
            return read(item)
        tokens = source.tokens(item)
        return Query(item.query, scorer.vectors(tokens), tokens)

    inference = Inference({decoding.decoder: {} for decoding in decodings})
    with progress("searching", len(annotations), show_progress) as advance:
        for asked in by_recording(annotations):
            recording = source.recording(asked[0])
            for item in asked:
                answered = Match(scorer, recording, query(item)).answer()
                for decoding in decodings:
                    found = answered.candidates(decoding, SCORED_SPANS)
                    inference.candidates[decoding.decoder][item.key] = found
                if answered.evidence.potentials and item.spans:
                    inference.posteriors += _describe(answered, item.spans)
                advance(1)
    return inference


def _describe(answered: Answer, references: Sequence[Span]) -> Iterator[dict[str, float]]:
    posterior, spans = answered.evidence.posterior, answered.timeline.to_frames(references)
    if len(spans):
        yield {
            "entropy": posterior.entropy(),
            "reference_mass": float(posterior.marginal(spans[:, 0], spans[:, 1]).mean()),
            "peak_mass": float(np.exp(posterior.log_marginals.top(1).scores[0])),
        }
