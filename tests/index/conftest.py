"""A small archive with an index."""

import shutil

import numpy as np
import pytest
from helpers import RATE, amr_process, write_wav

from amr_cli.audio.reading import read_mono
from amr_cli.datasets.mixing.sample import SIREN, sample_recording

BARKS = 30, 237, 478  # The later two lie across the ends of parts.
LONG_SIREN = 300, 420


@pytest.fixture(scope="module")
def archive(dog, model, tmp_path_factory):
    """`sounds/` and an `index/` of them."""
    root, samples = tmp_path_factory.mktemp("archive"), read_mono(dog, RATE)
    night = np.resize(samples[: 7 * RATE], 500 * RATE + 777)
    for start in BARKS:
        night[start * RATE :][: 5 * RATE] = samples[8 * RATE : 13 * RATE]
    siren = sample_recording()[(SIREN[0] + 1) * RATE :][: 5 * RATE]
    first, last = (second * RATE for second in LONG_SIREN)
    night[first:last] = np.resize(siren, last - first)
    write_wav(root / "sounds" / "20240501_235500.wav", night, subtype="PCM_16")
    shutil.copy(dog, root / "sounds" / "dog.wav")
    assert amr_process("index", root / "sounds", "--out", root / "index").status == 0
    return root


@pytest.fixture
def copy(archive, tmp_path, monkeypatch):
    shutil.copytree(archive, tmp_path / "copy")
    monkeypatch.chdir(tmp_path / "copy")
    return tmp_path / "copy"


@pytest.fixture
def barking(dog):
    return read_mono(dog, RATE)


@pytest.fixture
def index(amr):
    def run(*arguments):
        outcome = amr("index", *arguments, "--out", "index")
        assert outcome.status == 0, outcome.err
        return outcome.err

    return run


@pytest.fixture
def here(model, tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
