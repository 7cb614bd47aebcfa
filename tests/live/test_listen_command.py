"""`amr listen` on pipes and growing files."""

import json
import signal
import subprocess
import threading
from datetime import datetime

import numpy as np
import pytest
import soundfile
from helpers import RATE, command, is_the_bark, write_wav

from amr_cli.audio.reading import read_mono

BARK = "dog barking"


@pytest.fixture(scope="module")
def twice(dog):
    """Barks at 8 and 28 s."""
    return np.tile(read_mono(dog, RATE), 2)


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
    assert process.wait() == 0
    assert all(b"stalled" in line or b"resumed" in line for line in process.stderr)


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
