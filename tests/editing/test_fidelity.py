"""A cut keeps the rest of the file, as ffprobe sees it, and names what it cannot keep."""

import os
import struct
import subprocess
from pathlib import Path

import pysubs2
import pytest
import soundfile
from helpers import noise, write_wav

from amr_cli.audio.wav_header import append_chunks, other_chunks

X265 = "-c:v libx265 -preset ultrafast -x265-params log-level=none"
HDR = (
    f"{X265}:max-cll=900,300:master-display=G(8500,39850)B(6550,2300)R(35400,14600)"
    "WP(15635,16450)L(9000000,50) -pix_fmt yuv420p10le -tag:v hvc1 "
    "-color_primaries bt2020 -color_trc smpte2084 -colorspace bt2020nc"
)
PRORES = "-c:v prores_ks -profile:v 1 -c:a pcm_s16le"
INTERLACED = "-vf interlace -flags +ildct+ilme -c:v libx264"
LOOK = "codec_name", "codec_tag_string", "profile", "pix_fmt", "color_transfer", "color_primaries"
SUBTITLES = "".join(
    f"{n}\n00:00:0{n},000 --> 00:00:0{n},500\n{text}\n\n"
    for n, text in ((1, "Before"), (2, "During"), (4, "<i>After</i>"))
)


@pytest.fixture
def film(ff):
    def call(name, options="", picture="s=128x72:r=25"):
        ff(f"-f lavfi -i testsrc2={picture}:d=5 -f lavfi -i sine=d=5:r=48000 {options} {name}")
        return name

    return call


@pytest.fixture
def cut(amr):
    """Takes out the second from 2 to 3 s, and gives the messages."""

    def call(source, output, *options):
        Path("list.csv").write_text("start,end\n2,3\n")
        outcome = amr("cut", source, "--from=list.csv", "-o", output, "--overwrite", *options)
        assert outcome.status == 0, outcome.err
        return outcome.err

    return call


def first_picture(probed):
    return next(frame for frame in probed["frames"] if frame["media_type"] == "video")


@pytest.mark.parametrize("action", [[], ["--mute"]])
@pytest.mark.parametrize(("suffix", "options"), [("mp4", HDR), ("mov", PRORES)])
def test_the_picture_keeps_its_kind(film, cut, probe, suffix, options, action):
    assert "no place" not in cut(film(f"in.{suffix}", options), f"out.{suffix}", *action)
    before, after = probe(f"in.{suffix}"), probe(f"out.{suffix}")
    for key in LOOK:
        assert after["streams"][0].get(key) == before["streams"][0].get(key), key
    wanted, kept = (first_picture(own).get("side_data_list", []) for own in (before, after))
    assert all(data in kept for data in wanted)


def test_what_a_format_cannot_hold_is_named(film, cut, probe):
    assert "the HDR metadata" in cut(film("in.mp4", HDR), "out.webm")
    assert probe("out.webm")["streams"][0]["pix_fmt"] == "yuv420p10le"
    assert "finer than 4:2:0" in cut(film("full.mkv", "-pix_fmt yuv444p"), "out.mp4")
    assert probe("out.mp4")["streams"][0]["profile"] == "High"
    assert "the timecode" in cut(film("in.mov", f"{PRORES} -timecode 01:00:00:00"), "out.mp4")
    assert probe("out.mp4")["streams"][0]["codec_name"] == "hevc"


@pytest.mark.parametrize("scan", ["tff", "bff"])
def test_fields_keep_their_order(film, cut, probe, scan):
    source = film("in.ts", INTERLACED.replace("interlace ", f"interlace={scan} "), "s=128x72:r=50")
    cut(source, "out.mp4")
    frame = first_picture(probe("out.mp4"))
    assert (frame["interlaced_frame"], frame["top_field_first"]) == (1, scan == "tff")
    assert "interlacing" in cut(source, "out.webm")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", "-crf 30 -b:a 48k"),
        ("a.mkv", "-crf 30 -c:a libopus -b:a 32k"),
        ("a.mp3", "-vn -b:a 48k"),
        ("a.mka", "-vn -c:a flac"),
        ("a.m4a", "-vn -c:a alac"),
    ],
)
def test_the_output_is_no_larger_for_its_length(film, cut, probe, name, options):
    cut(film(name, options, "s=320x180:r=25"), f"cut-{name}")
    assert os.path.getsize(f"cut-{name}") / 4 <= 1.2 * os.path.getsize(name) / 5
    before, after = ([s["codec_name"] for s in probe(n)["streams"]] for n in (name, f"cut-{name}"))
    assert after == before


