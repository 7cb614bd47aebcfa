import errno
import os
import resource
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import command, is_the_bark, kill_amr_when, noise, write_wav

from amr_cli import Recording
from amr_cli.audio.decoding import Decoder
from amr_cli.audio.reading import read_mono
from amr_cli.commands.reporting import Outputs
from amr_cli.encoders import specs
from amr_cli.encoders.cache import FeatureCache
from amr_cli.encoders.extraction import Extractor, Selection
from amr_cli.encoders.interface import Framing
from amr_cli.encoders.recording import Stream
from amr_cli.encoders.specs import EncoderPair, WhisperSpec
from amr_cli.model.onnx.parts import NetworkPart
from amr_cli.model.onnx.sessions import OnnxAudioEncoder
from amr_cli.model.stored import locate
from amr_cli.support.timeline import Timeline

pytestmark = pytest.mark.bundled_model


class CountingEncoder:
    stream, framing, threads = "frames", WhisperSpec().framing, 1

    def __init__(self, identity="one"):
        self.identity, self.calls = identity, 0

    def encode(self, window):
        self.calls += 1
        return window.reshape(-1, 3200)[:, :4]


@pytest.fixture
def wav(tmp_path):
    return write_wav(tmp_path / "a.wav", noise(8))


@pytest.fixture
def extractor(tmp_path):
    return Extractor([CountingEncoder()], FeatureCache(tmp_path / "cache"))


def entries(cache):
    return sorted(cache.glob("features/*.frames"))


def test_encodes_again_only_after_a_change(extractor, wav):
    first = extractor.recording(wav, Selection())
    assert np.array_equal(extractor.recording(wav, Selection(2, 4)).frames, first.frames[10:20])
    assert extractor.encoders[0].calls == 1

    before = wav.stat()
    time.sleep(0.02)  # File systems stamp times coarsely.
    write_wav(wav, noise(8, seed=1))
    os.utime(wav, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not np.array_equal(extractor.recording(wav, Selection()).frames, first.frames)
    extractor.recording(wav, Selection(channel=1))
    assert extractor.encoders[0].calls == 3

    other = Extractor([CountingEncoder("two")], extractor.cache)
    other.recording(wav, Selection())
    assert other.encoders[0].calls == 1


def test_the_key_holds_the_settings_the_revision_and_the_graph_version(monkeypatch):
    spec = WhisperSpec(pooling=("mean",))
    assert spec.revision
    changes = {"layers": (1,)}, {"revision": "0" * 40}, {"halved": True}
    keys = {spec.model_copy(update=change).identity() for change in ({}, *changes)}
    monkeypatch.setattr(specs, "GRAPH_VERSION", 2)
    assert len(keys | {spec.identity()}) == 5


def test_a_file_that_changes_is_reported_and_not_cached(amr, fresh_cache, wav, monkeypatch):
    encode = OnnxAudioEncoder.encode

    def encode_while_it_grows(self, window):
        write_wav(wav, noise(9))
        return encode(self, window)

    monkeypatch.setattr(OnnxAudioEncoder, "encode", encode_while_it_grows)
    assert amr("search", wav, "dog barking").err.count("changed during the run") == 1
    assert not entries(fresh_cache)


def test_a_file_that_changes_before_its_clips_are_cut(amr, model, dog, tmp_path, monkeypatch):
    path = Path(shutil.copyfile(dog, tmp_path / "a.wav"))
    monkeypatch.setattr(Outputs, "print", lambda *_: write_wav(path, noise(21)))
    assert "a.wav: the file changed" in amr("describe", path, "--clips", tmp_path / "clips").err


def test_cached_recordings_hold_no_file_open(extractor, wav):
    extractor.recording(wav, Selection())
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, limits[1]))
    try:
        held = [extractor.recording(wav, Selection()) for _ in range(1100)]
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert len(held) == 1100 and extractor.encoders[0].calls == 1


def test_first_searches_at_once_prepare_once_and_without_torch(model, dog, tmp_path):
    (tmp_path / "graphs" / ".0123456789abcdef.partial").mkdir(parents=True)  # A killed one's.
    where = os.environ | {"AMR_CACHE_DIR": str(tmp_path), "PYTHONPROFILEIMPORTTIME": "1"}
    searches = []
    for number in range(4):
        with (tmp_path / f"{number}.log").open("w") as log:
            search = command("search", dog, "dog barking", "--device=cpu")
            searches.append(subprocess.Popen(search, stderr=log, env=where))
    assert [search.wait() for search in searches] == [0] * 4
    messages = "".join(path.read_text() for path in tmp_path.glob("*.log"))
    assert messages.count("amr: preparing") == 3
    assert " torch\n" not in messages, "run `make templates`"
    assert not list(tmp_path.glob("graphs/*.partial"))


