"""What the last release stored and offered, against today's code."""

import io
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile

import numpy as np
import pytest
import typer
from helpers import (
    RATE,
    ROOT,
    amr_process,
    command,
    is_the_bark,
    kill_amr_when,
    need,
    noise,
    warble,
    write_tiny_ast,
    write_wav,
)

from amr_cli.audio.reading import read_mono
from amr_cli.commands.main import application
from amr_cli.query import examples

pytestmark = pytest.mark.bundled_model

FORMAT_1, LAST_RELEASE = "34b6078", "009b06e"
SHORT = ["--set=mixtures.hours=0.05", "--set=mixtures.validation_hours=0.02"]
TINY_RECIPE = """
mixtures = { hours = 0.05, validation_hours = 0.02, seconds = 20 }
network = { alignment_width = 16, width = 16, dilations = [1], detr = { slots = 2 } }
schedule = { steps = 40, batch_size = 2, validations = 2 }
"""


class Release:
    """The released code, with a cache of its own."""

    def __init__(self, folder):
        self.folder, self.cache = folder, folder / "cache"
        self.where = {"cwd": folder, "env": os.environ | {"AMR_CACHE_DIR": str(self.cache)}}

    def amr(self, *arguments):
        return subprocess.check_output(command(*arguments), text=True, **self.where)

    def today(self, *arguments):
        """Today's code, on the same cache."""
        return amr_process(*arguments, AMR_CACHE_DIR=str(self.cache))


@pytest.fixture(scope="module", params=[FORMAT_1, LAST_RELEASE])
def release(request, tmp_path_factory):
    return check_out(request.param, tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="module")
def last_release(tmp_path_factory):
    return check_out(LAST_RELEASE, tmp_path_factory.mktemp("release"))


def check_out(commit, folder):
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
    need(archive.returncode == 0, f"commit {commit} in the git history")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(folder, filter="data")
    for take in range(4):
        write_wav(folder / "clips" / "zorblax call" / f"{take}.wav", warble(take))
    where = [sys.executable, "-c", "import amr_cli; print(amr_cli.__file__)"]
    assert subprocess.check_output(where, cwd=folder, text=True).startswith(str(folder))
    return Release(folder)


def first_line(text):
    return json.loads(text.splitlines()[0])


def assert_same_moment(before, now):
    assert (now["start"], now["end"]) == pytest.approx((before["start"], before["end"]), abs=0.21)
    assert now["confidence"] == pytest.approx(before["confidence"], abs=0.05)


def test_every_command_and_flag_is_still_accepted(release):
    root = typer.main.get_command(application())
    reference = (release.folder / "docs" / "commands.md").read_text()
    sections = re.findall(r"^## amr ?(\w*)\n(.*?)^```$", reference, re.S | re.M)
    assert len(sections) >= 10
    for name, text in sections:
        accepted = root.commands[name] if name else root
        now = {flag for item in accepted.params for flag in (*item.opts, *item.secondary_opts)}
        declared = " ".join(re.findall(r"^  (-\S+(?: -\S+)*)", text, re.M))
        before = set(re.findall(r"--?[a-z][-a-z]*", declared)) - {"-h", "--help"}
        assert before and before <= now, name


def test_its_bundled_model_searches_beside_its_cache(release, dog):
    before = first_line(release.amr("search", dog, "dog barking"))
    its_model = release.folder / "models" / "default"
    now = release.today("search", dog, "dog barking", "--model", its_model).lines[0]
    assert_same_moment(before, now)


def write_warble_at_9(folder):
    samples = noise(20)
    samples[9 * RATE :][: len(warble(9))] += warble(9)
    return write_wav(folder / "a.wav", samples)


def test_a_taught_model_searches(release, tmp_path):
    model = tmp_path / "taught"
    teaching = "--init=default", "--clips=clips", "--set=schedule.steps=40"
    release.amr("train", *teaching, *SHORT, "--out", model)
    search = "search", write_warble_at_9(tmp_path), "zorblax call", "--model", model
    before = first_line(release.amr(*search, "--engine=torch", "--no-cache"))
    assert before["start"] == pytest.approx(9, abs=0.5)
    assert_same_moment(before, release.today(*search, "--no-cache").lines[0])


def test_an_exported_folder_searches(release, dog, tmp_path):
    release.amr("export", "--out", tmp_path / "exported")
    search = "search", dog, "dog barking", "--model", tmp_path / "exported", "--no-cache"
    now = release.today(*search).lines[0]
    assert is_the_bark(now)
    assert_same_moment(first_line(release.amr(*search)), now)


def interrupt_and_resume(release, folder, *data):
    """The run as today's code finishes it, and a copy of it from the interruption."""
    (folder / "tiny.toml").write_text(TINY_RECIPE)
    training, run = ("train", folder / "tiny.toml", *data, "--out"), folder / "run"
    kill_amr_when((run / "checkpoint.safetensors").exists, *training, run, **release.where)
    copy = shutil.copytree(run, folder / "copy")
    resumed = release.today(*training, run, "--resume")
    assert resumed.status == 0 and "resuming training at step 20 of 40" in resumed.err
    return run, copy


