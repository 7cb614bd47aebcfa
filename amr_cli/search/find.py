"""`find_moments`: one query on one recording. Every kind of search comes through here."""

from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from amr_cli.crf.spans import Ranked
from amr_cli.encoders.recording import Recording
from amr_cli.model.calibration import Calibration
from amr_cli.model.manifest import DecodingSettings
from amr_cli.model.scorer import Scorer
from amr_cli.query.query import Query
from amr_cli.search.consistency import contradicts
from amr_cli.search.decoders import decode
from amr_cli.search.evidence import Evidence, score
from amr_cli.search.moment import STANDARD_COUNT, Moment, confident
from amr_cli.support.arrays import Floats, logit, span_means
from amr_cli.support.timeline import Span

CANDIDATES_PER_EXPECTED_MOMENT = 6


@dataclass(frozen=True)
class SearchSettings:
    scorer: Scorer
    decoding: DecodingSettings
    calibration: Calibration
    min_confidence: float
    top_k: int | None = STANDARD_COUNT
    """How many moments a query has over all recordings. None is all that are confident."""

    def floor(self, query: Query) -> float | None:
        """No span is confident enough unless the alignment of one of its frames reaches this."""
        return self.calibration.floor(self.min_confidence, bool(query.rule))

    def evidence(self, recording: Recording, query: Query, everywhere: bool = False) -> Evidence:
        """The network runs `everywhere`, or only where a confident span could lie."""

        def forbidden() -> list[Span]:
            rows = query.rule.ruled_out() if query.rule else []
            return [span for row in rows for span in self.found_alone(recording, query, row)]

        floor = None if everywhere else self.floor(query)
        return score(recording, query, self.scorer, floor, forbidden)

    def found_alone(self, recording: Recording, query: Query, row: int) -> list[Span]:
        """What a search for one of a sentence's phrases returns."""
        return [(m.start, m.end) for m in self.all_confident(recording, query.part(row))]

    def all_confident(self, recording: Recording, query: Query) -> list[Moment]:
        least = self.min_confidence or self.calibration.min_confidence
        return find_moments(recording, query, replace(self, min_confidence=least, top_k=None))


def find_moments(
    recording: Recording, query: Query, settings: SearchSettings, evidence: Evidence | None = None
) -> list[Moment]:
    """Every confident moment, in the decoder's order. With no threshold, at least the `top_k` best.

    A caller that wants the `evidence` for itself too passes it, so that it is computed once.
    """
    if query.has_words:
        from amr_cli.search.spoken import spoken_moments

        spoken = spoken_moments(recording, query, partial(settings.all_confident, recording))
        return confident(spoken, settings.min_confidence)
    evidence, floor = evidence or settings.evidence(recording, query), settings.floor(query)
    if floor is not None and evidence.alignment.max() < floor:
        return []
    ranked = decode(evidence, settings.decoding, _candidate_count(evidence, settings))
    spans = evidence.timeline.to_seconds(ranked.spans)
    confidences = settings.calibration.confidence(cues(evidence, ranked))
    found = cache(partial(settings.found_alone, recording, query))
    for number in np.flatnonzero(confidences >= settings.min_confidence):
        if not query.answerable or contradicts(spans[number], query.rule or 0, found):
            confidences[number] = settings.calibration.doubted(confidences[number])
    rows = list(zip(spans, ranked.scores.tolist(), confidences.round(4).tolist(), strict=True))
    # A last frame of a few samples is no moment, unless it is all that there is.
    rows = [row for row, (start, end) in zip(rows, spans, strict=True) if start < end] or rows
    heard_as = query.heard_as
    moments = (
        Moment(
            recording.name,
            query.name,
            rank,
            *span,
            float(f"{value:.4g}"),
            confidence,
            None,
            heard_as,
        )
        for rank, (span, value, confidence) in enumerate(rows, start=1)
    )
    return confident(moments, settings.min_confidence)


def cues(evidence: Evidence, ranked: Ranked) -> Floats:
    """(N, 7): what each span's confidence is computed from, in the order of `Calibration`."""
    starts = np.clip(ranked.spans[:, 0].round(), 0, len(evidence.alignment) - 1)
    ends = np.maximum(ranked.spans[:, 1].round(), starts + 1)
    spans = np.column_stack([starts, ends]).astype(np.int64)
    has_crf = evidence.potentials is not None
    return np.column_stack(
        [
            logit(evidence.overlaps.hit_chance(spans) if has_crf else ranked.scores),
            logit(span_means(evidence.presence, spans)),
            span_means(evidence.alignment, spans),
            np.log(ends - starts),
            np.ones(len(spans)),
            [evidence.alignment[start:end].max() for start, end in spans.tolist()],
            np.full(len(spans), evidence.is_sentence),
        ]
    )


def _candidate_count(evidence: Evidence, settings: SearchSettings) -> int:
    """The most confident span need not be the decoder's first, so all likely ones are decoded."""
    if settings.top_k is not None and not settings.min_confidence:
        return max(settings.top_k, STANDARD_COUNT)
    has_crf = evidence.potentials is not None
    expected = evidence.posterior.starting.sum() if has_crf else len(evidence.alignment)
    return STANDARD_COUNT + int(CANDIDATES_PER_EXPECTED_MOMENT * expected)
