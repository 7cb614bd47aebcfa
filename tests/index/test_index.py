"""A lasting index, against searches of the files themselves."""

import json
import sqlite3
import subprocess
import sys
import time
from contextlib import suppress

import pytest
from helpers import RATE, command, stored, write_wav

from amr_cli import Index
from amr_cli.audio.reading import read_mono
from amr_cli.index import shortlist
from amr_cli.model.onnx.sessions import OnnxAudioEncoder

pytestmark = pytest.mark.bundled_model

BARK = "dog barking"


def same(found, expected):
    def places(lines):
        return sorted((line["query"], line["file"], line["start"], line["end"]) for line in lines)

    assert found and len(found) == len(expected)
    for one, other in zip(places(found), places(expected), strict=True):
        assert one[:2] == other[:2] and one[2:] == pytest.approx(other[2:], abs=0.21)
    return True


@pytest.mark.parametrize(
    "asked",
    [
        ("search", "-q", BARK, "-q", "siren", "--all"),
        ("search", "-q", "a dog barking or a siren"),
        ("search", "-q", BARK, "--start", "10", "--end", "240"),
        ("describe",),
        ("describe", "--min-confidence", "0.8"),
    ],
)
def test_it_finds_what_a_search_of_the_files_does(amr, archive, asked):
    expected = amr(*asked, archive / "sounds").lines
    found = amr(*asked, "--index", archive / "index").lines
    if asked[0] == "describe":  # Of hundreds of sounds, some lie on the threshold.
        found, expected = ([x for x in lines if x["query"] == BARK] for lines in (found, expected))
    assert same(found, expected)


@pytest.mark.parametrize(
    "query", [BARK, "siren", "a dog barking or a siren", f"{BARK} without music"]
)
def test_a_shortlist_finds_the_same_and_follows_a_long_sound(archive, monkeypatch, query):
    index = Index(archive / "index")
    expected = index.search(query)
    monkeypatch.setattr("amr_cli.index.index.worthwhile", lambda *_: True)
    monkeypatch.setattr(shortlist, "STRETCHES", 0)
    monkeypatch.setattr(shortlist, "STRETCHES_PER_MOMENT", 1)
    assert same(list(map(vars, index.search(query))), list(map(vars, expected)))


def wait_for(condition):
    deadline = time.monotonic() + 180
    while time.monotonic() < deadline:
        with suppress(OSError, sqlite3.Error):
            if condition():
                return
        time.sleep(0.05)
    pytest.fail("it never happened")


def has_parts(index):
    return (index / "catalogue.sqlite").exists() and stored(index)


def test_kill_9_and_a_search_meanwhile(amr, archive, copy):
    sounds = "sounds/dog.wav", "sounds/20240501_235500.wav"
    with subprocess.Popen(command("index", *sounds, "--out", "again")) as writer:
        wait_for(lambda: has_parts(copy / "again"))
        assert amr("search", "--index", "again", BARK).lines
        writer.kill()
    assert amr("index", *sounds, "--out", "again").status == 0
    assert stored(copy / "again") == stored(archive / "index")


@pytest.fixture
def on_a_cluster(copy):
    """A scheduler, two workers and `amr index`, once it has stored its first part."""

    def dask(*arguments):
        line = [sys.executable, "-m", "dask", *arguments, "--no-dashboard", "--host=127.0.0.1"]
        line += ["--dashboard-address=127.0.0.1:0", "--scheduler-file=dask.json"]
        return subprocess.Popen(line, stderr=subprocess.DEVNULL)

    processes = [dask("scheduler", "--port=0")]
    try:
        wait_for(lambda: (copy / "dask.json").read_text())
        address = json.loads((copy / "dask.json").read_text())["address"]
        processes += [dask("worker", "--nthreads=1", "--no-nanny") for _ in range(2)]
        line = command("index", "sounds", "--out", "shared", "--cluster", address)
        processes.append(subprocess.Popen(line, stderr=subprocess.PIPE, text=True))
        wait_for(lambda: has_parts(copy / "shared"))
        yield processes
    finally:
        for process in processes:
            process.kill()
            process.communicate()


def test_a_cluster_that_loses_a_worker(archive, copy, on_a_cluster):
    _, worker, _, writer = on_a_cluster
    worker.kill()
    assert writer.wait(300) == 0
    assert stored(copy / "shared") == stored(archive / "index")


def test_a_lost_scheduler_gives_one_line(on_a_cluster):
    scheduler, *_, writer = on_a_cluster
    scheduler.kill()
    assert writer.wait(300) == 2
    (line,) = writer.stderr.read().splitlines()
    assert "the cluster was lost" in line


def test_a_tagger_is_added_without_encoding_the_rest_again(amr, shared, copy, dog, monkeypatch):
    yamnet, before = shared / "teacher" / "yamnet.tflite", stored(copy / "index")
    asked = "search", "-q", BARK, "--all", "--tagger", yamnet
    assert amr(*asked, "--index=index").is_one_error("amr index --tagger")
    with monkeypatch.context() as patch:
        patch.setattr(OnnxAudioEncoder, "encode", None)
        assert "2 tagged" in amr("index", "sounds", "--out=index", "--tagger", yamnet).err
    assert stored(copy / "index") == before

    write_wav(copy / "sounds" / "later.wav", read_mono(dog, RATE)[RATE:])
    assert "1 new" in amr("index", "sounds", "--out=index").err
    found, expected = amr(*asked, "--index=index").lines, amr(*asked, "sounds").lines
    assert len(found) == 5 and same(found, expected)
    assert [x["confidence"] for x in found] == pytest.approx(
        [x["confidence"] for x in expected], abs=0.02
    )
