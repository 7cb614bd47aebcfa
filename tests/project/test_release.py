"""What each release stored and offered, against today's code. tests/released.py writes it."""

import json
import re
import shutil
import tarfile
from pathlib import Path

import pytest
import released
import typer
from helpers import amr_process, is_the_bark
from released import ARCHIVES, COMMITS, INDEX_SEARCHES, SEARCH, Release, last_losses

from amr_cli.commands.main import application
from amr_cli.query import examples

every_release = pytest.mark.parametrize("version", COMMITS)


@pytest.fixture
def answers(version, tmp_path, monkeypatch):
    """What the release answered. Its files and their audio are in the working folder."""
    with tarfile.open(ARCHIVES / f"{version}.tar.xz") as tar:
        tar.extractall(tmp_path, filter="data")
    released.write_inputs(tmp_path)
    monkeypatch.chdir(tmp_path)
    return json.loads((tmp_path / "answers.json").read_text())


def assert_same_moment(before, now):
    assert (now["start"], now["end"]) == pytest.approx((before["start"], before["end"]), abs=0.21)
    assert now["confidence"] == pytest.approx(before["confidence"], abs=0.05)


@every_release
def test_every_command_and_flag_is_still_accepted(answers):
    root = typer.main.get_command(application())
    assert len(answers["flags"]) >= 10
    for name, before in answers["flags"].items():
        accepted = root.commands[name] if name else root
        now = {flag for item in accepted.params for flag in (*item.opts, *item.secondary_opts)}
        assert before and set(before) <= now, name


@every_release
@pytest.mark.slow
@pytest.mark.bundled_model
def test_its_bundled_model_searches_beside_its_cache(version, shared, tmp_path):
    release, asked = Release(COMMITS[version], tmp_path), (shared / "inputs/dog.wav", "dog barking")
    before = release.amr("search", *asked)[0]
    its_model = "--model", release.code / "models" / "default"
    now = amr_process("search", *asked, *its_model, AMR_CACHE_DIR=str(release.cache)).lines[0]
    assert is_the_bark(now)
    assert_same_moment(before, now)


@every_release
@pytest.mark.parametrize("kind", ["taught", "exported"])
def test_a_model_searches(amr, answers, kind):
    # The release's tiny model found the sound at 9 to 11 s, so its answer is no accident.
    assert answers[kind]["start"] < 9.5 and answers[kind]["end"] == pytest.approx(11, abs=0.7)
    engine = "torch" if kind == "taught" else "auto"
    now = amr(*released.BEST_SPAN, "--model", kind, "--engine", engine).lines[0]
    assert_same_moment(answers[kind], now)


@every_release
@pytest.mark.slow
def test_a_model_without_graphs_is_traced_on_first_use(amr, answers):
    # The export is the release's own graphs of the same model.
    assert_same_moment(answers["exported"], amr(*released.BEST_SPAN, "--model=taught").lines[0])


def resume(amr, training, step=20):
    resumed = amr(*training, "--resume")
    assert resumed.status == 0 and f"resuming training at step {step} of 40" in resumed.err


@every_release
def test_an_interrupted_run_on_clips_resumes(amr, answers, untraced):
    resume(amr, released.ON_CLIPS)
    found = amr(*SEARCH, "--model=on-clips", "--engine=torch").lines[0]
    assert found["start"] == pytest.approx(9, abs=0.5)


@every_release
def test_a_resumed_run_learns_as_the_release_would_have(amr, answers, untraced):
    resume(amr, released.ON_ANNOTATIONS)
    assert last_losses(Path("on-annotations")) == pytest.approx(answers["losses"], rel=0.02)


@pytest.mark.parametrize("version", ["0.2.0"])
def test_an_interrupted_run_with_a_teacher_keeps_its_sounds(amr, answers, untraced):
    """The bundled vocabulary had "conversation" then, and the checkpoint has a row for it."""
    manifest = Path("with-a-teacher/model.json")
    rows = json.loads(manifest.read_text())["lexicon_rows"]
    assert "conversation" in rows
    for step in 20, 40:  # The second time, the run is already in the current format.
        resume(amr, released.WITH_A_TEACHER, step)
    assert json.loads(manifest.read_text())["lexicon_rows"] == rows


@pytest.mark.parametrize("version", ["0.2.0", "0.3.0"])
def test_an_index_and_its_marks_open_whole(amr, version, answers, monkeypatch):
    # With the release's constants for fitting marks, the answers must be exactly its own.
    if version == "0.2.0":
        monkeypatch.setattr(examples, "FROM_TEXT", examples.Aims(2.0, -5.0, 0.5))
        monkeypatch.setattr(examples, "ANCHOR_WEIGHT", 0)
    else:
        monkeypatch.setattr(examples, "FROM_TEXT", examples.Aims(2.0, -3.5, 0.2))
        monkeypatch.setattr(examples, "ANCHORS", 15)
    Path("sounds/gone.wav").unlink()
    shutil.copytree("sounds", "backup")
    before, catalogue = answers["index"], Path("index/catalogue.sqlite")
    assert len(before[0]) == 3

    def as_before(line, keys):
        # The index has moved, so a file that has gone is named by the path that it last had.
        file = re.sub(r"^/.*/(?=sounds/gone)", "", line["file"])
        return {key: line[key] for key in keys} | {"file": file}

    def today():
        now = zip(before, (amr(*asked).lines for asked in INDEX_SEARCHES), strict=True)
        return [[as_before(line, old[0]) for line in lines] for old, lines in now]

    stored = catalogue.read_bytes()
    assert today() == before
    assert catalogue.read_bytes() == stored
    assert "(2 unchanged)" in amr("index", "sounds", "--out=index").err
    assert today() == before
    # These tiny models are never confident of an example alone, in their own release either.
    lines = amr("search", "--index=index", "--like=marks.csv", "--min-confidence=0", "-k3").lines
    by_example = next(line for line in lines if line["query"] == "like marks.csv")
    assert len(lines) == 6 and by_example["file"].endswith("gone.wav")
    assert 9 <= by_example["start"] < by_example["end"] <= 11
