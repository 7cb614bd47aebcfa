"""Times are those that a player shows, and all of the sound is heard."""

import subprocess

import av
import numpy as np
import pytest
import soundfile
from helpers import RATE, is_the_bark, noise, write_wav

from amr_cli.audio import length
from amr_cli.audio.clock import Clock, silence
from amr_cli.audio.excerpts import excerpts
from amr_cli.audio.links import ogg_links
from amr_cli.audio.reading import AudioFile
from amr_cli.support.arrays import runs

pytestmark = pytest.mark.bundled_model

PICTURE = "-f", "lavfi", "-i", "color=s=32x32:r=25:d=16"


@pytest.fixture
def save(ffmpeg, tmp_path):
    """Saves 8 s of hiss, with a tone from 6 to 7 s, by way of FFmpeg's options."""
    samples = noise(8, level=0.005)
    samples[6 * RATE : 7 * RATE] += 0.5 * np.sin(np.arange(RATE) * 0.3)
    source = write_wav(tmp_path / "source.wav", samples)

    def run(name, *options, before=()):
        inputs = *before, "-i", source
        subprocess.run([ffmpeg, "-v", "error", *inputs, *options, tmp_path / name], check=True)
        return tmp_path / name

    return run


def gap(seconds):
    return "-af", rf"asetpts=PTS+gte(T\,3)*{seconds}/TB"


def joined(*paths):
    whole = paths[0].with_stem("joined")
    whole.write_bytes(b"".join(path.read_bytes() for path in paths))
    return whole


def tones(samples, rate=RATE, start=0):
    step = rate // 20
    loud = samples[: len(samples) // step * step].reshape(-1, step).std(1) > 0.1
    return [start + first / 20 for first, last in runs(loud) if last - first > 10]


def heard(path, expected):
    """The warnings, once a whole reading, a part and an excerpt have all put the tones there."""
    with AudioFile(path) as audio:
        assert tones(np.concatenate(list(audio.mono(RATE)))) == pytest.approx(expected, abs=0.16)
    start = expected[-1] - 2
    with AudioFile(path) as part:
        found = tones(np.concatenate(list(part.mono(RATE, start=start))), start=start)
    ((_, cut, rate),) = excerpts(path, [(start, start + 3)])
    assert found == pytest.approx(expected[-1:], abs=0.16)
    assert tones(cut.mean(1), rate, start) == pytest.approx(found, abs=0.06)
    return " ".join(audio.warnings)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "mpg", "wmv"])
def test_sound_that_starts_after_the_picture(save, suffix):
    path = save(f"a.{suffix}", "-ar", "44100", before=[*PICTURE, "-itsoffset", "4"])
    assert heard(path, [10]) == ""


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.webm", "libopus"),
        ("a.mka", "flac"),
        ("a.mka", "pcm_u8"),
        ("a.m4a", "aac"),
        ("a.ts", "mp2"),
    ],
)
def test_a_dropout(save, name, codec):
    assert "30.0 s are missing" in heard(save(name, *gap(30), "-c:a", codec), [36])


@pytest.mark.parametrize("suffix", ["ts", "mka", "ogg"])
def test_a_player_starts_at_zero(save, suffix):
    assert heard(save(f"a.{suffix}", "-output_ts_offset", "1000"), [6]) == ""


@pytest.mark.parametrize(("suffix", "warned"), [("ts", False), ("flac", True)])
def test_a_clock_that_starts_again(save, suffix, warned):
    path = save(f"a.{suffix}")
    whole = joined(path, path)
    assert ("jumps back" in heard(whole, [6, 14])) == warned
    ((_, cut, rate),) = excerpts(whole, [(5, 16)])
    assert tones(cut[:, 0], rate, 5) == pytest.approx([6, 14], abs=0.16)


def test_joined_videos_warn_that_a_player_may_differ(save):
    path = save("a.ts", before=PICTURE)
    assert "a player may show others" in heard(joined(path, path), [6, 14])


def test_a_clock_that_jumps_by_days(amr, model, save):
    path = save("a.mka", *gap(400_000), "-c:a", "flac")
    assert "a player may show others" in heard(path, [6])
    assert amr("index", path).status == 0


@pytest.mark.parametrize("suffix", ["flac", "ogg", "opus", "ts", "wma", "mp3", "aac", "ac3"])
def test_a_damaged_stretch(save, suffix):
    path = save(f"a.{suffix}", "-ar", "48000", before=["-stream_loop", "2"])
    data = bytearray(path.read_bytes())
    first, count = len(data) * 37 // 100, len(data) // 12
    data[first : first + count] = bytes(count)
    path.write_bytes(data)
    if suffix in ("mp3", "aac", "ac3"):
        with AudioFile(path) as audio:
            assert len(tones(np.concatenate(list(audio.mono(RATE))))) == 3
        assert "may be early" in audio.warnings[-1]
    else:
        assert "damaged" in heard(path, [6, 14, 22])


def placed_seconds(stamps, may_restart=False):
    """How long frames of 0.1 s with these stamps last, and the warnings."""
    like = av.AudioFrame("flt", "mono", 1)
    like.sample_rate = 1000
    clock, (frame,) = Clock(), silence(like, 0.1)
    frames = clock.place([(stamp, frame) for stamp in stamps], 0, may_restart, has_picture=False)
    return sum(frame.samples for frame in frames) / 1000, list(clock.warnings)


