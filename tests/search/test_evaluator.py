"""What each join does to planted scores, and a score's usual level."""

import numpy as np
import pytest

from amr_cli.encoders.recording import Stream
from amr_cli.query.evaluator import HEARD, Evaluator
from amr_cli.query.query import Query
from amr_cli.query.surroundings import surroundings, usual
from amr_cli.query.tree import Join, Sound, with_sounds, worded
from amr_cli.support.arrays import iou, runs

A, B, CUT = Sound("a"), Sound("b"), Sound("cut")
A_WITHOUT_B = Join("while", (A, Join("not", (B,))))


def evaluator(tree, tracks, rate=5):
    query = Query("", tree=tree, scene_change=CUT if len(tracks) == 3 else None)
    return Evaluator(query, dict(zip((A, B, CUT), tracks, strict=False)), rate)


def matches(tree, tracks, rate=5):
    return runs(evaluator(tree, tracks, rate).alignment() > HEARD + 1)


@pytest.mark.parametrize(
    ("tree", "expected"),
    [
        (Join("while", (A, B)), [[210, 220]]),
        (Join("or", (A, B)), [[20, 40], [50, 70], [200, 230], [400, 420]]),
        (Join("and", (A, B)), [[20, 70], [200, 230]]),
        (Join("then", (A, B)), [[20, 70], [200, 230]]),
        (A_WITHOUT_B, [[20, 40], [200, 210], [400, 420]]),
    ],
)
def test_a_join_on_planted_scores(tree, expected):
    tracks = np.full((3, 500), -9.0)
    tracks[0, np.r_[20:40, 200:220, 400:420]] = 3
    tracks[1, np.r_[50:70, 210:230]] = 3
    tracks[2, [100, 300]] = 9
    found = matches(tree, tracks)
    assert iou(found, np.array(expected)).max(0).min() > 0.7 and len(found) == len(expected)


@pytest.mark.parametrize(
    ("kind", "first", "second", "is_found"),
    [
        ("then", [(10, 15)], [(15, 20)], True),
        ("then", [(15, 20)], [(10, 15.4)], False),
        ("then", [(15, 17)], [(10, 14), (18, 20)], True),
        ("then", [(10, 15)], [], False),
        ("while", [(10, 14)], [(16, 20)], False),
        ("while", [(10, 17)], [(16, 20)], True),
        ("and", [(10, 14)], [(16, 20)], True),
    ],
)
def test_near_misses(kind, first, second, is_found):
    tracks = np.full((2, 150), -9.0)
    for track, spans in zip(tracks, (first, second), strict=True):
        for start, end in spans:
            track[round(5 * start) : round(5 * end)] = 3
    assert bool(len(matches(Join(kind, (A, B)), tracks))) is is_found


@pytest.mark.parametrize(
    ("tree", "expected"),
    [
        (Join("then", (A, B)), [[196, 254]]),
        (A_WITHOUT_B, [[50, 74], [196, 225], [296, 329]]),
        (Join("and", (A, B)), []),
    ],
)
def test_only_a_contradiction_forbids_frames(tree, expected):
    """A then B, B then A, and a B whose A may be masked."""
    tracks = np.full((3, 400), -9.0)
    tracks[0, np.r_[20:50, 225:250]] = 3
    tracks[1, np.r_[50:70, 200:225, 300:325]] = 3
    tracks[2, [100, 275]] = 9
    assert runs(evaluator(tree, tracks).forbidden()).tolist() == expected


def test_a_join_means_the_same_at_the_shortlists_frame_rate():
    """A bark in a five-second pause of a siren."""
    seconds = np.full((3, 60), -9.0)
    seconds[0, 28:31], seconds[1, np.r_[:27, 32:60]] = 3, 3
    for rate in (1, 5):
        assert (matches(A_WITHOUT_B, seconds.repeat(rate, 1), rate) / rate).tolist() == [[28, 31]]


@pytest.mark.parametrize(
    ("gone", "left"), [("a", "b without cut"), ("cut", "a, then b"), ("a cut", "b")]
)
def test_a_tree_without_some_of_its_sounds(gone, left):
    tree = Join("then", (A, Join("while", (B, Join("not", (CUT,))))))
    assert worded(with_sounds(tree, lambda s: None if s.name in gone.split() else s)) == left


def test_the_usual_level_ignores_an_event_and_follows_a_lasting_change():
    track = np.r_[np.full(300, -9.0), np.full(300, -3.0)]
    track[100:150] = 4
    assert usual(track, 5)[[0, 149, 299, 599]].tolist() == [-9, -9, -9, -3]


def test_the_surroundings_reach_back_30_seconds_and_never_ahead():
    track, levels = np.random.default_rng(0).normal(-5, 3, (2, 900))
    whole = surroundings(evaluator(A, [track]), None, Stream(levels, 5))
    part = surroundings(evaluator(A, [track[333:700]]), None, Stream(levels[333:700], 5))
    assert np.array_equal(part[150:], whole[483:700])
