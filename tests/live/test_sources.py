"""Streams that restart or stall, rotated files, and folders of segments."""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import time
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from helpers import ROOT, command, is_the_bark, need
from hypothesis import given
from hypothesis import strategies as st

from amr_cli import WallClock
from amr_cli.audio.links import wav_links
from amr_cli.audio.pipes import STDIN
from amr_cli.live.clock import LiveClock
from amr_cli.live.source import Block

MANUAL = ROOT / "docs" / "listening.md"
QUERY = "dog barking"
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


@given(st.lists(st.binary(max_size=40), min_size=1, max_size=4), st.integers(1, 30))
def test_a_pipe_is_cut_at_each_wav_header(bodies, size):
    links = [b"RIFF\n\0\0\0WAVE" + body for body in bodies]
    data = b"".join(links)
    chunks = [data[start : start + size] for start in range(0, len(data), size)]
    assert [b"".join(link) for link in wav_links(chunks)] == links


def test_audio_keeps_the_time_at_which_it_arrived():
    """A second a block: the first three are held up, and a 15 s stall comes after the tenth."""
    clock, began = LiveClock(WallClock()), datetime(2024, 5, 1, tzinfo=UTC)
    for end in range(1, 21):
        arrived = began + timedelta(seconds=max(end, 3) + 15 * (end > 10))
        clock.add(Block(np.zeros((8, 1)), np.zeros(8), 8, arrived, STDIN if end == 1 else None))
    assert [(clock.at(at) - began).total_seconds() for at in (0.5, 8, 12)] == [0.5, 8, 27]


def test_a_stall_and_its_end_are_told(model, dog):
    data = dog.read_bytes()
    with subprocess.Popen(command("listen", "-", QUERY), **PIPES) as process:
        process.stdin.write(data[: len(data) // 2])
        process.stdin.flush()
        assert b"has stalled" in process.stderr.readline()
        process.stdin.write(data[len(data) // 2 :])
        process.stdin.close()
        assert b"has resumed" in process.stderr.read()
        assert is_the_bark(json.loads(process.stdout.read()))


@pytest.mark.parametrize("how", ["renamed", "truncated"])
def test_a_rotated_file_is_followed(model, dog, tmp_path, how):
    path = tmp_path / "now.wav"
    shutil.copy(dog, path)
    with subprocess.Popen(command("listen", path, QUERY, "--idle", 600), **PIPES) as process:
        assert is_the_bark(json.loads(process.stdout.readline()))
        path.rename(tmp_path / "old.wav") if how == "renamed" else path.write_bytes(b"")
        time.sleep(1)
        path.write_bytes(dog.read_bytes())
        line = json.loads(process.stdout.readline())
        process.terminate()
    assert is_the_bark(line, offset=20)


def test_a_folder_of_segments_is_followed(model, dog, ffmpeg, tmp_path):
    (folder := tmp_path / "segments").mkdir()
    subprocess.run(
        [ffmpeg, "-v", "error", "-i", dog, "-ar", "48000", "-ac", "2", tmp_path / "b.m4a"]
    )
    shutil.copy(dog, folder / "20240501_053000.wav")
    listen = command("listen", folder, QUERY, "--clock", "--idle", 600)
    with subprocess.Popen(listen, **PIPES) as process:
        first = json.loads(process.stdout.readline())
        (folder / "20240501_054500.wav").write_text("not audio")
        shutil.copy(tmp_path / "b.m4a", folder / "20240501_060000.m4a")
        second = json.loads(process.stdout.readline())
        process.terminate()
        assert b"054500.wav: not an audio file" in process.stderr.read()
    assert is_the_bark(first) and is_the_bark(second, offset=20)
    assert (first["time"][11:18], second["time"][11:18]) == ("05:30:0", "06:00:0")


def test_reused_names_are_heard_and_own_clips_are_not(model, dog, tmp_path):
    shutil.copy(dog, tmp_path / "0.wav")
    listen = command("listen", tmp_path, QUERY, "--clips", tmp_path / "clips")
    with subprocess.Popen(listen, **PIPES) as process:
        lines = [json.loads(process.stdout.readline())]
        for name in ("1.wav", "0.wav", "1.wav"):
            time.sleep(1.1)  # A segment lasts some time, even if its audio is the same.
            shutil.copy(dog, tmp_path / name)
            lines.append(json.loads(process.stdout.readline()))
        process.terminate()
        assert process.stdout.read() == b""
    assert all(is_the_bark(line, offset=20 * number) for number, line in enumerate(lines))


def test_the_recipe_for_mqtt(model, dog, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    (recipe,) = re.findall(r"```sh\n([^`]*mosquitto_pub[^`]*)```", MANUAL.read_text())
    (tmp_path / "camera").mkdir()
    shutil.copy(dog, tmp_path / "camera")
    broker = need(shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin"), "mosquitto")
    recipe = recipe.replace("amr listen", shlex.join(command("listen", "--idle=0")))
    address = ["-h", "127.0.0.1", "-p", port]
    with subprocess.Popen([broker, "-v", "-p", port], stderr=subprocess.PIPE) as running:
        try:
            next(line for line in running.stderr if b"running" in line)
            with subprocess.Popen(
                ["mosquitto_sub", *address, *shlex.split("-t '#' -v -C 2 -W 120")], **PIPES
            ) as home:
                next(line for line in running.stderr if b"SUBACK" in line)
                script = recipe.replace("-h homeassistant.local", shlex.join(address))
                subprocess.check_call(["bash", "-c", script], cwd=tmp_path)
                messages = [line.decode().split(" ", 1) for line in home.stdout]
        finally:
            running.kill()
    (_, config), (topic, event) = ((name, json.loads(text)) for name, text in messages)
    assert topic == config["state_topic"] and event["event_type"] in config["event_types"]
    assert is_the_bark(event)


def test_a_clip_that_cannot_be_written_keeps_its_line(amr, model, dog, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("amr_cli.live.clips.write_clip", full)
    outcome = amr("listen", dog, QUERY, "--idle", 0, "--clips", tmp_path / "clips")
    (line,) = outcome.lines
    assert is_the_bark(line) and line["clip"] is None and "No space left" in outcome.err
