"""Spans for a query that asks for spoken words. They are cut from its track, with no CRF."""

from dataclasses import replace

import numpy as np

from amr_cli.encoders.recording import Recording
from amr_cli.encoders.transcript import Transcript
from amr_cli.model.scorer import Scorer
from amr_cli.query.evaluator import HEARD, PAUSE_SECONDS, Evaluator
from amr_cli.query.query import Query
from amr_cli.query.tracks import NEVER, word_matches, word_tracks
from amr_cli.query.tree import Words, wanted
from amr_cli.search.evidence import query_inputs
from amr_cli.search.moment import Candidate
from amr_cli.support.arrays import runs, sigmoid, without_dips
from amr_cli.support.timeline import Timeline

WHISPER_RATE = 50
"""The frames a second in which Whisper times its words."""
CONTEXT_WORDS, CONTEXT_SECONDS = 6, 5
MOST_WORDS = 60


def spoken_candidates(recording: Recording, query: Query, scorer: Scorer) -> list[Candidate]:
    """Each stretch in which the query is heard, widened to whole words; the best first."""
    asked = wanted(query.tree)
    words = [leaf for leaf in asked if isinstance(leaf, Words)]
    said = np.reshape([match for leaf in words for match in word_matches(leaf, recording)], (-1, 3))
    if isinstance(query.tree, Words) and not said.size:
        return []
    grid = Timeline.between(WHISPER_RATE, recording.timeline.start, recording.timeline.end)
    evaluator = _evaluator(recording, query, scorer, grid)
    track = evaluator.alignment()
    if len(asked) > 1:
        # Two parts that are far apart reach towards each other, and meet where neither is heard.
        inside = {leaf: np.where(track > HEARD, evaluator.tracks[leaf], NEVER) for leaf in asked}
        within = replace(evaluator, tracks={**evaluator.tracks, **inside})
        track = np.minimum(track, within.alignment())

    frames, candidates = runs(track > HEARD), []
    for (first, last), (start, end) in zip(frames, grid.to_seconds(frames), strict=True):
        touched = said[(said[:, 0] < end) & (start <= said[:, 1] - 1e-6) | (said[:, 0] == start)]
        start, end = touched[:, 0].min(initial=start), touched[:, 1].max(initial=end)
        confidence = float(sigmoid(track[first:last].max()).round(4))
        candidates.append(
            Candidate(float(start), min(float(end), grid.end), confidence, confidence)
        )
    return sorted(candidates, key=lambda candidate: -candidate.confidence)


def _evaluator(recording: Recording, query: Query, scorer: Scorer, grid: Timeline) -> Evaluator:
    tracks = dict(word_tracks(query, recording, grid))
    if query.has_sounds:
        inputs = query_inputs(recording, query, scorer)
        for leaf in inputs.evaluator.tracks.keys() - tracks.keys():
            # With no CRF to bridge a sound's pauses, they are filled here.
            track = without_dips(
                inputs.evaluator.tracks[leaf], PAUSE_SECONDS * inputs.own.frame_rate
            )
            tracks[leaf] = np.interp(grid.centres, inputs.own.centres, track)
    # The start of speech resembles a scene change, so those are not heeded.
    return Evaluator(replace(query, scene_change=None), tracks, grid.frame_rate)


def words_around(transcript: Transcript, start: float, end: float, query: str) -> str:
    """Of several voices, those of the one whose words in the span are most like the query."""
    from rapidfuzz.fuzz import partial_ratio

    def likeness(rows: slice) -> float:
        return partial_ratio(query.casefold(), transcript.text(rows).casefold())

    if (inside := max(transcript.rows(start, end), key=likeness, default=None)) is None:
        return ""
    wider = transcript.rows(start - CONTEXT_SECONDS, end + CONTEXT_SECONDS)
    near = next(rows for rows in wider if rows.start <= inside.start < rows.stop)
    first = max(near.start, inside.start - CONTEXT_WORDS)
    last = min(near.stop, inside.stop + CONTEXT_WORDS, first + MOST_WORDS)
    return transcript.text(slice(first, last))
