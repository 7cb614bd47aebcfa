"""Live audio, against a search of the same audio as a file."""

import json
import signal
import subprocess
import threading
from datetime import datetime

import numpy as np
import pytest
import soundfile
from conftest import RATE, command, is_the_bark, write_wav

from amr_cli import Listener
from amr_cli.audio.reading import read_mono
from amr_cli.crf.online import Past
from amr_cli.crf.posterior import Posterior
from amr_cli.crf.potentials import Potentials
from amr_cli.datasets.mixing.sample import SIREN, sample_recording
from amr_cli.live import tracker

BARK = "dog barking"


@pytest.mark.parametrize("touching", [True, False])
@pytest.mark.parametrize("cuts", [(), (1,), (5, 1, 9)])
def test_marginals_after_letting_frames_go_are_the_offline_ones(touching, cuts):
    whole = Potentials(*np.random.default_rng(0).normal(size=(3, 24)), touching)
    past = Past()
    for count in cuts:
        past = past.extended(whole.rows(slice(past.length, None)), count)
    first, offline = past.length, Posterior(whole)
    online = Posterior(past.fold(whole.rows(slice(first, None))))
    starts, ends = np.triu_indices(24 - first + 1, 1)
    expected = offline.marginal(starts + first, ends + first)
    for earlier in range(first):
        expected += (starts == 0) * offline.marginal(np.full_like(ends, earlier), ends + first)
    assert online.marginal(starts, ends) == pytest.approx(expected, rel=1e-9)


@pytest.fixture(scope="module")
def twice(dog):
    """Barks at 8 and 28 s."""
    return np.tile(read_mono(dog, RATE), 2)


def told(listener, samples, size=RATE // 2, rate=RATE):
    """Each moment, with the seconds that had been heard when it was told."""
    blocks = np.split(samples, range(size, len(samples), size))
    return [(moment, listener.seconds) for moment in listener.listen(blocks, rate)]


def test_each_moment_is_told_once_and_soon(model, twice):
    found = told(Listener(model, BARK, early=True), twice)
    assert [(moment.rank, moment.final) for moment, _ in found] == [
        (rank, final) for rank in (1, 2) for final in (False, True)
    ]
    for moment, now in found:
        assert now - (moment.end if moment.final else moment.start) <= 6
        assert not moment.final or is_the_bark(vars(moment), 20 * (moment.rank - 1))


def test_blocks_of_any_size_rate_and_type(model, twice):
    samples = twice[: 19 * RATE]
    ((expected, _),) = told(Listener(model, BARK), samples)
    assert [moment for moment, _ in told(Listener(model, BARK), samples, 3331)] == [expected]
    stereo = np.repeat(samples * 2**15, 3).astype("i2")[:, None].repeat(2, axis=1)
    ((moment, _),) = told(Listener(model, BARK), stereo, 100_000, 3 * RATE)
    assert is_the_bark(vars(moment))


def test_with_an_endless_lag_it_is_a_search(model, twice):
    samples = twice[: round(34.5 * RATE)]
    expected = model.search(samples, BARK, top_k=None, sample_rate=RATE)
    found = [moment for moment, _ in told(Listener(model, BARK, lag=np.inf), samples)]
    assert len(found) == 2
    for live, offline in zip(found, sorted(expected, key=lambda m: m.start), strict=True):
        assert (live.start, live.end) == (offline.start, offline.end)
        assert live.confidence == pytest.approx(offline.confidence, abs=2e-3)


def test_a_sound_that_outlasts_what_is_held_keeps_its_start(model, twice, monkeypatch):
    monkeypatch.setattr(tracker, "HELD_SECONDS", 8)
    siren = np.resize(sample_recording()[(SIREN[0] + 1) * RATE :][: 5 * RATE], 40 * RATE)
    samples = np.concatenate([twice[: 7 * RATE], siren, twice[: 7 * RATE]])
    listener = Listener(model, "siren")
    ((moment, _),) = told(listener, samples)
    assert (moment.start, moment.end) == pytest.approx((7, 47), abs=1)


def wav_bytes(tmp_path, samples):
    """With the header of a recording that goes on."""
    data = write_wav(tmp_path / "whole.wav", samples, subtype="PCM_16").read_bytes()
    return data[:40] + b"\xff" * 4 + data[44:]


@pytest.fixture
def listening(model):
    def start(*arguments):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        process = subprocess.Popen(command("listen", *arguments), bufsize=0, **pipes)
        started.append((process, threading.Timer(180, process.kill)))
        started[-1][1].start()
        return process

    started = []
    yield start
    for process, timer in started:
        timer.cancel()
        with process:
            process.kill()


def send(process, data):
    with open(process.stdin.fileno(), "wb", closefd=False) as pipe:
        pipe.write(data)


@pytest.mark.parametrize(
    ("ending", "status"), [(None, 0), (signal.SIGINT, 130), (signal.SIGTERM, 143)]
)
def test_every_ending_tells_the_moment_in_progress(listening, twice, tmp_path, ending, status):
    process = listening("-", BARK, "--early")
    send(process, wav_bytes(tmp_path, twice[: 12 * RATE]))
    assert json.loads(process.stdout.readline())["final"] is False
    process.send_signal(ending) if ending else process.stdin.close()
    last = json.loads(process.stdout.readline())
    assert last["final"] and last["start"] == pytest.approx(8, abs=1)
    assert (process.wait(), process.stderr.read()) == (status, b"")


def test_a_stalled_pipe_and_then_a_reader_that_leaves(listening, twice, tmp_path):
    process, data = listening("-", BARK, "--clock"), wav_bytes(tmp_path, twice)
    send(process, data[: 2 * 15 * RATE])
    first = json.loads(process.stdout.readline())
    ago = datetime.now().astimezone() - datetime.fromisoformat(first["time"])
    assert is_the_bark(first) and "final" not in first and 6 < ago.total_seconds() < 180
    send(process, data[2 * 15 * RATE :])
    assert is_the_bark(json.loads(process.stdout.readline()), offset=20)
    process.stdout.close()
    assert (process.wait(), process.stderr.read()) == (0, b"")


def test_a_growing_file_with_clips(listening, twice, tmp_path):
    path, data = tmp_path / "20240501_053000.wav", wav_bytes(tmp_path, twice)
    path.write_bytes(data[: 2 * 20 * RATE])
    process = listening(path, BARK, "--clock", "--clips", tmp_path / "clips", "--idle=600")
    assert json.loads(process.stdout.readline())["time"].startswith("2024-05-01T05:30:0")
    with path.open("ab") as file:
        file.write(data[2 * 20 * RATE :])
    second = json.loads(process.stdout.readline())
    clip = twice[round(second["start"] * RATE) : round(second["end"] * RATE)]
    assert is_the_bark(second, offset=20)
    assert soundfile.read(second["clip"])[0] == pytest.approx(clip, abs=1e-4)


def test_a_finished_file_ends_and_bad_ones_are_refused(amr, model, dog, tmp_path):
    (line,) = amr("listen", dog, "--like", f"{dog}#t=8,13", "--idle=0").lines
    assert is_the_bark(line)
    (tmp_path / "a.wav").write_text("no audio " * 9999)
    assert amr("listen", tmp_path / "a.wav", BARK, "--idle=0").status == 2
    assert amr("listen", tmp_path / "b.wav", BARK).is_one_error("no such file")
    assert amr("listen", dog, BARK, "--clock").is_one_error("no time")
    assert amr("listen", dog, dog, BARK).is_one_error("one source")
