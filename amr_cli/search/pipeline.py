"""One query on one recording: embeddings, potentials, the CRF, ranked spans, and their cues.

Searching, evaluating and validating all come through here.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress

from amr_cli.crf.spans import Ranked
from amr_cli.engines.scorer import Scorer
from amr_cli.features.recording import Recording
from amr_cli.moments.confidence import Calibration, cues
from amr_cli.moments.decoders import DecodingSettings, decode
from amr_cli.moments.evidence import Evidence
from amr_cli.moments.moment import STANDARD_COUNT, Moment
from amr_cli.query.query import Query
from amr_cli.support.arrays import Floats
from amr_cli.support.timeline import Span, Timeline

CANDIDATES_PER_EXPECTED_MOMENT = 6


@dataclass(frozen=True)
class Candidates:
    """Spans in seconds, best first, whatever their confidence."""

    spans: list[Span]
    scores: Floats
    cues: Floats
    """Kept apart from confidence, so that a calibration can be fitted afterwards."""

    def confidences(self, calibration: Calibration) -> list[float]:
        rounded: list[float] = calibration.confidence(self.cues).round(4).tolist()
        return rounded

    def moments(self, file: str, query: str, calibration: Calibration) -> list[Moment]:
        rows = zip(self.spans, self.scores.tolist(), self.confidences(calibration), strict=True)
        return [
            Moment(file, query, rank, *span, float(f"{score:.4g}"), confidence)
            for rank, (span, score, confidence) in enumerate(rows, start=1)
        ]


@dataclass(frozen=True)
class Answer:
    evidence: Evidence
    timeline: Timeline
    sentence: bool = False

    def candidates(self, decoding: DecodingSettings, count: int | None) -> Candidates:
        """At least the `count` best; with None, all that are likely."""
        evidence = self.evidence
        if count is None:
            crf = evidence.potentials is not None
            expected = evidence.posterior.starting.sum() if crf else len(evidence.presence)
            count = STANDARD_COUNT + int(CANDIDATES_PER_EXPECTED_MOMENT * expected)
        ranked = decode(evidence, decoding, max(count, STANDARD_COUNT))
        spans = self.timeline.to_seconds(ranked.spans)
        # A last frame of a few samples is no moment, unless it is all that there is.
        lasting = [start < end for start, end in spans]
        if any(lasting) and not all(lasting):
            ranked = Ranked(ranked.spans[lasting], ranked.scores[lasting])
            spans = list(compress(spans, lasting))
        return Candidates(spans, ranked.scores, cues(evidence, ranked, self.sentence))


@dataclass(frozen=True)
class Match:
    """A query against a recording, as far as one matrix product tells."""

    scorer: Scorer
    recording: Recording
    query: Query

    @cached_property
    def alignment(self) -> Floats:
        return self.scorer.alignment(self._heard, self.query)

    def answer(self, floor: float | None = None) -> Answer:
        """With a `floor`, the network runs only around the frames whose alignment reaches it."""
        heard, timeline = self._heard, self.recording.timeline
        evidence = self.scorer.evidence(heard, self.query, self.alignment, floor)
        if heard is not self.recording and evidence.slots is None:
            evidence = evidence.within(timeline.first - heard.timeline.first, timeline.length)
        return Answer(evidence, timeline, bool(self.query.rule))

    @property
    def _heard(self) -> Recording:
        """A part is scored with its surroundings, as it would be in a search of the whole."""
        return self.recording.surroundings or self.recording
