"""The wheel in an environment of its own, with the newest libraries that it allows."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import urllib.request
import zipfile
from pathlib import Path

import pytest
from helpers import KIDS, ROOT, STARTS, Outcome, is_the_bark, warble, write_wav

from amr_cli.audio.reading import exact_duration

pytestmark = [pytest.mark.bundled_model, pytest.mark.slow]

HEAVY = {"torch", "transformers", "accelerate", "scipy", "matplotlib"}


class Installed:
    def __init__(self, folder):
        self.home, self.folder = folder / "environment", folder
        self.where = {"cwd": folder, "env": os.environ | {"AMR_CACHE_DIR": str(folder / "cache")}}

    def run(self, program, *arguments):
        words = [self.home / "bin" / program, *map(str, arguments)]
        done = subprocess.run(words, capture_output=True, text=True, **self.where)
        return Outcome(done.returncode, done.stdout, done.stderr)

    def megabytes(self):
        return sum(path.lstat().st_size for path in self.home.rglob("*")) / 1e6

    def packages(self):
        return {row["name"] for row in self.run("pip", "list", "--format=json").lines[0]}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(build, cwd=ROOT, check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def light(wheel):
    installed = Installed(wheel.parent)
    subprocess.run([sys.executable, "-m", "venv", installed.home], check=True)
    assert installed.run("pip", "install", "--no-compile", wheel).status == 0
    return installed


def test_it_is_light(wheel, light):
    with zipfile.ZipFile(wheel) as packed:
        assert {re.split("[-/]", name)[0] for name in packed.namelist()} == {"amr", "amr_cli"}
    assert not light.packages() & HEAVY and light.megabytes() < 450
    script = "import amr_cli; print(amr_cli.Model().folder)"
    (bundled,) = light.home.glob("lib/*/site-packages/amr_cli/bundled/default")
    assert light.run("python", "-c", script).out.strip() == str(bundled)
    assert sum(path.stat().st_size for path in bundled.iterdir()) < 20e6


def test_it_does_the_everyday_jobs(light, dog):
    def amr(*arguments):
        return light.run("amr", *arguments)

    dated = shutil.copy(dog, light.folder / "20240501_223000.wav")
    assert is_the_bark(amr("search", dog, "dog barking").lines[0])
    assert amr("describe", dog).lines[0]["query"] == "dog barking"
    assert is_the_bark(amr("listen", dog, "dog barking", "--idle=0").lines[0])
    assert amr("index", dated, "--out=index").status == 0
    assert is_the_bark(amr("search", "--index=index", "--like", f"{dog}#t=8,13").lines[0])
    assert amr("cut", dog, "dog barking", "-o", "clean.wav").status == 0
    assert exact_duration(light.folder / "clean.wav") == pytest.approx(15, abs=1)
    for page, options in ("hits.html", []), ("log.html", ["--clock"]):
        assert amr("search", dated, "dog barking", "--html", page, *options).status == 0
        assert "<svg" in (light.folder / page).read_text()
    assert amr("synth", "--sample", "--out=sample.wav").status == 0
    assert amr("search", "sample.wav", "siren", "-o", "markers.fcpxml").status == 0


def test_it_reviews(light, dog):
    words = [light.home / "bin" / "amr", "review", dog, "dog barking", "--no-browser"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True, **light.where) as server:
        try:
            address = server.stdout.readline().strip()
            with urllib.request.urlopen(f"{address}hits?query=dog+barking") as answer:
                hit = json.load(answer)["hits"][0]
            assert is_the_bark(hit)
            place = f"file={hit['file']}&start=8&end=13"
            with urllib.request.urlopen(f"{address}picture?{place}") as answer:
                assert answer.read(2) == b"\xff\xd8"
        finally:
            server.terminate()


def test_a_model_from_another_machine_needs_no_torch(amr, model, light, tmp_path):
    for take in range(4):
        write_wav(tmp_path / "clips" / "warble" / f"{take}.wav", warble(take))
    short = "mixtures.hours=0.02", "mixtures.validation_hours=0.02", "schedule.steps=1"
    options = "--init=default", "--clips", tmp_path / "clips", "--out", tmp_path / "run"
    assert amr("train", *options, *(f"--set={change}" for change in short)).status == 0
    asked = tmp_path / "clips" / "warble" / "0.wav", "warble", "--min-confidence=0"
    expected = amr("search", *asked, "--model", tmp_path / "run").lines

    bare = shutil.copytree(tmp_path / "run", tmp_path / "bare", ignore=lambda *_: ["graphs"])
    refused = light.run("amr", "search", *asked, "--model", bare)
    assert refused.status == 2 and '"amr[train]"' in refused.err.splitlines()[-1]
    assert light.run("amr", "index", asked[0], "--model", tmp_path / "run", "--out=own").status == 0
    found = light.run("amr", "search", "--index=own", *asked[1:]).lines[0]
    assert (found["start"], found["end"]) == (expected[0]["start"], expected[0]["end"])


@pytest.mark.parametrize(
    ("arguments", "extra"),
    [
        ("search DOG dog --plot=a.png", "plot"),
        ("search DOG dog -o a.otio", "timeline"),
        ("search DOG dog --tagger=yamnet", "tflite"),
        ("search DOG dog --model=clap", "train"),
        ("search DOG dog --engine=torch", "train"),
        ("search DOG dog --device=cuda", "train"),
        ("index DOG --out=shared --cluster=scheduler.json", "cluster"),
        ("train --clips=clips", "train"),
        ("synth clips --out=mixed", "train"),
        ("export --out=exported", "train"),
    ],
)
def test_a_missing_extra_is_one_line(light, dog, arguments, extra):
    outcome = light.run("amr", *(dog if word == "DOG" else word for word in arguments.split()))
    assert outcome.is_one_error(f'-m pip install "amr[{extra}]"')
    python = Path(shlex.split(outcome.err.split("run: ")[1])[0])
    assert python.parent == light.home / "bin" and python.samefile(light.home / "bin" / "python")


def test_the_advice_for_words_installs_them_without_torch(light, talk):
    asked = "search", talk, "--end=30", "--said", KIDS
    refused = light.run("amr", *asked)
    assert refused.is_one_error("amr[speech]")
    _, *advice = shlex.split(re.search("run: (.*)", refused.err)[1])
    assert light.run("python", *advice, "--no-compile").status == 0
    assert not light.packages() & HEAVY and light.megabytes() < 650
    assert light.run("amr", *asked).lines[0]["start"] == pytest.approx(STARTS[KIDS][0], abs=0.3)
