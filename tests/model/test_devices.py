"""What other systems and several processes need, as far as one Linux CPU can show it."""

import ctypes
import errno
import io
import os
import pty
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
from helpers import noise, write_wav

from amr_cli import AmrError
from amr_cli.commands import main
from amr_cli.datasets.annotations import Annotation
from amr_cli.datasets.sources import AudioSource
from amr_cli.encoders.cache import FeatureCache
from amr_cli.encoders.extraction import Extractor
from amr_cli.model.runtime import Runtime
from amr_cli.support import streams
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


def test_a_driver_does_not_bring_torch_into_a_light_installation(monkeypatch):
    monkeypatch.setattr(ctypes, "CDLL", lambda name: None)
    monkeypatch.setitem(sys.modules, "torch", None)
    assert Runtime().fast


def test_wildcards_are_expanded_on_windows(amr, model, dog, tmp_path, monkeypatch):
    for name in ("a[1].wav", "b.wav", "c.txt"):
        shutil.copy(dog, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(main, "sys", SimpleNamespace(platform="win32"))
    assert {line["file"] for line in amr("search", "*.wav", "dog").lines} == {"a[1].wav", "b.wav"}
    assert [line["file"] for line in amr("search", "a[1].w?v", "dog").lines] == ["a[1].wav"]


@pytest.mark.parametrize("platform", ["win32", "linux"])
def test_only_windows_keeps_its_console_and_calls_a_closed_pipe_invalid(monkeypatch, platform):
    monkeypatch.setattr(streams, "sys", SimpleNamespace(platform=platform))
    on_windows = platform == "win32"
    assert streams._is_a_closed_pipe(OSError(errno.EINVAL, "")) == on_windows
    assert streams._is_a_closed_pipe(OSError(errno.EPIPE, ""))
    with open(pty.openpty()[1], "w") as console, io.FileIO(os.devnull, "w") as raw:
        assert (streams._in_place_of(console, raw) is console) == on_windows
