"""`amr cut` on sound: which samples come out, and what is refused."""

import json
import resource
import signal
import subprocess
import time
from itertools import pairwise

import av
import numpy as np
import pytest
import soundfile
from helpers import RATE, Outcome, command, kill_amr_when, noise, write_jsonl, write_wav

from amr_cli.audio.reading import read_mono

FADE = RATE // 100


@pytest.fixture
def wav(tmp_path):
    return write_wav(tmp_path / "in.wav", noise(10))


@pytest.fixture
def cut(amr, tmp_path):
    def call(source, spans, *options):
        listing = write_jsonl(tmp_path / "list.jsonl", [{"start": a, "end": b} for a, b in spans])
        return amr("cut", source, "--from", listing, *options)

    return call


def test_the_moment_that_a_search_finds_is_removed(amr, model, dog, tmp_path):
    listed = amr("cut", dog, "dog barking", "--dry-run", "--pad=0.5")
    assert listed.out == "0:07.50\t0:13.50\t6.00 s\n" and "0:06.0 of 0:20.0" in listed.err
    outcome = amr("cut", dog, "dog barking", "-o", "clean.wav")
    assert outcome.status == 0 and "removed 1 moment, 0:05.0 of 0:20.0" in outcome.err
    assert soundfile.info("clean.wav").duration == 15
    assert amr("cut", "clean.wav", "dog barking", "-o", "again.wav").status == 1
    assert amr("cut", dog, "--like", f"{dog}#t=8,13", "--keep", "-o", "bark.wav").status == 0
    assert soundfile.info("bark.wav").duration == pytest.approx(5, abs=0.5)
    assert {path.name for path in tmp_path.iterdir()} == {"clean.wav", "bark.wav"}


def test_spoken_words_are_muted(amr, model, talk):
    assert amr("cut", talk, "--said", "kids are talking", "--mute", "-o", "out.wav").status == 0
    assert amr("search", "out.wav", "--said", "kids").status == 1
    assert amr("search", "out.wav", "--said", "dogs are sitting").status == 0


