"""`amr cut` on video in which each frame shows its own number, and the sound tells the time."""

import os
import subprocess
import sys
from fractions import Fraction

import av
import numpy as np
import pytest
from helpers import write_jsonl

NTSC = Fraction(30_000, 1001)
NUMBERED = "color=s=160x32:r={rate}:d={seconds},geq=lum='255*mod(floor(N/pow(2,floor(X/16))),2)'"
RAMP = "aevalsrc=t/40:s=48000:d={seconds}"
BUZZ = "aevalsrc=sgn(sin(3000*t))/2:s=48000:d={seconds}"
"""For Opus, which removes anything as slow as the ramp."""


@pytest.fixture
def make(ffmpeg):
    def call(name, options="", rate=NTSC, seconds=8, before_sound="", sound=RAMP):
        picture, sound = NUMBERED.format(rate=rate, seconds=seconds), sound.format(seconds=seconds)
        inputs = f"-f lavfi -i {picture}:cb=128:cr=128 {before_sound} -f lavfi -i {sound}"
        subprocess.check_call([ffmpeg, *f"-v error {inputs} {options} {name}".split()])
        return name

    return call


@pytest.fixture
def cut(amr, tmp_path):
    def call(spans, *options):
        rows = [{"file": file, "start": start, "end": end} for file, start, end in spans]
        outcome = amr("cut", "--from", write_jsonl(tmp_path / "list.jsonl", rows), *options)
        assert outcome.status == 0, outcome.err
        return outcome

    return call


def shown(name):
    """Each frame's time and number."""
    with av.open(name) as file:
        frames = [(f.time, f.to_ndarray(format="gray")[16, 8::16]) for f in file.decode(video=0)]
    return np.array([(time, (bits > 128) @ 2 ** np.arange(10)) for time, bits in frames]).T


def heard(name, times):
    """The second of the source that is heard at each of the output's times."""
    with av.open(name) as file:
        frames = list(file.decode(audio=0))
    samples = np.concatenate([frame.to_ndarray()[0] for frame in frames])
    return 40 * samples[((times - frames[0].time) * 48_000).astype(int).clip(max=len(samples) - 1)]


@pytest.mark.parametrize(("source", "delay"), [("in.mov", 0), ("in.mkv", 0), ("in.mkv", 0.1)])
def test_picture_and_sound_stay_in_step(make, cut, source, delay):
    make(source, "-c:a pcm_f32le", seconds=32, before_sound=f"-itsoffset {delay}")
    spans = [(0.5 + 0.31 * n, 0.62 + 0.31 * n) for n in range(15)] + [(6, 30)]
    cut([(source, *span) for span in spans], "-o", "out.mov")
    times, numbers = shown("out.mov")
    middles = (numbers + 0.5) / float(NTSC)
    assert np.diff(times) == pytest.approx(1 / float(NTSC), abs=1e-4)
    assert not any(start <= middle < end for middle in middles for start, end in spans)
    assert numbers[0] == 0 and numbers[-1] >= 958 and (np.diff(numbers) > 1).sum() == len(spans)
    errors = heard("out.mov", times + 0.5 / float(NTSC)) + delay - middles
    assert abs(errors[4:-2]).max() < 0.003


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "webm", "ts"])
def test_each_format_keeps_the_other_tracks(make, cut, suffix):
    source = make(f"in.{suffix}", "-map 0 -map 1 -map 1 -ac:a:1 2 -metadata:s:a:1 language=fra", 25)
    cut([(source, 2, 4)], "-o", f"out.{suffix}")
    numbers = shown(f"out.{suffix}")[1]
    assert len(numbers) in (150, 151) and not ((numbers > 50) & (numbers < 99)).any()
    with av.open(f"out.{suffix}") as file:
        tracks = [(track.rate, track.channels) for track in file.streams.audio]
        assert tracks == [(48_000, 1), (48_000, 2)] and file.streams.audio[1].language == "fra"
    assert "no place for 1 sound track" in cut([(source, 2, 4)], "-o", "out.wav").err


@pytest.mark.parametrize(
    ("source", "output"),
    [("mp4", "mp4"), ("mkv", "mp4"), ("webm", "webm"), ("ts", "ts"), ("mov", "mkv")],
)
def test_mute_copies_the_picture(make, cut, source, output):
    source, output = make(f"in.{source}", sound=BUZZ), f"out.{output}"
    cut([(source, 2, 4)], "--mute", "-o", output)
    with av.open(source) as before, av.open(output) as after:
        pictures = zip(before.decode(video=0), after.decode(video=0), strict=True)
        assert all((one.to_ndarray() == other.to_ndarray()).all() for one, other in pictures)
    times = shown(output)[0][[58, 62, 118, 122], None] + np.linspace(0, 0.002, 20)
    assert (abs(heard(output, times)).max(1) > 4).tolist() == [True, False, False, True]


def test_a_phone_and_a_camera_are_joined(make, cut, ffmpeg):
    make("varying.mp4", "-vf select='lt(n,30)+not(mod(n,3))' -fps_mode vfr", 30)
    line = "-v error -i varying.mp4 -c copy -metadata:s:v rotate=90 phone.mp4"
    subprocess.check_call([ffmpeg, *line.split()])
    make("camera.mkv", "-vf scale=321:65 -pix_fmt yuv444p", 25)
    cut([("phone.mp4", 2, 4), ("camera.mkv", 1, 2)], "--keep", "-o", "out.mp4")
    times, numbers = shown("out.mp4")
    assert len(times) == 90 and numbers[:60].tolist() == [n - n % 3 for n in range(60, 120)]
    with av.open("out.mp4") as after, av.open("phone.mp4") as before:
        assert next(after.decode(video=0)).rotation == next(before.decode(video=0)).rotation != 0


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has scheduling policies")
def test_av1_leaves_the_priority_as_it_was(make, cut):
    make("deep.mkv", "-vf scale=160:64 -pix_fmt yuv420p10le -c:v ffv1", 25, seconds=2, sound=BUZZ)
    before = os.sched_getscheduler(0)
    cut([("deep.mkv", 0, 1)], "-o", "out.webm")
    assert os.sched_getscheduler(0) == before
    assert shown("out.webm")[1].tolist() == list(range(25, 50))