def test_a_damaged_graph_is_rebuilt(amr, fresh_cache, dog):
    (graph,) = fresh_cache.glob(f"graphs/{NetworkPart(locate('default')).identity}*/embed.weights")
    damaged = bytearray(graph.read_bytes())
    damaged[len(damaged) // 2] ^= 0x40
    graph.unlink()  # It is a link to the other tests' graph.
    graph.write_bytes(damaged)
    outcome = amr("search", dog, "dog barking")
    assert is_the_bark(outcome.lines[0]) and "preparing the network" in outcome.err


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-8], lambda b: b[:-1] + b"\x7f"])
def test_a_damaged_entry_is_rebuilt(extractor, wav, damage):
    frames = extractor.recording(wav, Selection()).frames
    (entry,) = extractor.cache.folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    for _ in range(2):
        assert np.array_equal(extractor.recording(wav, Selection()).frames, frames)
    assert extractor.encoders[0].calls == 2


def test_the_least_recently_used_goes_first(tmp_path):
    cache = FeatureCache(tmp_path, limit_bytes=7000)
    recording = Recording("", {"frames": Stream(np.ones((10, 100), "f2"), 5)}, Timeline(5, 2))
    for age, key in enumerate("abc"):
        cache.put(key, recording)
        os.utime(tmp_path / f"{key}.frames", (age, age))
    (tmp_path / ".killed.partial").touch()
    os.utime(tmp_path / ".killed.partial", (0, 0))
    assert cache.get("a")
    cache.put("d", recording)
    assert sorted(path.stem for path in tmp_path.iterdir()) == ["a", "c", "d"]


def test_a_full_disk_costs_only_the_caching(amr, fresh_cache, dog, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "replace", full)
    outcome = amr("search", dog, "dog barking")
    assert is_the_bark(outcome.lines[0]) and "not caching" in outcome.err
    assert not list((fresh_cache / "features").iterdir())
    assert amr("index", dog).status == 2


def test_a_cache_that_cannot_be_written_falls_back_to_torch(amr, dog, wav, monkeypatch):
    monkeypatch.setenv("AMR_CACHE_DIR", str(wav / "under-a-file"))
    assert is_the_bark(amr("search", dog, "dog barking").lines[0])


def test_shards_share_a_cache_and_a_killed_index_carries_on(amr, fresh_cache, tmp_path):
    folder = tmp_path / "audio"
    for number in range(16):
        write_wav(folder / f"{number}.wav", noise(10, number))
    kill_amr_when(lambda: entries(fresh_cache), "index", folder)
    survivors = {path: path.stat().st_ino for path in entries(fresh_cache)}

    jobs = [subprocess.Popen(command("index", folder, "--shard", s)) for s in ("1/2", "2/2", "2/2")]
    assert [job.wait() for job in jobs] == [0, 0, 0]
    assert len(entries(fresh_cache)) == 2 * 16  # Frames and levels.
    assert survivors and survivors == {path: path.stat().st_ino for path in survivors}
    search = "search", folder, "rain", "--min-confidence", 0
    assert amr(*search) == amr(*search, "--no-cache")
    assert amr("index", folder, "--shard", "0/2").is_one_error("from 1 to N")


def test_clearing_spares_what_is_not_ours(amr, fresh_cache, wav):
    amr("index", wav)
    assert amr("cache", "--json").lines[0]["features"]["entries"] == 2
    Path(fresh_cache, "features", "thesis.txt").write_text("mine")
    assert amr("cache", "--clear").status == 0
    assert [path.name for path in fresh_cache.rglob("*") if path.is_file()] == ["thesis.txt"]


def test_streams_at_two_rates_come_from_one_decode_and_are_cached_apart(
    extractor, wav, monkeypatch
):
    other = CountingEncoder("other")
    other.stream, other.framing = "other", Framing(sample_rate=48_000, hop=3200)
    decodes, frames = [], Decoder.frames
    monkeypatch.setattr(Decoder, "frames", lambda self: decodes.append(1) or frames(self))
    both = Extractor([*extractor.encoders, other]).recording(wav, Selection(2, 4))
    assert (len(both["frames"]), len(both["other"]), len(decodes)) == (10, 30, 1)
    assert both["other"][:, 0] == pytest.approx(read_mono(wav, 48_000)[::3200][30:60], abs=1e-4)

    extractor.recording(wav, Selection())
    before = extractor.encoders[0].calls
    Extractor([*extractor.encoders, other], extractor.cache).recording(wav, Selection())
    assert extractor.encoders[0].calls == before and other.calls == 2


def test_each_kind_of_encoder_has_its_own_settings():
    assert EncoderPair(audio={"kind": "clap", "frame_rate": 4}).audio.framing.hop == 12_000
    for audio in ({"frame_rate": 4}, {"kind": "clap", "layers": [1]}, {"kind": "other"}):
        with pytest.raises(ValueError, match=r"must divide 50|not permitted|one of whisper"):
            EncoderPair(audio=audio)
