import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import settings

from amr_cli import Model
from amr_cli.commands.main import run

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent
RATE = 16_000


def need(found, what):
    """Skips on a machine that lacks something, but never in CI."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
    return found


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    need(folder.is_dir(), "../shared")
    return folder


@pytest.fixture(scope="session")
def ffmpeg():
    return need(shutil.which("ffmpeg"), "ffmpeg")


@pytest.fixture(scope="session")
def dog(shared):
    """Barking from 8 to 13 s."""
    return shared / "inputs" / "dog.wav"


@pytest.fixture(scope="session", autouse=True)
def temporary_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AMR_")]:
            patch.delenv(name)
        folder = tmp_path_factory.mktemp("cache")
        patch.setenv("AMR_CACHE_DIR", str(folder))
        yield folder


@pytest.fixture(scope="session")
def model():
    """The default model on real encoders, with its fast path prepared."""
    default = Model(device="cpu")
    assert default.extractor and default.text_encoder and default.scorer()
    return default


@pytest.fixture
def fresh_cache(model, temporary_cache, tmp_path, monkeypatch):
    """A cache with no features, which need not prepare the graphs again."""
    folder = tmp_path / "cache"
    shutil.copytree(temporary_cache / "graphs", folder / "graphs", copy_function=os.link)
    monkeypatch.setenv("AMR_CACHE_DIR", str(folder))
    return folder


@pytest.fixture
def browser():
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = need(shutil.which("chromium"), "chromium")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync mute-audio" + " no-sandbox" * (
        os.geteuid() == 0
    )
    for flag in flags.split():
        options.add_argument(f"--{flag}")
    service = webdriver.ChromeService(need(shutil.which("chromedriver"), "chromedriver"))
    with webdriver.Chrome(options, service) as chromium:
        yield chromium


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def lines(self):
        assert self.status in (0, 1), self.err
        return [json.loads(line) for line in self.out.splitlines()]

    def is_one_error(self, *words):
        assert (self.status, self.out) == (2, ""), self.err
        (line,) = self.err.splitlines()
        assert "unexpected" not in line
        assert all(str(word) in line for word in words), line
        return True


@pytest.fixture
def amr(capfd):
    """Runs the command line in this process."""

    def call(*arguments):
        capfd.readouterr()
        status = run([str(argument) for argument in arguments])
        return Outcome(status, *capfd.readouterr())

    return call


def command(*arguments):
    return [sys.executable, "-m", "amr_cli", *map(str, arguments)]


def amr_process(*arguments, stdin=subprocess.DEVNULL, **environment):
    done = subprocess.run(
        command(*arguments),
        stdin=stdin,
        capture_output=True,
        text=True,
        env=os.environ | environment,
    )
    return Outcome(done.returncode, done.stdout, done.stderr)


def write_wav(path, samples, rate=RATE, subtype="FLOAT"):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, subtype, format="WAV")
    return path


def noise(seconds, seed=0, level=0.02):
    return (level * np.random.default_rng(seed).standard_normal(int(seconds * RATE))).astype("f4")


def warble(seed):
    """Two seconds of a sound that no bundled model has heard."""
    rng, time = np.random.default_rng(seed), np.arange(2 * RATE) / RATE
    pitch = rng.uniform(2800, 3200) + 900 * np.sign(np.sin(2 * np.pi * 9 * time))
    return 0.2 * np.sin(2 * np.pi * np.cumsum(pitch) / RATE)


def write_jsonl(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def is_the_bark(moment, offset=0):
    return abs(moment["start"] - offset - 8) <= 1 and abs(moment["end"] - offset - 13) <= 1