@pytest.mark.parametrize(
    ("source", "subtype", "output"),
    [
        ("wav", subtype, "wav")
        for subtype in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")
    ]
    + [("flac", "PCM_16", "flac"), ("flac", "PCM_24", "wav"), ("wav", "PCM_24", "flac")]
    + [("aiff", "PCM_24", "aiff")],
)
@pytest.mark.parametrize("channels", [1, 2, 6])
def test_samples_away_from_a_join_are_unchanged(cut, source, subtype, output, channels):
    rate, fade = 44_100, 441
    soundfile.write(
        f"in.{source}",
        np.random.default_rng(0).uniform(-1, 1, (5 * rate + 7, channels)),
        rate,
        subtype,
    )
    before = soundfile.read(f"in.{source}")[0]
    assert cut(f"in.{source}", [(1, 1.5), (3, 4)], "-o", f"out.{output}").status == 0
    after, own_rate = soundfile.read(f"out.{output}")
    expected = np.concatenate([before[:rate], before[rate * 3 // 2 : 3 * rate], before[4 * rate :]])
    away = np.ones(len(expected), bool)
    for join in (rate, rate * 5 // 2):
        away[join - fade - 1 : join + fade] = False
    assert (own_rate, soundfile.info(f"out.{output}").subtype) == (rate, subtype)
    assert after.shape == expected.shape and (after[away] == expected[away]).all()


@pytest.mark.parametrize(
    ("spans", "kept"),
    [
        ([(4, 6), (2, 5), (2.5, 3)], [(0, 2), (6, 10)]),
        ([(1, 2), (2, 3)], [(0, 1), (3, 10)]),
        ([(0, 1), (9, 10)], [(1, 9)]),
        ([(8, 99), (50, 60)], [(0, 8)]),
    ],
)
def test_each_action(cut, wav, spans, kept):
    before, inside = read_mono(wav, RATE), np.ones(10 * RATE, bool)
    for start, end in kept:
        inside[start * RATE : end * RATE] = False
    for option, expected in (
        ([], before[~inside]),
        (["--keep"], before[inside]),
        (["--mute"], before * ~inside),
    ):
        assert cut(wav, spans, "-o", "out.wav", "--overwrite", *option).status == 0
        after = soundfile.read("out.wav", dtype="float32")[0]
        assert len(after) == len(expected) and (after != expected).sum() <= 4 * FADE
    assert not after[inside].any()


def test_a_join_does_not_click(cut, tmp_path):
    hum = 0.9 * np.cos(2 * np.pi * 50 * np.arange(4 * RATE) / RATE)
    source = write_wav(tmp_path / "hum.wav", hum)
    for option in ([], ["--mute"], ["--keep"]):
        cut(source, [(1, 1.51), (2, 3)], "-o", "out.wav", "--overwrite", *option)
        assert abs(np.diff(soundfile.read("out.wav")[0])).max() < 1.5 * abs(np.diff(hum)).max()


@pytest.mark.parametrize("suffix", ["mp3", "m4a", "aac", "opus", "ogg", "mka", "caf", "w64", "mp4"])
@pytest.mark.parametrize("rate", [8000, 48_000])
def test_other_formats_keep_the_rate_and_channels(cut, tmp_path, suffix, rate):
    source = write_wav(tmp_path / "in.wav", np.column_stack([noise(rate / 4000)] * 2), rate)
    assert cut(source, [(1, 2)], "-o", f"out.{suffix}").status == 0
    with av.open(f"out.{suffix}") as file:
        (track,) = file.streams
        # Opus is always decoded at 48 kHz.
        assert (track.rate, track.channels) == (48_000 if track.name == "opus" else rate, 2)
    # A lossy codec adds up to a frame at each end, which raw AAC has no way to hide.
    extra = len(read_mono(tmp_path / f"out.{suffix}", rate)) - 3 * rate
    assert 0 <= extra <= 2048


def test_a_podcast_keeps_its_title_cover_and_chapters(cut, wav, ffmpeg, tmp_path):
    chapters = (
        f"[CHAPTER]\nTIMEBASE=1/1\nSTART={a}\nEND={b}\ntitle=At {a}\n"
        for a, b in pairwise([0, 3, 4, 10])
    )
    (tmp_path / "tags").write_text(";FFMETADATA1\ntitle=Épisode\n" + "".join(chapters))
    line = "-v error -f lavfi -i color=s=32x32 -frames 1 cover.png"
    subprocess.check_call([ffmpeg, *line.split()])
    line = "-v error -i in.wav -i cover.png -i tags -map 0 -map 1 -map_metadata 2 -c:v copy in.mp3"
    subprocess.check_call([ffmpeg, *line.split()])
    for name in ("out.mp3", "out.m4a"):
        assert cut("in.mp3", [(2, 5)], "-o", name).status == 0
        with av.open(name) as file:
            assert file.metadata["title"] == "Épisode" and file.streams.video[0].width == 32
            found = [(c["metadata"]["title"], c["start"] * c["time_base"]) for c in file.chapters()]
        assert found == [("At 0", 0), ("At 4", 2)]


def test_keep_joins_several_files(amr, model, dog, tmp_path):
    stereo = np.column_stack([read_mono(dog, 44_100)] * 2)
    other, bad = write_wav(tmp_path / "other.wav", stereo, 44_100), tmp_path / "bad.wav"
    bad.write_text("not audio")
    outcome = amr("cut", dog, bad, other, "dog barking", "--keep", "-o", "out.wav")
    assert outcome.status == 2 and "bad.wav" in outcome.err
    info = soundfile.info("out.wav")
    assert (info.samplerate, info.channels, info.duration) == (44_100, 2, 10)


def test_lists_as_people_make_them(amr, model, dog, wav, tmp_path):
    def listed(text, *arguments):
        (tmp_path / "list").write_bytes(text.encode())
        return amr("cut", *arguments, "--from=list", "--dry-run")

    bark, lines = "0:08.00\t0:13.00\t5.00 s\n", amr("search", dog, "dog barking")
    for text in (
        lines.out,
        "\ufeff" + lines.out.replace("\n", "\r\n\r\n"),
        json.dumps(lines.lines[0], indent=2),
        json.dumps(lines.lines),
        amr("search", dog, "dog barking", "--format=csv").out,
        f"File;Start;End;Verdict;Query\n{dog};1;2;right;a\n{dog};8,0;13;yes;a\n{dog};1;2;wrong;a\n",
    ):
        assert listed(text).out == listed(text, dog).out == bark
        assert listed(text, wav).is_one_error("not in", wav)
    two = lines.out + json.dumps({"file": str(dog), "query": "cat", "start": 1, "end": 2})
    assert listed(two, dog, "Dog barking").out == bark
    assert listed("", dog).status == 1
    assert listed(lines.out + '{"start": 1', dog).is_one_error("list:2", "not JSON")
    assert listed('{"start": "1:00", "end": 70}', dog).is_one_error("list:1", "numbers")
    assert listed('{"start": 2, "end": 1}', dog).is_one_error("after the start")
    assert listed('{"start": 1, "end": 2}').is_one_error("name no file")
    assert listed(f"file,start,end,verdict\n{dog},1,2,maybe", dog).is_one_error("maybe")
    changed = f"file,start,end,verdict,recording\n{dog},1,2,right,r0123456789"
    assert listed(changed).is_one_error("has changed")


def test_every_row_of_a_list_counts_or_is_named(amr, wav, tmp_path):
    def listed(text):
        (tmp_path / "list.csv").write_text(text)
        return amr("cut", wav, "--from=list.csv", "--dry-run")

    overlapping = "file,start,end,verdict\nin.wav,2,7,right\nin.wav,6.5,7.5,right\n"
    assert listed(overlapping).out == "0:02.00\t0:07.50\t5.50 s\n"
    misnamed = "file,start,end\nin.wav,1,2\nim.wav,3,4\nin.wave,5,6\n"
    assert listed(misnamed).is_one_error("im.wav, in.wave")
    assert listed("file,start,end\nin.wav,1,2\nin.wav,60,61\n").is_one_error("other audio")
    assert listed("1\n00:00:01 --> 00:00:02\nHello\n").is_one_error("times")
    assert listed("1.5\t2\t\n").out == "0:01.50\t0:02.00\t0.50 s\n"


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "txt", "selections.txt", "srt", "vtt"])
def test_every_list_that_a_search_writes_holds_every_moment(amr, model, dog, tmp_path, suffix):
    many = write_wav(tmp_path / "many.wav", np.tile(read_mono(dog, RATE)[6 * RATE : 15 * RATE], 14))
    assert amr("search", many, "dog barking", "-o", f"list.{suffix}").status == 0
    listed = amr("cut", many, "Dog barking", "--from", f"list.{suffix}", "--dry-run").out
    assert listed == amr("cut", many, "dog barking", "--dry-run").out and listed.count("\n") == 14


def test_lengths(amr, cut, model, dog, wav, tmp_path):
    spans = [(1, 1.4), (1.6, 2.2), (4, 4.5), (6, 9)]
    assert cut(wav, spans, "--min-length=1", "--dry-run").out == "0:06.00\t0:09.00\t3.00 s\n"
    tightened = cut(wav, spans, "--join=.3", "--min-length=1", "--leave=.4", "--dry-run")
    assert tightened.out == "0:01.20\t0:02.00\t0.80 s\n0:06.20\t0:08.80\t2.60 s\n"
    twice = write_wav(tmp_path / "twice.wav", np.tile(read_mono(dog, RATE), 2))
    assert amr("search", twice, "dog barking", "--min-length=6").status == 1
    (line,) = amr("search", twice, "dog barking", "--min-length=6", "--join=16").lines
    assert (line["start"], line["end"], line["rank"]) == (8, 33, 1)
    (total,) = amr("search", twice, "dog barking", "--join=16", "--count-by=file").lines
    assert total["moments"] == 1 and len(model.search(twice, "dog barking", join=15)) == 2


def test_the_next_run_removes_what_a_killed_one_left(cut, tmp_path):
    def partials():
        return list(tmp_path.glob(".*.partial"))

    source = write_wav(tmp_path / "in.wav", np.tile(noise(10), 120))
    cut(source, [(1, 2)], "--dry-run")
    kill_amr_when(partials, "cut", source, "--from=list.jsonl", "-o", "out.opus")
    assert cut(source, [(1, 2)], "--keep", "-o", "other.opus").status == 0 and partials()
    assert cut(source, [(1, 2)], "--keep", "-o", "out.opus").status == 0 and not partials()


def test_what_is_refused_loses_nothing(amr, cut, wav, tmp_path):
    before = wav.read_bytes()
    (tmp_path / "link.wav").symlink_to(wav)
    (tmp_path / "mine.wav").write_text("mine")
    assert cut(wav, [(1, 2)], "-o", "link.wav", "--overwrite").is_one_error("same")
    assert cut(wav, [(1, 2)], "-o", "mine.wav").is_one_error("--overwrite")
    assert cut(wav, [(0, 10)], "-o", "out.wav").is_one_error("nothing would be left")
    assert cut(wav, [(1, 2)], "-o", "out.doc").is_one_error(".mp3")
    assert cut(wav, [(1, 2)], "-o", "out.flac").is_one_error("FLAC")
    assert cut(wav, [(1, 2)], "-o", "out.wav", "--mute", "--keep").is_one_error("give one")
    assert cut(wav, [(1, 2)]).is_one_error("-o")
    assert amr("cut", wav, "mine.wav", "dog", "-o", "out.wav").is_one_error("--keep")
    assert amr("cut", "-", "dog", "-o", "out.wav").is_one_error("pipe")
    outside = cut(wav, [(20, 30)], "-o", "out.wav")
    assert outside.status == 1 and "ends at 0:10.0" in outside.err
    assert wav.read_bytes() == before and len(list(tmp_path.iterdir())) == 4


@pytest.mark.parametrize("suffix", ["wav", "mp3", "m4a", "mkv", "aac", "opus"])
@pytest.mark.parametrize("share", [0.3, 0.999])
def test_a_full_disk(cut, wav, tmp_path, suffix, share):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    cut(wav, [(1, 2)], "-o", whole := tmp_path / f"whole.{suffix}")
    room = int(share * whole.stat().st_size)
    whole.unlink()
    line = command("cut", wav, "--from=list.jsonl", "-o", f"out.{suffix}")
    done = subprocess.run(line, capture_output=True, text=True, preexec_fn=limit)
    assert Outcome(done.returncode, done.stdout, done.stderr).is_one_error(f"out.{suffix}")
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_nothing(cut, tmp_path, number):
    def as_in_a_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    source = write_wav(tmp_path / "in.wav", np.tile(noise(10), 120))
    cut(source, [(1, 2)], "--dry-run")
    line = command("cut", source, "--from=list.jsonl", "-o", "out.opus")
    with subprocess.Popen(line, stderr=subprocess.PIPE, preexec_fn=as_in_a_terminal) as process:
        while not list(tmp_path.glob(".*.partial")) and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(number)
        assert (process.wait(), process.stderr.read()) == (128 + number, b"")
    assert len(list(tmp_path.iterdir())) == 2
