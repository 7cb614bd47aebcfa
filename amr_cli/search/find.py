"""`find_moments`: one query on one recording. Every kind of search comes through here."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from amr_cli.crf.spans import Ranked
from amr_cli.encoders.recording import Recording
from amr_cli.model.calibration import Calibration
from amr_cli.model.manifest import DecodingSettings
from amr_cli.model.scorer import Scorer
from amr_cli.query.query import Query
from amr_cli.search.decoders import decode
from amr_cli.search.evidence import Evidence, score
from amr_cli.search.lengths import ANY_LENGTH, Lengths
from amr_cli.search.moment import STANDARD_COUNT, Candidate, Moment, confident
from amr_cli.search.spoken import spoken_candidates, words_around
from amr_cli.support.arrays import Floats, logit, span_means

CANDIDATES_PER_EXPECTED_MOMENT = 6
LONGER_THAN_EXAMPLES = 3
"""Past this many times their length, a span counts as shorter the longer it is."""


@dataclass(frozen=True)
class SearchSettings:
    scorer: Scorer
    decoding: DecodingSettings
    calibration: Calibration
    min_confidence: float
    top_k: int | None = STANDARD_COUNT
    """How many moments a query has over all recordings. None is all that are confident."""
    lengths: Lengths = ANY_LENGTH

    def floor(self, query: Query) -> float | None:
        """No span is confident enough unless the alignment of one of its frames reaches this."""
        return self.calibration.floor(self.min_confidence, query.is_sentence)

    def searches_for(self, query: Query) -> bool:
        """A refused query has guesses only, and those are listed only with no threshold."""
        return query.answerable or not self.min_confidence

    def evidence(self, recording: Recording, query: Query, floor: float | None = None) -> Evidence:
        """The network runs only where the alignment reaches the floor: by default, the query's."""
        return score(recording, query, self.scorer, self.floor(query) if floor is None else floor)


class Found(NamedTuple):
    recording: Recording
    query: Query
    moments: list[Moment]
    evidence: Evidence | None
    """None if the query is timed by its words."""


def find(recording: Recording, query: Query, settings: SearchSettings) -> Found:
    evidence = None if query.is_timed_by_words else settings.evidence(recording, query)
    return Found(recording, query, find_moments(recording, query, settings, evidence), evidence)


def find_moments(
    recording: Recording, query: Query, settings: SearchSettings, evidence: Evidence | None = None
) -> list[Moment]:
    """Every confident moment, in the decoder's order. With no threshold, at least the `top_k` best.

    A caller that wants the `evidence` for itself too passes it, so that it is computed once.
    """
    if not settings.searches_for(query):
        return []
    if query.is_timed_by_words:
        candidates = spoken_candidates(recording, query, settings.scorer) * query.answerable
    else:
        candidates = _decoded(evidence or settings.evidence(recording, query), query, settings)
    heard_as, words = query.heard_as, recording.words if query.has_words else None
    moments = (
        Moment(
            recording.name,
            query.name,
            rank,
            *candidate,
            heard_as=heard_as,
            text=None
            if words is None
            else words_around(words, candidate.start, candidate.end, heard_as),
        )
        for rank, candidate in enumerate(candidates, start=1)
    )
    return confident(moments, settings.min_confidence)


def _decoded(evidence: Evidence, query: Query, settings: SearchSettings) -> list[Candidate]:
    floor = settings.floor(query)
    if floor is not None and evidence.alignment.max() < floor:
        return []
    ranked = decode(evidence, settings.decoding, _candidate_count(evidence, settings))
    confidences = settings.calibration.confidence(cues(evidence, ranked), query.answerable)
    spans, scores = evidence.timeline.to_seconds(ranked.spans), ranked.scores.tolist()
    candidates = [
        Candidate(*span, float(f"{value:.4g}"), confidence)
        for span, value, confidence in zip(
            spans, scores, confidences.round(4).tolist(), strict=True
        )
    ]
    # A last frame of a few samples is no moment, unless it is all that there is.
    return [candidate for candidate in candidates if candidate.start < candidate.end] or candidates


def cues(evidence: Evidence, ranked: Ranked) -> Floats:
    """(N, 7): what each span's confidence is computed from, in the order of `Calibration`."""
    starts = np.clip(ranked.spans[:, 0].round(), 0, len(evidence.alignment) - 1)
    ends = np.maximum(ranked.spans[:, 1].round(), starts + 1)
    spans = np.column_stack([starts, ends]).astype(np.int64)
    has_crf, lengths = evidence.potentials is not None, np.log(ends - starts)
    if evidence.usual_frames:
        lengths -= 3 * (lengths - np.log(LONGER_THAN_EXAMPLES * evidence.usual_frames)).clip(0)
    return np.column_stack(
        [
            logit(evidence.overlaps.hit_chance(spans) if has_crf else ranked.scores),
            logit(span_means(evidence.presence, spans)),
            span_means(evidence.alignment, spans),
            lengths,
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
