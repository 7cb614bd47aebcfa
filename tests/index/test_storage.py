"""Keeping an index: moves, interruptions, damage and refusals."""

import os
import resource
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing

import numpy as np
import pytest
import soundfile
from filelock import FileLock
from helpers import RATE, amr_process, command, is_the_bark, stored, write_wav

from amr_cli.audio.reading import read_mono
from amr_cli.index import building
from amr_cli.index.packing import pack_block, unpack_blocks

BARK = "dog barking"


def test_a_block_comes_back_within_half_a_step():
    rng = np.random.default_rng(0)
    wild = rng.choice([-1.0, 1.0], (7, 4)) * (rng.random((7, 4)) < 0.01) * 900 + rng.random((7, 4))
    embeddings, levels = rng.normal(size=(7, 16)), rng.normal(-40, 9, 7)
    read = unpack_blocks([pack_block(embeddings, wild, levels)] * 2, 14, (16, 4))
    assert np.abs(read["embeddings"][7:] - embeddings).max() < 0.05
    assert np.abs(read["states"][:7] - wild).max() <= 900 / 250
    assert read["levels"][7:] == pytest.approx(levels, abs=0.02)


def test_every_output(amr, copy):
    asked = "search", "--index", "index", BARK
    assert amr(*asked, "--clips=clips", "--plot=a.png", "--html=a.html", "-o", "a.csv").status == 0
    assert len(os.listdir("clips")) == 4 and "audio/mpeg" in (copy / "a.html").read_text()
    for target in ("index/catalogue.sqlite", "sounds/dog.wav"):
        assert amr(*asked, "-o", target, "--overwrite", "--json").is_one_error()
    assert amr(*asked, "--format=srt").is_one_error("cannot name files")


def test_it_is_searched_after_a_move_and_offline(amr, archive, copy):
    asked = "search", "--index", "index", BARK
    outcome = amr(*asked, "--clock")
    assert {line["file"] for line in outcome.lines} == {
        f"sounds/{name}" for name in os.listdir("sounds")
    }
    assert "changed" not in outcome.err
    assert "2 unchanged" in amr("index", "sounds", "--out", "index").err
    shutil.rmtree("sounds")
    assert amr(*asked, "--clock").lines == outcome.lines
    assert amr(*asked, "--format=raven").out.count(BARK) == 4
    days = amr(*asked, "--count-by=day").lines
    assert [(line["day"], line["moments"]) for line in days] == [
        ("2024-05-01", 2),
        ("2024-05-02", 1),
        (None, 1),
    ]


def test_an_index_that_is_moved_alone_still_finds_its_recordings(amr, archive, copy):
    shutil.rmtree("sounds")
    files = {line["file"] for line in amr("search", "--index", "index", BARK).lines}
    assert files == set(map(str, (archive / "sounds").iterdir()))


def test_new_changed_moved_and_gone(amr, copy, dog):
    again = "index", "sounds", "--out", "index"
    amr(*again)
    samples = read_mono(dog, RATE)
    write_wav(copy / "sounds" / "dog.wav", np.concatenate([samples[: 5 * RATE], samples]))
    assert "may have changed" in amr("search", "--index", "index", BARK).err
    os.rename("sounds/20240501_235500.wav", "sounds/20250101_000000.wav")
    shutil.copy(dog, os.fsdecode(b"sounds/caf\xe9.wav"))
    (copy / "sounds" / "bad.wav").write_text("no audio")
    outcome = amr(*again)
    assert outcome.status == 2 and "bad.wav" in outcome.err
    assert all(f"1 {change}" in outcome.err for change in ("copied", "changed", "moved"))

    os.remove("sounds/dog.wav")
    assert "dog.wav: has gone" in amr(*again).err
    lines = amr("search", "--index", "index", BARK, "--clock").lines
    (changed,) = (line for line in lines if line["file"] == "sounds/dog.wav")
    assert len(lines) == 5 and is_the_bark(changed, offset=5)
    assert {line["time"][:4] for line in lines if line["time"]} == {"2025"}