def test_a_stray_stamp_shifts_nothing():
    stamps = np.arange(100) / 10
    stamps[[20, 21, 60]] += 900, 900, -5
    assert placed_seconds(stamps) == (10, [])


@pytest.mark.parametrize("pace", [0.99, 1.01])
@pytest.mark.parametrize("may_restart", [False, True])
def test_a_clock_that_drifts_is_followed(pace, may_restart):
    seconds, (warning,) = placed_seconds(np.arange(3000) / 10 * pace, may_restart)
    assert seconds == pytest.approx(300 * pace, abs=0.2) and "later places" in warning


@pytest.mark.parametrize(
    "second", [("-ar", "44100", "-ac", "2"), ("-q:a", "9"), ("-c:a", "libopus")]
)
def test_every_link_of_a_chained_ogg(save, second):
    first = save("a.ogg")
    assert heard(joined(first, save("b.ogg", *second), first), [6, 14, 22]) == ""


@pytest.mark.parametrize("size", [1, 13, 14, 4096])
def test_links_are_found_across_chunks(save, size):
    links = [save("a.ogg", "-t", "1", "-map", "0", "-map", "0"), save("b.opus", "-t", "1")]
    data = joined(*links).read_bytes()
    chunks = (data[at : at + size] for at in range(0, len(data), size))
    assert [b"".join(link) for link in ogg_links(chunks)] == [path.read_bytes() for path in links]


def test_an_excerpt_across_a_change_of_channels(save):
    path = joined(save("a.ac3", "-ac", "2"), save("b.ac3", "-af", "pan=5.1|FC=c0"))
    ((_, cut, rate),) = excerpts(path, [(5, 16)])
    assert cut.shape[1] == 2 and tones(cut[:, 0], rate, 5) == pytest.approx([6, 14], abs=0.16)


def test_a_part_past_the_limit_of_a_file_that_cannot_seek(amr, model, save, monkeypatch):
    monkeypatch.setattr(length, "MAX_HOURS", 40 / 3600)
    for name in ("a.mp3", "a.m4a"):
        search = "search", save(name, before=["-stream_loop", "9"]), "rain", "--min-confidence", 0
        assert amr(*search).is_one_error("--start")
        assert amr(*search, "--start", 70).lines[0]["start"] >= 70


def test_the_default_track_is_heard_and_others_can_be(amr, model, ffmpeg, dog, tmp_path):
    path, hiss = tmp_path / "a.mkv", write_wav(tmp_path / "hiss.wav", noise(20))
    tracks = "-i", hiss, "-i", dog, "-map", "0", "-map", "1", "-c:a", "flac"
    flags = "-disposition:a:0", "0", "-disposition:a:1", "default"
    subprocess.run([ffmpeg, "-v", "error", *tracks, *flags, path], check=True)
    default = amr("search", path, "dog barking")
    assert is_the_bark(default.lines[0]) and "track 2 of 2" in default.err
    assert amr("search", path, "dog barking", "--track", 1).status == 1
    assert amr("search", path, "dog barking", "--track", 2).err == ""
    assert amr("describe", path, "--track", 3).is_one_error("no track 3")
    assert model.search(model.encode(path, track=1), "dog barking") == []

    clips = "--min-confidence", 0, "-k", 1, "--pad", 20, "--clips", tmp_path / "clips"
    amr("search", path, "dog barking", "--track", 1, *clips)
    (clip,) = (tmp_path / "clips").iterdir()
    assert soundfile.read(clip)[0] == pytest.approx(noise(20), abs=1e-4)


@pytest.mark.parametrize(
    ("left", "right", "cancel"),
    [
        (noise(3), -0.95 * noise(3), True),
        (noise(3), noise(3, seed=1), False),
        (noise(3), 0 * noise(3), False),
        (noise(3, level=1e-4) + 0.1, noise(3, seed=1, level=1e-4) - 0.1, False),
        (np.full(RATE, 0.1), np.full(RATE, -0.1), False),
    ],
)
def test_channels_that_cancel(tmp_path, left, right, cancel):
    with AudioFile(write_wav(tmp_path / "a.wav", np.column_stack([left, right]))) as audio:
        heard = np.concatenate(list(audio.mono(RATE)))
    assert heard == pytest.approx(left if cancel else (left + right) / 2, abs=1e-6)
    assert ["cancel" in warning for warning in audio.warnings] == [True] * cancel


def test_the_hard_cases(amr, model, shared, ffmpeg, tmp_path):
    subprocess.run(["bash", shared / "inputs" / "make-hard-cases", tmp_path], check=True)
    answers = (tmp_path / "clock" / "starts.tsv").read_text().splitlines()
    assert answers
    for name, starts in (line.split("\t") for line in answers):
        search = "search", tmp_path / "clock" / name, "dog barking"
        outcome, expected = amr(*search), list(map(int, starts.split()))
        assert sorted(hit["start"] for hit in outcome.lines) == pytest.approx(expected, abs=1), name
        assert amr(*search) == outcome  # Now from the cache.
        (last,) = amr(*search, "--start", expected[-1] - 3, "--no-cache").lines
        assert last["start"] == pytest.approx(expected[-1], abs=1), name

    segments = amr("search", tmp_path / "segments", "dog barking", "--start", 35)
    assert segments.status == 2 and "2.flac: has no audio" in segments.err
    assert len(segments.out.splitlines()) == 2