def test_an_interrupted_run_on_clips_resumes(release, tmp_path):
    run, _ = interrupt_and_resume(release, tmp_path, "--clips", release.folder / "clips")
    search = "search", write_warble_at_9(tmp_path), "zorblax call", "--model", run
    assert release.today(*search).lines[0]["start"] == pytest.approx(9, abs=0.5)


def test_an_interrupted_run_with_a_teacher_keeps_its_sounds(last_release, tmp_path):
    """The bundled vocabulary had "conversation" then, and the checkpoint has a row for it."""
    classes = ["Speech", "Conversation", "Babbling", "Siren"]
    tagger = write_tiny_ast(tmp_path / "tagger", classes, max_length=100, width=16)
    run = tmp_path / "run"
    (labelled := tmp_path / "labelled").mkdir()
    for take in range(4):
        write_warble_at_9(tmp_path).rename(labelled / f"{take}.wav")
        (labelled / f"{take}.txt").write_text("9\t11\tzorblax call\n")
    sizes = "pretraining.steps=4", "schedule.steps=40", "schedule.batch_size=2", "network.width=16"
    training = "train", "--labels", labelled, "--teacher", tagger, "--out", run
    training += tuple(f"--set={size}" for size in sizes)
    kill_amr_when((run / "checkpoint.safetensors").exists, *training, **last_release.where)
    rows = json.loads((run / "model.json").read_text())["lexicon_rows"]
    assert "conversation" in rows
    for step in 20, 40:  # The second time, the run is already in the current format.
        resumed = last_release.today(*training, "--resume")
        assert resumed.status == 0 and f"resuming training at step {step} of 40" in resumed.err
    assert json.loads((run / "model.json").read_text())["lexicon_rows"] == rows


def test_a_resumed_run_learns_as_the_release_would_have(release, tmp_path):
    """On the release's own mixtures, since today's mixer makes others."""
    mixed, recipe = tmp_path / "mixed", tmp_path / "tiny.toml"
    recipe.write_text(TINY_RECIPE)
    release.amr("synth", "clips", "--recipe", recipe, "--out", mixed)
    data = "--annotations", mixed / "train.jsonl", "--validation", mixed / "validation.jsonl"
    data += "--audio-dir", mixed / "audio"
    run, finished = interrupt_and_resume(release, tmp_path, *data)
    release.amr("train", recipe, *data, "--out", finished, "--resume")

    def last_losses(folder):
        records = map(json.loads, (folder / "metrics.jsonl").read_text().splitlines())
        return [record["losses"] for record in records if "losses" in record][-1]

    assert last_losses(run) == pytest.approx(last_losses(finished), rel=0.02)


def test_an_index_and_its_marks_open_whole(amr, model, last_release, dog, tmp_path, monkeypatch):
    # With the release's constants for fitting marks, the answers must be exactly its own.
    monkeypatch.setattr(examples, "FROM_TEXT", examples.Aims(2.0, -5.0, 0.5))
    monkeypatch.setattr(examples, "ANCHOR_WEIGHT", 0)
    sounds, index, marks = tmp_path / "sounds", tmp_path / "index", tmp_path / "marks.csv"
    samples = read_mono(dog, RATE)
    for shift, name in enumerate(["20240501_053000.wav", "gone.wav", os.fsdecode(b"caf\xe9.wav")]):
        write_wav(tmp_path / "a.wav", np.roll(samples, shift * RATE), subtype="PCM_16")
        sounds.mkdir(exist_ok=True)
        (tmp_path / "a.wav").rename(sounds / name)
    last_release.amr("index", sounds, "--out", index)
    (sounds / "gone.wav").unlink()
    last_release.amr("index", sounds, "--out", index)
    script = "import sys; from pathlib import Path; from amr_cli.search.marks import *\n"
    script += "table, audio = map(Path, sys.argv[1:])\n"
    script += "write_marks(table, [Mark(audio, 9, 14, True, query) for query in ('', 'a dog')])"
    subprocess.check_call(
        [sys.executable, "-c", script, marks, sounds / "gone.wav"], **last_release.where
    )
    searches = [("dog barking", "--clock"), ("a dog", "--like", marks)]
    searches = [("search", "--index", index, *asked) for asked in searches]
    before = [list(map(json.loads, last_release.amr(*asked).splitlines())) for asked in searches]
    assert len(before[0]) == 3
    shutil.copytree(sounds, tmp_path / "backup")
    last_release.amr("index", tmp_path / "backup", "--out", index)

    def answers():
        keys = [lines[0].keys() for lines in before]
        now = zip(keys, (amr(*asked).lines for asked in searches), strict=True)
        return [[{key: line[key] for key in own} for line in lines] for own, lines in now]

    stored = (index / "catalogue.sqlite").read_bytes()
    assert answers() == before
    assert (index / "catalogue.sqlite").read_bytes() == stored
    assert "(2 unchanged)" in amr("index", sounds, "--out", index).err
    assert answers() == before
    assert len(amr("search", "--index", index, "--like", marks).lines) == 6
