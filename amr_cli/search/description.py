"""Saying what is heard, with no query: a search for every known sound, with one name for each."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from amr_cli.encoders.recording import EMBEDDINGS, Recording
from amr_cli.query.query import Query
from amr_cli.query.tracks import tagger_log_odds
from amr_cli.search.collection import Collection
from amr_cli.search.find import SearchSettings, find_moments
from amr_cli.search.moment import Moment
from amr_cli.search.results import Results

SHORTLIST_LOG_ODDS = -2.0
CHUNK_FRAMES = 10_000
SAME_SOUND_OVERLAP = 0.5
"""The share of a moment that others must cover to be another name for it."""

Parents = Mapping[str, Sequence[str]]


def describe(collection: Collection, sounds: Sequence[Query], settings: SearchSettings) -> Results:
    """Its `queries` are the sounds that were heard, the most confident first."""
    moments: list[Moment] = []
    for recording in collection.recordings():
        likely = _shortlist(settings.scorer.embedded(recording), sounds)
        found = [moment for sound in likely for moment in find_moments(recording, sound, settings)]
        moments += most_specific(found, settings.scorer.manifest.parents)
    by_confidence = sorted(moments, key=lambda moment: -moment.confidence)
    return collection.results(dict.fromkeys(m.query for m in by_confidence), moments, settings)


def _shortlist(recording: Recording, sounds: Sequence[Query]) -> Iterator[Query]:
    """The sounds that match some frame well enough for the CRF to be worth running."""
    embeddings = recording.streams[EMBEDDINGS].values
    vectors = np.stack([sound.vectors[0] for sound in sounds])
    chunks = np.split(embeddings, range(CHUNK_FRAMES, len(embeddings), CHUNK_FRAMES))
    peaks = np.max([(chunk @ vectors[:, :-1].T).max(0) for chunk in chunks], axis=0)
    for sound, peak in zip(sounds, peaks + vectors[:, -1], strict=True):
        if blend := sound.sounds[0].blend:
            peak = blend.mixed(peak, tagger_log_odds(recording, blend).values.max())
        if peak >= SHORTLIST_LOG_ODDS:
            yield sound


def most_specific(moments: Sequence[Moment], parents: Parents) -> list[Moment]:
    """Among overlapping sounds with a common parent, keeps the most confident, and no parent."""
    names = {moment.query for moment in moments}
    broader = {name: set(parents.get(name, ())) for name in names}
    spans = np.array([(moment.start, moment.end) for moment in moments])
    kept = np.zeros(len(moments), dtype=bool)

    def covered(index: int, sounds: set[str], longest: float = np.inf) -> bool:
        """By moments of those sounds that are at most `longest` times its length."""
        start, end = spans[index]
        rivals = kept & (spans[:, 1] - spans[:, 0] <= longest * (end - start))
        overlaps = np.minimum(end, spans[:, 1]) - np.maximum(start, spans[:, 0])
        others = np.flatnonzero(rivals & (overlaps > 0)).tolist()
        shared = sum(overlaps[other] for other in others if moments[other].query in sounds)
        return bool(shared >= SAME_SOUND_OVERLAP * (end - start))

    narrower = {name: {other for other in names if name in broader[other]} for name in names}
    siblings = {
        name: {other for other in names if broader[other] & broader[name]}
        - (broader[name] | narrower[name])
        for name in names
    }
    for index in sorted(range(len(moments)), key=lambda index: -moments[index].confidence):
        # A much longer moment, such as insects all night, does not hide a short one.
        kept[index] = not covered(index, siblings[moments[index].query], 1 / SAME_SOUND_OVERLAP)
    return [
        moment
        for index, moment in enumerate(moments)
        if kept[index] and not covered(index, narrower[moment.query])
    ]
