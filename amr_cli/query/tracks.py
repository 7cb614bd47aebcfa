"""Each kind of leaf's log-odds over time."""

from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from amr_cli.encoders.recording import LEVELS, Recording, Stream
from amr_cli.encoders.transcript import Match
from amr_cli.network.settings import SURROUNDINGS_SECONDS
from amr_cli.query.evaluator import HEARD, Tracks
from amr_cli.query.query import Query
from amr_cli.query.surroundings import usual
from amr_cli.query.tree import Blend, Leaf, Silence, Sound, Topic, Words, leaves, wanted
from amr_cli.support.arrays import Bools, Floats, logit, windows_around, without_dips
from amr_cli.support.errors import AmrError
from amr_cli.support.timeline import Timeline

NEVER = -15.0
"""The log-odds of what is certainly not there."""
BACKGROUND = -5.0
"""The most that a recording may usually score, for examples of a sound that comes and goes."""
RULED_OUT_SECONDS = 3
"""On either side of words that a query rules out. They are too brief to rule out much alone."""
QUIET_DB, SILENT_DBFS = 18, -70
"""Quiet is this far under the recording's loud parts, and anything under that level is."""
ABOVE_TROUGHS_DB = 6
"""It is also this near to the lowest level around it, which a faint voice is not."""
BREATH_SECONDS = 0.6
"""A shorter gap is not quiet."""
FAINT_DBFS, STEADY_DB = -45, 1.0
WINDOW_SECONDS = 4
"""Over which troughs and steadiness are judged."""


def own_tracks(query: Query, log_odds: Floats) -> dict[Leaf, Floats]:
    """The model's own opinion of each sound, from that of each of the query's vectors (rows, L)."""
    return {sound: log_odds[sound.rows].min(0).astype(np.float64) for sound in query.sounds}


def audio_tracks(query: Query, recording: Recording, own: Stream) -> Tracks:
    """Those of sounds and silence, on the grid of `own`, which is (L, rows)."""
    tracks, levels = own_tracks(query, own.values.T), recording.streams.get(LEVELS)
    for sound in query.sounds:
        _adjust(tracks[sound], sound, recording, own, own.frame_rate / query.slow)
    if Silence() in leaves(query.tree):
        # Training has no levels, and asks for no silence on purpose.
        margins = quietness(levels) if levels else np.zeros(len(own.values))
        tracks[Silence()] = np.where(margins > 0, HEARD + margins / 2, NEVER)
    return tracks


def _adjust(
    track: Floats, sound: Sound, recording: Recording, own: Stream, frame_rate: float
) -> None:
    if sound.blend:
        tagged = tagger_log_odds(recording, sound.blend)
        track[:] = sound.blend.mixed(track, np.interp(own.centres, tagged.centres, tagged.values))
    if sound.frames and len(track) >= SURROUNDINGS_SECONDS * frame_rate:
        # An example has a background too, and a recording may match that from end to end.
        track -= (usual(track, frame_rate) - BACKGROUND).clip(0)
    # The encoder brings faint hum up to the level of music, which it then resembles.
    if sound.is_event and (levels := recording.streams.get(LEVELS)):
        track[featureless(levels)] = NEVER


def quietness(stream: Stream) -> Floats:
    """(L,): decibels under the limit of "quiet"."""
    levels, rate = stream.values.astype(np.float64), stream.frame_rate
    troughs = windows_around(levels, WINDOW_SECONDS * rate).min(1) + ABOVE_TROUGHS_DB
    limit = np.minimum(np.percentile(levels, 98) - QUIET_DB, troughs).clip(SILENT_DBFS)
    return -without_dips(levels - limit, BREATH_SECONDS * rate)


@lru_cache(maxsize=1)  # One recording is asked many queries in a row.
def featureless(stream: Stream) -> Bools:
    """(L,): where the levels are faint, and as steady as only hum, hiss and silence are."""
    length = len(stream.values)
    if length < 2 or stream.values.min() >= FAINT_DBFS:
        return np.zeros(length, dtype=bool)
    # The last frame is padded, so its level means little.
    levels = np.append(stream.values[:-1], stream.values[-2]).astype(np.float32)
    size = min(round(WINDOW_SECONDS * stream.frame_rate), length)
    stretches = sliding_window_view(levels, size)
    loudest = stretches.max(1)
    steady = (loudest < FAINT_DBFS) & (loudest - stretches.min(1) < STEADY_DB)
    return np.convolve(steady, np.ones(size)) > 0


def tagger_log_odds(recording: Recording, blend: Blend) -> Stream:
    if (tags := recording.streams.get(blend.stream)) is None:
        raise AmrError(
            f"{recording.name}: was encoded without this model's tagger; encode it again"
        )
    return Stream(blend.log_odds(tags.values), tags.frame_rate, tags.first)


def word_matches(words: Words, recording: Recording) -> list[Match]:
    """Those whose middle is in the part that is searched."""
    from amr_cli.speech.matching import find_phrase

    start, end = recording.timeline.start, recording.timeline.end
    said = recording.spoken()
    matches = words.find(said) if isinstance(words, Topic) else find_phrase(said, words.text)
    return [match for match in matches if start <= (match.start + match.end) / 2 < end]


def word_tracks(query: Query, recording: Recording, grid: Timeline) -> Tracks:
    tracks: dict[Leaf, Floats] = {words: np.full(grid.length, NEVER) for words in query.words}
    for words in query.words:
        margin = 0 if words in wanted(query.tree) else RULED_OUT_SECONDS
        for start, end, confidence in word_matches(words, recording):
            # Rounded inwards, so that two matches that touch stay two.
            first, last = (np.array([start - margin, end + margin]) * grid.frame_rate).round(3)
            first = min(max(int(np.ceil(first)) - grid.first, 0), grid.length - 1)
            frames = tracks[words][first : max(int(last) - 1 - grid.first, first + 1)]
            np.maximum(frames, logit(confidence), out=frames)
    return tracks
