"""A sentence's consistency with its parts, and a score's usual level, on planted values."""

import numpy as np
import pytest

from amr_cli.query.rules import Rule
from amr_cli.query.surroundings import surroundings, usual
from amr_cli.search.consistency import contradicts

THEN, WHILE = Rule("then", (0, 1)), Rule("while", (0, 1))


@pytest.mark.parametrize(
    ("rule", "first", "second", "expected"),
    [
        (THEN, [(10, 15)], [(15, 20)], False),
        (THEN, [(15, 20)], [(10, 15.4)], True),
        (THEN, [(15, 17)], [(10, 14), (18, 20)], False),
        (THEN, [(2, 5), (15, 20)], [(10, 15)], True),
        (THEN, [(10, 15)], [], False),
        (WHILE, [(10, 14)], [(16, 20)], True),
        (WHILE, [(10, 17)], [(16, 20)], False),
        (Rule("and", (0, 1)), [(10, 14)], [(16, 20)], False),
    ],
)
def test_what_contradicts_a_span(rule, first, second, expected):
    assert contradicts((10, 20), rule, [first, second].__getitem__) is expected


def test_a_rule_without_some_of_its_phrases():
    rule = Rule("then", (0, Rule("while", (1, Rule("not", (2,))))))
    assert rule.among([1, 2]) == Rule("while", (0, Rule("not", (1,))))
    assert rule.among([0, 1]) == Rule("then", (0, 1))
    assert rule.among([1]) == 0


def test_the_usual_level_ignores_an_event_and_follows_a_lasting_change():
    track = np.r_[np.full(300, -9.0), np.full(300, -3.0)]
    track[100:150] = 4
    assert usual(track, 5)[[0, 149, 299, 599]].tolist() == [-9, -9, -9, -3]


def test_the_surroundings_reach_back_30_seconds_and_never_ahead():
    tracks, levels = np.split(np.random.default_rng(0).normal(-5, 3, (2, 900)), 2)
    whole = surroundings(None, tracks, None, levels[0], 5)
    part = surroundings(None, tracks[:, 333:700], None, levels[0, 333:700], 5)
    assert np.array_equal(part[150:], whole[483:700])
