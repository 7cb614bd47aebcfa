"""Standard input, output and error, at their worst."""

import json
import os
import resource
import signal
import subprocess
from contextlib import ExitStack

import numpy as np
import pytest
import soundfile
from helpers import RATE, command, is_the_bark, need, noise, write_wav

from amr_cli.audio.pipes import Pipe
from amr_cli.audio.reading import AudioFile, read_mono

PATIENCE = 120  # Only so that a hang fails.


def read_piped(path, tmp_path, times=1):
    """The samples and warnings of each reading. A Pipe never seeks, whatever it is given."""
    with ExitStack() as stack:
        pipe = Pipe(path, tmp_path / "copy", times > 1, stack)
        for _ in range(times):
            with AudioFile(pipe) as audio:
                yield np.concatenate(list(audio.mono(RATE))), audio.warnings


@pytest.mark.parametrize("times", [1, 2])
@pytest.mark.parametrize(
    ("name", "options", "copied"),
    [
        ("a.m4a", [], True),
        ("a.caf", ["-c:a", "alac"], True),
        ("a.mp4", ["-movflags", "frag_keyframe+empty_moov"], False),
        ("a.wav", [], False),
        ("a.ogg", [], False),
    ],
)
def test_a_pipe_gives_what_its_file_does(ffmpeg, tmp_path, name, options, copied, times):
    path, source = tmp_path / name, write_wav(tmp_path / "source.wav", noise(20))
    subprocess.run([ffmpeg, "-v", "error", "-i", source, *options, path], check=True)
    if name == "a.ogg":
        path.write_bytes(path.read_bytes() * 2)
    readings = list(read_piped(path, tmp_path, times))
    assert [(np.array_equal(s, read_mono(path, RATE)), w) for s, w in readings] == [
        (True, [])
    ] * times
    assert (tmp_path / "copy").exists() == (copied or times > 1)


def test_a_piped_wav_ends_where_its_samples_do(tmp_path):
    path = write_wav(tmp_path / "a.wav", noise(5), subtype="PCM_16")
    whole, data = read_mono(path, RATE), path.read_bytes()
    path.write_bytes(data + b"LIST\x04\0\0\0INFO")
    ((samples, warnings),) = read_piped(path, tmp_path)
    assert np.array_equal(samples, whole) and not warnings
    path.write_bytes(data[:40] + (2 * RATE).to_bytes(4, "little") + data[44:])
    ((samples, warnings),) = read_piped(path, tmp_path)
    assert np.array_equal(samples, whole) and "never finished" in warnings[0]


def test_a_second_wav_is_heard_in_a_pipe_and_warned_of_in_a_file(tmp_path):
    path = write_wav(tmp_path / "a.wav", noise(1))
    path.write_bytes(path.read_bytes() * 2)
    ((samples, warnings),) = read_piped(path, tmp_path)
    assert np.array_equal(samples, np.tile(noise(1), 2)) and not warnings
    with AudioFile(path) as audio:
        assert "not heard" in audio.warnings[0]


@pytest.mark.parametrize("form", ["wav", "ogg"])
def test_an_endless_pipe_with_an_end_and_clips(model, ffmpeg, dog, tmp_path, form):
    endless = [ffmpeg, "-v", "quiet", "-stream_loop", "-1", "-i", dog, "-f", form, "-"]
    search = command("search", "-", "dog barking", "--end", 18, "--clips", tmp_path, "--pad", 60)
    with subprocess.Popen(endless, stdout=subprocess.PIPE) as source:
        printed = subprocess.check_output(search, stdin=source.stdout, timeout=PATIENCE)
    hit, (clip,) = json.loads(printed), tmp_path.iterdir()
    assert is_the_bark(hit) and soundfile.info(clip).duration == pytest.approx(hit["end"] + 60)


@pytest.mark.parametrize("extra", [[], ["--clips", "clips"]])
def test_ctrl_c_while_standard_input_is_stalled(model, dog, tmp_path, extra):
    with subprocess.Popen(
        command("search", "-", "dog", *extra),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as waiting:
        waiting.stdin.write(dog.read_bytes()[:200_000])  # Returns once most has been read.
        waiting.stdin.flush()
        with pytest.raises(subprocess.TimeoutExpired):
            waiting.wait(1)
        waiting.send_signal(signal.SIGINT)
        assert (waiting.wait(PATIENCE), waiting.stdout.read()) == (130, b"")
    assert not list(tmp_path.iterdir())


def redirected(redirection, *arguments):
    need(os.path.exists("/dev/full"), "/dev/full")
    shell = ["sh", "-c", f'"$@" {redirection}', "sh", *command(*arguments)]
    return subprocess.run(shell, capture_output=True, text=True)


@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full"])
def test_a_broken_standard_error_changes_nothing(amr, model, dog, redirection):
    for queries in (["-qdog barking", "-qchurch bells"], ["-qchurch bells"], ["--no-such"]):
        usual, broken = (
            amr("search", dog, *queries),
            redirected(redirection, "search", dog, *queries),
        )
        assert usual.err and (broken.returncode, broken.stdout) == (usual.status, usual.out)


@pytest.mark.parametrize("redirection", [">&-", ">/dev/full"])
def test_a_broken_standard_output_is_named(model, dog, redirection):
    done = redirected(redirection, "search", dog, "dog barking")
    (line,) = done.stderr.splitlines()
    assert done.returncode == 2 and line.startswith("amr: error: standard output: ")


@pytest.mark.parametrize("option", ["-o", "--html", "--clips"])
def test_a_failed_write_names_its_path(amr, model, dog, tmp_path, option):
    search = "search", dog, "dog barking"
    amr(*search)
    done = subprocess.run(
        command(*search, option, tmp_path / "out"),
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20)),
    )
    assert done.returncode == 2 and done.stderr.startswith(f"amr: error: {tmp_path / 'out'}")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