@pytest.mark.parametrize(("name", "rate"), [("in.mp4", "30000/1001"), ("in.mov", "30")])
def test_mute_keeps_the_timecode(film, cut, probe, name, rate):
    timecode = "01:00:00;00" if "/" in rate else "01:00:00:00"
    cut(film(name, f"-timecode '{timecode}'", f"s=64x64:r={rate}"), f"out-{name}", "--mute")
    assert probe(f"out-{name}")["streams"][0]["tags"]["timecode"] == timecode


@pytest.mark.parametrize(
    ("source", "codec", "output"),
    [
        ("mkv", "srt", "mkv"),
        ("mkv", "ass", "mp4"),
        ("mp4", "mov_text", "mp4"),
        ("mp4", "mov_text", "mkv"),
        ("mkv", "srt", "webm"),
    ],
)
def test_subtitles_move_with_the_cuts(film, cut, ff, source, codec, output):
    def cues():
        ff(f"-copyts -i out.{output} back.srt")
        return [(round(cue.start / 100), cue.plaintext) for cue in pysubs2.load("back.srt")]

    Path("in.srt").write_text(SUBTITLES)
    source = film(f"in.{source}", f"-i in.srt -c:s {codec} -c:a aac")
    assert "subtitle" not in cut(source, f"out.{output}")
    assert cues() == [(10, "Before"), (30, "After")]
    if output != "webm":
        cut(source, f"out.{output}", "--mute")
        assert cues() == [(10, "Before"), (20, "During"), (40, "After")]
    assert "1 subtitle track" in cut(source, "out.ts")


def test_attachments_are_kept_or_named(film, cut, ffmpeg):
    Path("notes.txt").write_text("Programme notes")
    source = film("in.mkv", "-attach notes.txt -metadata:s:t mimetype=text/plain")
    cut(source, "out.mkv", "--mute")
    subprocess.run([ffmpeg, "-v", "quiet", "-dump_attachment:t", "back.txt", "-i", "out.mkv"])
    assert Path("back.txt").read_text() == "Programme notes"
    assert "1 attachment" in cut(source, "out.mp4")


@pytest.mark.parametrize("suffix", ["opus", "m4a"])
def test_side_speakers(ff, cut, probe, suffix):
    ff("-f lavfi -i sine=d=5:r=48000 -af pan=5.1(side)|SL=c0 in.ac3")
    cut("in.ac3", f"out.{suffix}")
    assert probe(f"out.{suffix}")["streams"][0]["channel_layout"] == "5.1"
    ff(f"-i out.{suffix} back.wav")
    assert (soundfile.read("back.wav")[0].std(0) > 0.01).tolist() == [0, 0, 0, 0, 1, 0]


def test_tags_survive_from_ogg_and_to_it(ff, cut, probe):
    ff("-f lavfi -i sine=d=5 -metadata title=Épisode in.ogg")
    assert "no place" not in cut("in.ogg", "out.mp3") + cut("out.mp3", "back.opus")
    assert probe("out.mp3")["format"]["tags"]["title"] == "Épisode"
    assert probe("back.opus")["streams"][0]["tags"]["title"] == "Épisode"
    assert "the tag title" in cut("in.ogg", "out.aac")


def test_mute_keeps_a_wavs_chunks(ff, cut, probe, tmp_path):
    write_wav(tmp_path / "plain.wav", noise(5))
    ff("-i plain.wav -write_bext 1 -metadata time_reference=316800000 -metadata title=Dawn in.wav")
    cue = struct.pack("<3I4s3I", 1, 1, 64_000, b"data", 0, 0, 64_000)
    append_chunks(Path("in.wav"), [(b"iXML", b"<BWFXML>odd</BWFXML>."), (b"cue ", cue)])
    assert "no place" not in cut("in.wav", "out.wav", "--mute")
    assert other_chunks(Path("out.wav")) == other_chunks(Path("in.wav"))
    before, after = probe("in.wav"), probe("out.wav")
    assert after["format"]["tags"] == before["format"]["tags"]
    assert after["chapters"] == before["chapters"] != [] and soundfile.info("out.wav").duration == 5
    assert "the bext chunk, the cue chunk, the iXML chunk" in cut("in.wav", "out.wav")


def test_a_longer_second_track_is_kept_whole(ff, cut):
    ff("-f lavfi -i sine=d=4 -f lavfi -i sine=d=9 -map 0 -map 1 -c:a flac in.mka")
    cut("in.mka", "out.mka", "--mute")
    ff("-i out.mka -map 0:1 back.wav")
    assert soundfile.info("back.wav").duration == pytest.approx(9, abs=0.01)
