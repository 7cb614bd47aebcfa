"""What other systems and several processes need, as far as one Linux CPU can show it."""

import ctypes
import os
import subprocess
import sys

import pytest
from helpers import noise, write_wav

from amr_cli import AmrError
from amr_cli.datasets.annotations import Annotation
from amr_cli.datasets.sources import AudioSource
from amr_cli.encoders.cache import FeatureCache
from amr_cli.encoders.extraction import Extractor
from amr_cli.model.runtime import Runtime
from amr_cli.support.files import atomic
from amr_cli.training.devices import make_accelerator

NUMBERED_GPU = """
import torch
from amr_cli.training.devices import make_accelerator
torch.cuda.set_device = print
print(make_accelerator("cuda:1", "no").device)
"""


def test_a_numbered_gpu_is_the_one_that_trains():
    # In a process of its own, since accelerate keeps the first device that it is given.
    printed = subprocess.check_output([sys.executable, "-c", NUMBERED_GPU], text=True)
    assert printed.split() == ["cuda:1", "cuda:1"]


def test_several_processes_cannot_share_a_numbered_gpu(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(AmrError, match="--gpu_ids"):
        make_accelerator("cuda:1", "no")


def test_processes_encode_a_share_each(model, tmp_path):
    asked = [Annotation(qid=n, query="a", vid=str(n), duration=1, spans=()) for n in range(5)]
    for number in range(5):
        write_wav(tmp_path / "audio" / f"{number}.wav", noise(1, number))
    entries = []
    for process in range(2):
        cache = FeatureCache(tmp_path / str(process))
        extractor = Extractor(model.extractor.encoders[:1], cache)
        source = AudioSource(tmp_path / "audio", extractor, model.text_encoder)
        source.prepare(asked, slice(process, None, 2))
        entries += [path.name for path in cache.folder.iterdir()]
    assert len(entries) == len(set(entries)) == 5


@pytest.mark.parametrize(
    ("platform", "driver"), [("win32", "nvcuda.dll"), ("linux", "libcuda.so.1")]
)
def test_a_gpu_is_looked_for_wherever_its_driver_loads(monkeypatch, platform, driver):
    loaded = []
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr(ctypes, "CDLL", loaded.append)
    monkeypatch.setattr(sys, "platform", platform)
    assert not Runtime().fast and loaded == [driver]


def test_an_empty_folder_is_replaced_as_windows_allows(tmp_path, monkeypatch):
    def replace(source, target):
        if os.path.isdir(target):
            raise PermissionError(target)
        os.rename(source, target)

    def write(name):
        with atomic(tmp_path / "out") as scratch:
            scratch.mkdir()
            (scratch / name).touch()

    monkeypatch.setattr(os, "replace", replace)
    (tmp_path / "out").mkdir()
    write("first")
    with pytest.raises(OSError):
        write("second")
    assert [path.name for path in tmp_path.glob("*/*")] == ["first"]
