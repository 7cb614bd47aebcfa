"""Searching by example, and the file of marks."""

import shutil

import numpy as np
import pytest
from helpers import RATE, is_the_bark, noise, warble, write_wav

from amr_cli import AmrError
from amr_cli.audio.reading import read_mono
from amr_cli.query.examples import Example, ExampleFitter
from amr_cli.query.query import Query
from amr_cli.search.marks import recording_id
from amr_cli.support.arrays import unit_rows
from amr_cli.support.files import checksum

pytestmark = pytest.mark.bundled_model

WARBLES, BARK = (6, 41), 22


@pytest.fixture
def folder(dog, tmp_path, monkeypatch):
    """`night.wav` holds two warbles and a bark, and `clip.wav` a third warble."""
    night = noise(50, level=0.004)
    for seed, start in enumerate(WARBLES):
        night[start * RATE :][: 2 * RATE] += warble(seed)
    night[BARK * RATE :][: 5 * RATE] += read_mono(dog, RATE)[8 * RATE : 13 * RATE]
    write_wav(tmp_path / "night.wav", night)
    write_wav(tmp_path / "clip.wav", warble(7))
    shutil.copy(dog, tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def are_the_warbles(lines):
    spans = sorted((line["start"], line["end"]) for line in lines)
    assert np.array(spans) == pytest.approx(np.array([(s, s + 2) for s in WARBLES]), abs=0.45)
    return True


def test_a_sound_with_no_name(amr, model, folder):
    for example in ("clip.wav", "night.wav#t=6,8", "night.wav#t=0:41,0:43"):
        lines = amr("search", "night.wav", "--like", example).lines
        assert are_the_warbles(lines) and lines[0]["query"] == f"like {example}"
    found = model.search("night.wav", like=model.encode(warble(7), sample_rate=RATE))
    assert are_the_warbles(map(vars, found))


@pytest.mark.parametrize("level", [0, 0.002])
def test_silence_around_a_clip_is_not_the_query(amr, model, folder, level):
    samples = noise(12, level=level)
    samples[7 * RATE :][: 2 * RATE] += warble(7)
    assert are_the_warbles(
        amr("search", "night.wav", "--like", write_wav(folder / "a.wav", samples)).lines
    )


def test_a_counter_example_lowers_its_sound(model, folder):
    def bark(**examples):
        found = model.search("night.wav", "an animal", min_confidence=0, **examples)
        return max((m.confidence for m in found if m.start < BARK + 3 < m.end), default=0)

    assert bark(unlike="dog.wav#t=8,13") < bark() - 0.2


def test_a_counter_example_takes_a_sound_out_of_a_text(amr, model, folder):
    assert amr("search", "night.wav", "an animal").lines
    lines = amr("search", "night.wav", "an animal", "--unlike", "dog.wav#t=8,13").lines
    assert not any(line["start"] < BARK + 3 < line["end"] for line in lines)


def test_on_an_index_whose_audio_has_gone(amr, model, folder):
    amr("index", "night.wav", "--out", "index")
    (folder / "night.wav").unlink()
    for example in ("clip.wav", "night.wav#t=6,8"):
        assert are_the_warbles(amr("search", "--index", "index", "--like", example).lines)


@pytest.mark.parametrize(
    ("example", "words"),
    [
        ("silent.wav", "is silent"),
        ("empty.wav", "empty.wav"),
        ("none.wav#t=1,2", "no such file"),
        ("clip.wav#t=5,6", "no audio from"),
        ("clip.wav#t=1,6", "ends at"),
        ("clip.wav#t=1,1", "must come after"),
        ("clip.wav#t=a,b", "not a time"),
        ("other.csv", "not a file of marks"),
    ],
)
def test_a_bad_example_gets_one_line(amr, model, folder, example, words):
    write_wav(folder / "silent.wav", noise(2, level=0))
    write_wav(folder / "empty.wav", noise(0))
    (folder / "other.csv").write_text("a,b\n1,2\n")
    assert amr("search", "night.wav", "--like", example).is_one_error(words)


def test_wrong_uses(amr, model, folder):
    assert amr(
        "search", "dog.wav", "--like=clip.wav", "-o", "clip.wav", "--overwrite"
    ).is_one_error()
    with pytest.raises(AmrError, match="only counter-examples"):
        model.search("dog.wav", unlike="clip.wav")
    with pytest.raises(AmrError, match="not int"):
        model.search("dog.wav", like=3)


def test_marks_search_new_recordings(amr, model, folder):
    (folder / "kept").mkdir()
    (folder / "kept" / "marks.csv").write_text(
        "Verdict;File;Start;End;Query\n"
        "TRUE;../night.wav;22,0;27;a dog\n"
        " Wrong ;../night.wav;6;8;a dog\n"
        "right;../night.wav;6;8;an odd bird\n"
    )
    lines = amr("search", "dog.wav", "--like", "kept/marks.csv").lines
    assert is_the_bark(lines[0]) and lines[0]["query"] == "a dog"
    lines = amr("search", "clip.wav", "an odd bird", "--like", "kept/marks.csv").lines
    assert lines[0]["end"] - lines[0]["start"] > 1.5
    assert amr("search", "dog.wav", "rain", "--like=kept/marks.csv").is_one_error("no marks for")


def test_marks_of_a_file_that_has_changed_are_refused(amr, model, folder):
    own = recording_id(checksum(folder / "night.wav"))
    (folder / "m.csv").write_text(f"file,start,end,verdict,recording\nnight.wav,6,8,right,{own}\n")
    assert are_the_warbles(amr("search", "night.wav", "--like=m.csv").lines)
    shutil.copy("dog.wav", "night.wav")
    assert amr("search", "clip.wav", "--like=m.csv").is_one_error("changed since it was marked")


def test_an_example_that_is_already_right_changes_nothing():
    rng = np.random.default_rng(0)
    fitter, points = ExampleFitter(unit_rows(rng.normal(size=(200, 16)))), np.eye(16)
    query = Query("a", rng.normal(size=(1, 17)).astype("f4"))
    sure = [Example(points[0], 9.0, True), Example(points[1], -14.0, False)]
    assert np.array_equal(fitter.fit(query, sure).vectors, query.vectors)
    change = (fitter.fit(query, [Example(points[0], 3.0, False)]).vectors - query.vectors)[0]
    assert change[0] + change[-1] < -4 and np.abs(change[1:-1] + change[-1]).max() < 2
