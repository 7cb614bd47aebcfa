"""Markers and cuts for editors, read back by OpenTimelineIO's adapters."""

import csv
import io
import json
import re
import subprocess
from fractions import Fraction
from xml.etree import ElementTree

import opentimelineio as otio
import pytest
from helpers import write_jsonl
from hypothesis import given
from hypothesis import strategies as st

from amr_cli import AmrError
from amr_cli.output.timelines.premiere import path_url
from amr_cli.support.timecode import FrameRate

NTSC = 30_000 / 1001
QUERY = "dog <b> & 'ñ' 犬\n|M:x"
NAME = 'a "b" & <c> 犬'
START = 107_892
"""01:00:00;00 in frames."""
ADAPTERS = {"edl": "cmx_3600", "xml": "fcp_xml", "fcpxml": "fcpx_xml"}


@pytest.fixture(scope="module")
def video(dog, ffmpeg, tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / f"{NAME}.mov"
    picture = ["-v", "error", "-f", "lavfi", "-i", "color=s=64x32:r=30000/1001:d=20"]
    subprocess.check_call(
        [ffmpeg, *picture, "-i", dog, "-c:a", "copy", "-timecode", "01:00:00;00", path]
    )
    return path


def read(path):
    form = path.suffix[1:]
    found = otio.adapters.read_from_file(
        str(path), ADAPTERS[form], **{"rate": NTSC} if form == "edl" else {}
    )
    return (
        found
        if isinstance(found, otio.schema.Timeline)
        else next(iter(found.find_children(otio.schema.Timeline)))
    )


def frames(span):
    return round(span.start_time.value), round(span.duration.value)


@given(st.integers(0, 24 * 107_892 - 1), st.sampled_from(["29.97df", "59.94df", "29.97", "25"]))
def test_timecodes_agree_with_opentimelineio(frame, text):
    rate = FrameRate.parse(text)
    frame %= 86_000 * rate.base
    time = otio.opentime.RationalTime(frame, float(rate.per_second))
    assert rate.timecode(frame) == time.to_timecode(time.rate, rate.drop_frame)
    assert rate.frame_at(rate.timecode(frame)) == frame


def test_frame_rates_as_people_write_them():
    for text in ("23.976", "23.98", "23,976", "24000/1001"):
        assert FrameRate.parse(text).per_second == Fraction(24_000, 1001)
    assert FrameRate.parse("29.97 DF").timecode(1800) == "00:01:00;02"
    for text in ("0", "25df", "fast", "1/0", "1e9", ""):
        with pytest.raises(AmrError, match="not a frame rate"):
            FrameRate.parse(text)


@pytest.mark.parametrize("form", ["edl", "xml", "otio"])
def test_markers(amr, model, video, tmp_path, form):
    path, name = tmp_path / f"markers.{form}", QUERY.replace("\n", " ")
    assert amr("search", video, QUERY, "-o", path).status == 0
    if form == "edl":
        (clip,) = read(path).find_clips()
        (fields,) = clip.metadata["cmx_3600"]["comments"]
        assert frames(clip.source_range) == (START + 240, 1) and "FCM: DROP" in path.read_text()
        assert fields.split(" |")[2:] == ["M:" + name.replace("|", "\uff5c"), "D:150"]
    elif form == "otio":
        timeline = json.loads(path.read_text())
        (marker,) = timeline["tracks"]["markers"]
        times = [marker["marked_range"][key]["value"] for key in ("start_time", "duration")]
        assert (marker["name"], times) == (name, [240, 150])
        assert (timeline["name"], timeline["global_start_time"]["value"]) == (NAME, START)
    else:
        timeline = read(path)
        (marker,) = timeline.tracks.markers
        assert (timeline.name, marker.name, frames(marker.marked_range)) == (NAME, name, (240, 150))


@pytest.mark.parametrize("form", ["edl", "xml", "otio"])
def test_cuts(amr, model, video, tmp_path, form):
    path = tmp_path / f"cuts.{form}"
    assert amr("cut", video, "dog barking", "-o", path).status == 0
    timeline = otio.adapters.read_from_file(str(path)) if form == "otio" else read(path)
    for track in timeline.tracks:
        clips = track.find_clips()
        assert [frames(clip.source_range) for clip in clips] == [(START, 239), (START + 390, 210)]
        assert len(track) == 2 and {clip.name for clip in clips} == {video.name}
    assert len(timeline.tracks) >= 2


def test_fcpxml(amr, model, dog, video, tmp_path):
    """Its adapter reads 29.97 as 29, so at that rate the fractions are checked directly."""
    path, name = tmp_path / "a.fcpxml", QUERY.replace("\n", " ")
    amr("search", dog, QUERY, "-o", path, "--fps=25")
    (marker,) = read(path).find_clips()[0].markers
    assert (marker.name, frames(marker.marked_range)) == (name, (200, 125))
    amr("cut", dog, "dog barking", "-o", path, "--fps=25", "--overwrite")
    assert [frames(clip.source_range) for clip in read(path).find_clips()] == [(0, 200), (325, 175)]

    amr("cut", video, "dog barking", "-o", path, "--overwrite")
    clips = ElementTree.parse(path).findall(".//asset-clip")
    times = [Fraction(c.get(key)[:-1]) for c in clips for key in ("offset", "start", "duration")]
    expected = [START, START, 239, START + 239, START + 390, 210]
    assert [time * Fraction(30_000, 1001) for time in times] == expected
    assert (clips[0].get("name"), clips[0].get("tcFormat")) == (video.name, "DF")


def test_a_muted_timeline_keeps_the_picture(amr, model, video, tmp_path):
    assert amr("cut", video, "dog barking", "--mute", "-o", tmp_path / "a.xml").status == 0
    timeline = read(tmp_path / "a.xml")
    picture, sound = (
        [clip.metadata["fcp_xml"]["enabled"] for clip in track] for track in timeline.tracks
    )
    assert (picture, sound) == (["TRUE"] * 3, ["TRUE", "FALSE", "TRUE"])


def test_plain_audio_takes_its_rate_from_fps(amr, model, dog, video, ffmpeg, tmp_path):
    def first_event(*arguments):
        return re.search(r"\d\d:\S+", amr("search", *arguments, "dog", "--format=edl").out)[0]

    assert first_event(dog, "--fps=29.97df") == "00:00:08;00"
    assert first_event(dog, "--fps=23.976") == "00:00:08:00"
    bwf = "-v", "error", "-write_bext", "1", "-metadata", f"time_reference={16_000 * 36_000 + 6400}"
    subprocess.check_call([ffmpeg, "-i", dog, *bwf, tmp_path / "bwf.wav"])
    assert first_event(tmp_path / "bwf.wav", "--fps=25") == "10:00:08:10"
    assert amr("search", video, "dog", "--format=edl", "--fps=25").is_one_error("29.97")
    assert amr("search", dog, "dog", "--fps=25").is_one_error("timeline")
    assert amr("search", dog, video, "dog", "--format=xml").is_one_error("search one")
    assert amr("search", "-", "dog", "--format=xml").is_one_error("pipe")
    rows = [{"file": str(file), "start": 1, "end": 2} for file in (dog, video)]
    mixed = "--from", write_jsonl(tmp_path / "a.jsonl", rows), "--keep", "-o", tmp_path / "a.edl"
    assert amr("cut", *mixed).is_one_error("a timeline for each")


def test_reaper_regions(amr, model, dog):
    header, row = csv.reader(io.StringIO(amr("search", dog, "dog, barking", "--format=reaper").out))
    assert header == ["#", "Name", "Start", "End", "Length"]
    assert row == ["R1", "dog, barking", "0:08.000", "0:13.000", "0:05.000"]


@pytest.fixture
def timeline(amr, ffmpeg, tmp_path, monkeypatch):
    """Makes eight seconds of video, and writes a timeline without the second from 2 to 4 s."""
    monkeypatch.chdir(tmp_path)

    def call(name, picture, *steps):
        inputs = f"-f lavfi -i color={picture}:d=8 -f lavfi -i sine=d=8"
        for number, options in enumerate(steps):
            line = f"-v error {inputs} {options} {number}.mp4"
            subprocess.check_call([ffmpeg, *line.split()])
            inputs = f"-i {number}.mp4"
        rows = [{"file": f"{len(steps) - 1}.mp4", "start": 2, "end": 4}]
        assert amr("cut", "--from", write_jsonl(tmp_path / "list", rows), "-o", name).status == 0
        return tmp_path / name

    return call


@pytest.mark.parametrize("form", ["xml", "fcpxml"])
def test_portrait_video_gets_a_portrait_sequence(timeline, form):
    path = timeline(f"a.{form}", "s=64x32", "", "-c copy -metadata:s:v rotate=90")
    size = ElementTree.parse(path).find(".//format")
    keys = "width", "height"
    assert [size.get(key) or size.findtext(f".//{key}") for key in keys] == ["32", "64"]


def test_what_premiere_needs(timeline):
    path = timeline("a.xml", "s=720x576:r=12.5", "-vf setsar=64/45 -preset ultrafast -ac 2")
    sequence = ElementTree.parse(path).find("sequence")
    assert read(path).duration().to_seconds() == pytest.approx(6, abs=0.05)
    shape = sequence.find("media/video/format/samplecharacteristics")
    assert (shape.findtext("pixelaspectratio"), shape.findtext("anamorphic")) == ("PAL-601", "TRUE")
    keys = "premiereTrackType", "currentExplodedTrackIndex", "totalExplodedTrackCount"
    tracks = [tuple(map(track.get, keys)) for track in sequence.findall("media/audio/track")]
    assert tracks == [("Stereo", "0", "2"), ("Stereo", "1", "2")]
    assert sequence.findtext(".//pathurl").startswith("file://localhost/")
    assert path_url("file:///C:/My%20films/a.mp4") == "file://localhost/C%3a/My%20films/a.mp4"
    assert path_url("file://server/share/a.mp4") == "file://server/share/a.mp4"


def test_otio_has_every_sound_track(timeline):
    found = otio.adapters.read_from_file(str(timeline("a.otio", "s=64x32", "-map 0 -map 1 -map 1")))
    assert [len(track) for track in found.audio_tracks()] == [2, 2]


def test_two_markers_on_one_frame_are_one_for_resolve(amr, model, video):
    text = amr("search", video, "-q", "dog barking", "-q", "dog", "--format=edl").out
    assert re.findall(r"\|M:(.*) \|D", text) == ["dog barking + dog"]
