"""`model` and `dog` are stand-ins, unless the test's module is marked `bundled_model`."""

import os
import re
import shutil
import sys

import pytest
from helpers import RATE, ROOT, STARTS, Outcome, need, noise, write_wav
from hypothesis import settings
from stand_in import tone, write_stand_in

from amr_cli import Model
from amr_cli.audio.reading import read_mono
from amr_cli.commands.main import run
from amr_cli.datasets.mixing.effects import audible_spans

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

if "PYTEST_XDIST_WORKER" in os.environ:
    # Each worker has one core, and torch's threads spin while they wait for each other.
    os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    need(folder.is_dir(), "../shared")
    return folder


@pytest.fixture(scope="session")
def ffmpeg():
    return need(shutil.which("ffmpeg"), "ffmpeg")


@pytest.fixture(scope="session", autouse=True)
def temporary_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AMR_")]:
            patch.delenv(name)
        folder = tmp_path_factory.mktemp("cache")
        patch.setenv("AMR_CACHE_DIR", str(folder))
        yield folder


@pytest.fixture(scope="session")
def stand_in(tmp_path_factory):
    return write_stand_in(tmp_path_factory.mktemp("stand-in"))


@pytest.fixture(scope="session")
def bundled():
    """The default model on real encoders, with its fast path prepared."""
    default = Model(device="cpu")
    assert default.extractor and default.text_encoder and default.scorer()
    return default


@pytest.fixture(scope="module")
def model(request):
    """The command line uses it too."""
    if request.node.get_closest_marker("bundled_model"):
        yield request.getfixturevalue("bundled")
        return
    folder = request.getfixturevalue("stand_in")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AMR_MODEL", str(folder))
        yield Model(folder)


@pytest.fixture(scope="module")
def dog(request, tmp_path_factory):
    """20 s, with what `model` hears as "dog barking" from 8 to 13 s."""
    if request.node.get_closest_marker("bundled_model"):
        return request.getfixturevalue("shared") / "inputs" / "dog.wav"
    samples = noise(20, level=0.004)
    samples[8 * RATE : 13 * RATE] += tone("dog barking", 5)
    return write_wav(tmp_path_factory.mktemp("dog") / "dog.wav", samples, subtype="PCM_16")


@pytest.fixture(scope="session")
def talk(shared, tmp_path_factory):
    """RAVDESS's actors at `STARTS`, and the stand-in's bark at 11 s and siren at 100 s."""
    samples, clips = noise(255, level=0.002), shared / "soundbank" / "clips" / "ravdess"
    for statement, starts in enumerate(STARTS.values(), 1):
        for start, path in zip(
            starts, sorted(clips.glob(f"03-01-01-01-0{statement}-*")), strict=False
        ):
            clip = read_mono(path, RATE)
            clip = clip[int(audible_spans(clip)[0][0] * RATE) :]
            samples[int(start * RATE) :][: len(clip)] += 0.2 * clip / abs(clip).max()
    samples[11 * RATE : 14 * RATE] += tone("dog barking", 3)
    samples[100 * RATE : 103 * RATE] += tone("siren", 3)
    return write_wav(tmp_path_factory.mktemp("talk") / "talk.wav", samples)


@pytest.fixture
def fresh_cache(model, temporary_cache, tmp_path, monkeypatch):
    """A cache with no features, which need not prepare the graphs again."""
    folder = tmp_path / "cache"
    (temporary_cache / "graphs").mkdir(exist_ok=True)
    shutil.copytree(temporary_cache / "graphs", folder / "graphs", copy_function=os.link)
    monkeypatch.setenv("AMR_CACHE_DIR", str(folder))
    return folder


@pytest.fixture
def untraced(monkeypatch):
    """Training ends without writing the model's graphs, which takes longer than a tiny run."""
    monkeypatch.setattr("amr_cli.commands.train.keep_templates", lambda model: None)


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


@pytest.fixture
def amr(capfd):
    """Runs the command line in this process."""

    def call(*arguments):
        capfd.readouterr()
        status = run([str(argument) for argument in arguments])
        return Outcome(status, *capfd.readouterr())

    return call


@pytest.fixture
def on_a_terminal(amr, monkeypatch):
    def call(*arguments):
        with monkeypatch.context() as patch:
            patch.setattr(type(sys.stdout), "isatty", lambda _: True, raising=False)
            outcome = amr(*arguments)
        return outcome.status, re.sub(r"\x1b\[[\d;]*m", "", outcome.out)

    return call
