import _thread
import signal
import struct
import subprocess
from contextlib import ExitStack
from functools import partial
from itertools import chain, repeat
from operator import call
from types import SimpleNamespace

import av
import numpy as np
import pytest
from helpers import RATE, amr_process, is_the_bark, noise, write_wav

from amr_cli.audio.excerpts import excerpts
from amr_cli.audio.pipes import Pipe
from amr_cli.audio.reading import AudioFile, exact_duration, read_mono, rechunk

pytestmark = pytest.mark.bundled_model


@pytest.fixture(scope="module")
def forms(shared, ffmpeg, tmp_path_factory):
    folder = tmp_path_factory.mktemp("forms")
    subprocess.run(["bash", shared / "inputs" / "make-forms", folder], check=True)
    return folder


@pytest.mark.parametrize(("kind", "count"), [("same", 18), ("partial", 2)])
def test_every_readable_form_gives_the_answer(amr, model, forms, kind, count):
    paths = sorted((forms / kind).iterdir())
    assert len(paths) == count
    for path in paths:
        outcome = amr("search", path, "dog barking")
        assert is_the_bark(outcome.lines[0]), path
        assert (path.name in outcome.err) == (kind == "partial"), outcome.err
        assert amr("search", path, "dog barking") == outcome  # Now from the cache.


def test_every_bad_form_gives_one_line(amr, forms):
    paths = sorted((forms / "bad").iterdir())
    assert len(paths) == 4
    for path in paths:
        assert amr("search", path, "dog barking").is_one_error(path.name)


def test_standard_input(model, ffmpeg, dog, tmp_path):
    piping = [ffmpeg, "-v", "error", "-i", dog, "-f", "wav", "-"]
    for extra in ([], ["--clips", tmp_path]):
        with subprocess.Popen(piping, stdout=subprocess.PIPE) as source:
            best = amr_process("search", "-", "dog barking", *extra, stdin=source.stdout).lines[0]
        assert is_the_bark(best) and best["file"] == "-"
    assert exact_duration(min(tmp_path.iterdir())) == pytest.approx(best["end"] - best["start"])


def test_samples_that_are_not_finite(amr, model, dog, tmp_path):
    samples = read_mono(dog, RATE)
    samples[[5, 150_000, 170_000, 300_000]] = np.nan, np.inf, -np.inf, 3e38
    outcome = amr("search", write_wav(tmp_path / "nan.wav", samples), "dog barking")
    assert is_the_bark(outcome.lines[0]) and "NaN" in outcome.err


def test_channel(amr, model, dog, tmp_path):
    path = write_wav(tmp_path / "two.wav", np.column_stack([noise(20), read_mono(dog, RATE)]))
    assert is_the_bark(amr("search", path, "dog barking", "--channel", 2).lines[0])
    assert amr("search", path, "dog barking", "--channel", 1).status == 1
    assert amr("search", path, "dog barking", "--channel", 3).is_one_error("no channel 3")


def sparse_wav(path, rate, channels, seconds, claimed, tail=b""):
    size = rate * channels * 2 * seconds
    shape = struct.pack("<IHHIIHH", 16, 1, channels, rate, rate * channels * 2, channels * 2, 16)
    with path.open("wb") as file:
        file.write(
            b"RIFF\xff\xff\xff\xffWAVEfmt " + shape + b"data" + struct.pack("<I", claimed(size))
        )
        file.truncate(44 + size - len(tail))
        file.seek(0, 2)
        file.write(tail)
    return path


@pytest.mark.parametrize("claimed", [lambda size: size % 2**32, lambda size: 2**32 - 1])
def test_a_wav_over_4_gib_is_read_to_its_end(tmp_path, claimed):
    path = sparse_wav(tmp_path / "big.wav", 192_000, 2, 6000, claimed, tail=b"\x00\x40" * 384_000)
    assert path.stat().st_size > 2**32
    with AudioFile(path) as audio:
        ending = np.concatenate(list(audio.mono(RATE, start=5997)))
    assert len(ending) == 3 * RATE
    assert ending[[RATE, -RATE // 2]] == pytest.approx([0, 0.5], abs=1e-3)


def test_a_recording_past_the_limit_is_refused(amr, model, tmp_path):
    path = sparse_wav(tmp_path / "week.wav", 1000, 1, 80 * 3600, lambda size: size)
    assert amr("search", path, "rain").is_one_error("72 hours")


def test_a_rate_that_changes_midway(ffmpeg, dog, tmp_path):
    encode = [ffmpeg, "-v", "error", "-i", dog, "-f", "adts"]
    halves = [subprocess.check_output([*encode, "-ar", rate, "-"]) for rate in ("16000", "44100")]
    (tmp_path / "joined.aac").write_bytes(b"".join(halves))
    assert len(read_mono(tmp_path / "joined.aac", RATE)) / RATE == pytest.approx(40, abs=0.3)


@pytest.mark.parametrize("suffix", ["wav", "flac"])
def test_excerpts_are_sample_exact(tmp_path, suffix):
    import soundfile

    path = tmp_path / f"a.{suffix}"
    soundfile.write(path, np.column_stack([noise(30), noise(30, seed=1)]), RATE)
    samples, _ = soundfile.read(path, dtype="float32")
    spans = [(20.5, 22), (7.25, 21), (29, 40)]
    found = {index: cut for index, cut, _ in excerpts(path, spans)}
    for index, (start, end) in enumerate(spans):
        assert np.array_equal(found[index], samples[int(start * RATE) : int(end * RATE)])


def test_rechunk():
    blocks = rechunk(np.split(np.arange(23), [1, 2, 17]), 5)
    assert [block.tolist() for block in blocks] == [
        list(range(s, min(s + 5, 23))) for s in range(0, 23, 5)
    ]


@pytest.fixture
def interruptible():
    """A shell starts its background jobs with Ctrl-C ignored, and Python leaves it so."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


@pytest.mark.usefixtures("interruptible")
@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("reads_before", [0, 1, 12])
def test_ctrl_c_while_ffmpeg_works_is_not_taken_for_the_end(
    tmp_path, monkeypatch, piped, reads_before
):
    path = sparse_wav(tmp_path / "unfinished.wav", RATE, 1, 60, claimed=lambda size: 0)
    real_open = av.open

    def open_interrupted(file, *arguments, **options):
        # No Python may run between the signal and the read, just as none does inside FFmpeg.
        signals = chain(repeat(int, reads_before), [_thread.interrupt_main], repeat(int))
        sizes = map({None: 4096, 0: 4096}.get, map(call, signals))
        read = partial(next, map(file.read, sizes))
        return real_open(SimpleNamespace(read=read), *arguments, **options)

    monkeypatch.setattr(av, "open", open_interrupted)
    with ExitStack() as resources, pytest.raises(KeyboardInterrupt):
        exact_duration(Pipe(path, tmp_path / "copy", False, resources) if piped else path)


def test_a_flac_that_ends_in_a_false_frame_is_not_called_damaged(shared):
    with AudioFile(shared / "inputs" / "called-damaged.flac") as audio:
        assert sum(map(len, audio.mono(RATE))) == 1.2 * RATE and audio.warnings == []