@pytest.mark.parametrize("suffix", [".ogg", ".flac"])
def test_a_stopped_run_carries_on_to_the_same_bytes(amr, archive, tmp_path, monkeypatch, suffix):
    samples, _ = soundfile.read(archive / "sounds" / "20240501_235500.wav", 250 * RATE)
    with soundfile.SoundFile(path := tmp_path / f"a{suffix}", "w", 11_025, 1) as file:
        for block in np.array_split(samples[: 250 * 11_025], 100):
            file.write(block)
    amr("index", path, "--out", tmp_path / "unbroken")

    def only_the_first(*what, encode=building.encode_part):
        if what[-1]:
            raise RuntimeError("stopped")
        return encode(*what)

    with monkeypatch.context() as patch:
        patch.setattr(building, "encode_part", only_the_first)
        assert amr("index", path, "--out", tmp_path / "broken").status == 2
    assert len(stored(tmp_path / "broken")) == 24
    assert "not finished" in amr("search", "--index", tmp_path / "broken", BARK).err
    assert amr("index", path, "--out", tmp_path / "broken").status == 0
    assert stored(tmp_path / "broken") == stored(tmp_path / "unbroken")


def test_a_full_disk(amr, archive, copy, dog):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        size = os.path.getsize("index/catalogue.sqlite")
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    write_wav(copy / "sounds" / "more.wav", np.tile(read_mono(dog, RATE), 40))
    line = command("index", "sounds", "--out", "index")
    done = subprocess.run(line, preexec_fn=limit, capture_output=True, text=True)
    (message,) = done.stderr.splitlines()
    assert done.returncode == 2 and "catalogue.sqlite" in message and "is kept" in message
    assert stored(copy / "index") == stored(archive / "index")
    assert "1 new" in amr("index", "sounds", "--out", "index").err


@pytest.mark.parametrize(
    ("harm", "words"),
    [
        ("PRAGMA user_version = 4", "newer amr"),
        ("DELETE FROM blocks WHERE number = 1", "damaged"),
        ("UPDATE blocks SET data = CAST(substr(data, 1, 99) || data AS BLOB)", "damaged"),
        ("DROP TABLE recordings", "damaged"),
        ("DELETE FROM recordings WHERE id = 1", "damaged"),
        ("UPDATE recordings SET record = replace(record, '05-01', '05-03')", "damaged"),
        (0, "damaged"),
        (10_000, "damaged"),
    ],
)
def test_a_damaged_or_newer_index(amr, copy, harm, words):
    path = copy / "index" / "catalogue.sqlite"
    if isinstance(harm, int):
        os.truncate(path, harm)
    else:
        with closing(sqlite3.connect(path)) as database, database:
            database.execute(harm)
    before = path.read_bytes()
    assert amr("search", "--index", "index", BARK).is_one_error(words)
    if "blocks" not in str(harm):
        assert amr("index", "sounds", "--out", "index").is_one_error(words)
    assert path.read_bytes() == before


def test_refusals(amr, model, copy):
    with FileLock("index/writer.lock"):
        assert amr_process("index", "sounds", "--out", "index").is_one_error("another")
    assert amr("index", "sounds", "--out", "sounds").is_one_error("other than an index")
    assert amr("index", "sounds", "--out", "index", "--channel=1").is_one_error("--channel")
    assert amr("index", "sounds", "--out=a", "--cluster=none.json").is_one_error("scheduler")
    assert amr("search", "--index", "sounds", BARK).is_one_error("not an index")
    assert amr("search", "--index", "index", "sounds", "-q", BARK).is_one_error("not both")
    assert amr("search", "--index", "index", BARK, "--tagger=a.tflite").is_one_error("a.tflite")

    other = shutil.copytree(model.folder, copy / "other")
    (other / "model.json").write_text((other / "model.json").read_text() + " ")
    assert amr("search", "--index", "index", BARK, "--model", other).is_one_error("another model")
    assert amr("search", "--index", "index", BARK, "--model", model.folder).status == 0
