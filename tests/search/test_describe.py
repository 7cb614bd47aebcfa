"""`amr describe`."""

import shutil

import pytest
from helpers import is_the_bark, noise, write_wav

from amr_cli import Moment
from amr_cli.search.description import most_specific

pytestmark = pytest.mark.bundled_model

PARENTS = {
    "dog": ["animal"],
    "barking": ["dog", "animal"],
    "howling": ["animal"],
    "owl": ["animal"],
}


def told(*rows):
    moments = [Moment("a", name, 1, start, end, 0, chance) for name, start, end, chance in rows]
    return [(moment.query, moment.start) for moment in most_specific(moments, PARENTS)]


def test_one_bark_has_one_name():
    rows = ("animal", 8, 13, 0.99), ("dog", 8, 13, 0.95), ("barking", 8, 12, 0.9)
    assert told(*rows, ("howling", 9, 13, 0.8), ("rain", 8, 13, 0.7)) == [
        ("barking", 8),
        ("rain", 8),
    ]


def test_a_long_kindred_sound_hides_no_short_one():
    assert told(("owl", 0, 20, 0.9), ("barking", 8, 13, 0.8)) == [("owl", 0), ("barking", 8)]


def test_a_broad_name_stays_where_no_narrow_one_is_heard():
    rows = ("animal", 0, 5, 0.9), ("owl", 0, 5, 0.9), ("animal", 20, 30, 0.9), ("dog", 29, 30, 0.8)
    assert told(*rows) == [("owl", 0), ("animal", 20), ("dog", 29)]


def test_the_bark_and_little_else(amr, model, dog):
    lines = amr("describe", dog).lines
    names = {line["query"] for line in lines}
    (bark,) = (line for line in lines if line["query"] == "dog barking")
    assert is_the_bark(bark) and len(names) <= 5 and not names & {"dog", "animal", "howling"}
    assert [Moment(**line) for line in lines] == model.describe(dog)


def test_a_table_has_a_line_for_each_sound_of_each_file(amr, model, dog, tmp_path):
    for name in ("a.wav", "b.wav"):
        shutil.copy(dog, tmp_path / name)
    lines = amr("describe", tmp_path, "--format", "table").out.splitlines()
    first, second = (line for line in lines if line.startswith("dog barking"))
    timeline = first.split()[2]
    assert first == second and str(tmp_path / "b.wav") in lines
    assert round(20 * timeline.index("█") / len(timeline)) == 8


def test_nothing_heard(amr, model, tmp_path):
    outcome = amr("describe", write_wav(tmp_path / "a.wav", noise(5, level=0)))
    assert (outcome.status, outcome.out) == (1, "") and "no known sound" in outcome.err
