"""`--clock` and `--count-by`."""

import csv
import io
import shutil
import struct
from datetime import datetime
from pathlib import Path

import pytest
from helpers import noise, write_wav

from amr_cli import Moment, WallClock
from amr_cli.audio.start_time import start_time
from amr_cli.search.counts import count
from amr_cli.search.results import Results, SearchedFile
from amr_cli.support.timeline import Timeline

MAY = "2024-05-01T05:30:00"


def stated(path):
    time = start_time(Path(path))
    return time and time.isoformat()


@pytest.mark.parametrize(
    ("name", "time"),
    [
        ("20240501_053000.WAV", MAY),
        ("SITE_20240501_053000.wav", MAY),
        ("S4A01234_0+1_20240501$053000.wav", MAY),
        ("24E144085F256D2A_20240501_053000_000.flac", MAY),
        ("2024-05-01 05.30.00.m4a", MAY),
        ("20240501-053000-0100.wav", MAY),
        ("20240501T053000Z.wav", f"{MAY}+00:00"),
        ("20240501T053000-0330_site.wav", f"{MAY}-03:30"),
        ("S20240501T053000+1000_E20240501T063000+1000.wav", f"{MAY}+10:00"),
        ("copied 20240601_120000 from 20240501_053000.wav", MAY),
        ("20240501_053000T.WAV", None),
        ("2024-05-01 05.30.00 PM.m4a", "2024-05-01T17:30:00"),
        ("Screen Recording 2024-05-01 at 5.30.00\u202fAM.mov", MAY),
        ("2024-05-01 at 5.30 am.m4a", MAY),
        ("2024-05-01_12-30-00_a.m..wav", "2024-05-01T00:30:00"),
        ("20240501_123000pm.wav", "2024-05-01T12:30:00"),
        ("20240501_053000_PM2.wav", MAY),
        ("20240501_053000_pmarsh.wav", MAY),
        ("20240501_053000_Zone3.wav", MAY),
        ("20240501_053000_Z1.wav", MAY),
        ("20240501_053000 UTC.wav", f"{MAY}+00:00"),
        ("20240501_053000 (GMT-5).wav", f"{MAY}-05:00"),
        ("20240501_053000_+0530.wav", f"{MAY}+05:30"),
        ("2024-05-01T05-30-00-07-00.wav", f"{MAY}-07:00"),
        ("20240501_053000-1.wav", MAY),
        ("20240501_053000_0+1.wav", MAY),
        ("2024-05-01-birdnet-05:30:00.wav", MAY),
        ("2024-05-01_05h30m00s.wav", MAY),
        ("2024.05.01 05.30.00.wav", MAY),
        ("Voice 001_230817_221500.m4a", "2023-08-17T22:15:00"),
        ("25-05-2024 05.30.00.wav", "2024-05-25T05:30:00"),
        ("01-05-2024 05.30.00.wav", None),
        ("01052024_053000.wav", None),
        ("010524_053000.wav", None),
        ("150524_053000.wav", None),
        ("240501053000.wav", None),
        ("20240501_0001.wav", None),
        ("20241301_053000.wav", None),
        ("120240501_053000.wav", None),
        ("20240501.wav", None),
        ("20240501_053000/a.wav", None),
    ],
)
def test_a_time_in_a_name(name, time):
    assert stated(name) == time


@pytest.mark.parametrize(
    ("name", "pattern", "time"),
    [
        ("pond 01-05-2024 05.30.00 (2).wav", "%d-%m-%Y %H.%M.%S", MAY),
        ("cam_050124_0530.wav", "%m%d%y_%H%M", MAY),
        ("May 1, 2024 5.30\u202fAM.m4a", "%b %d, %Y %I.%M %p", MAY),
        ("2024/05/01/0530.wav", "%Y/%m/%d/%H%M.wav", MAY),
        ("rec-1714541400.wav", "%s", f"{MAY}+00:00"),
        ("take 7.wav", "%d-%m-%Y %H.%M.%S", None),
    ],
)
def test_a_pattern_reads_any_name(name, pattern, time):
    found = start_time(Path(name), WallClock(pattern).format)
    assert (found and found.isoformat()) == time


def with_chunks(path, **chunks):
    data = write_wav(path, noise(0.1)).read_bytes()
    for name, body in chunks.items():
        data += struct.pack("<4sI", name.encode(), len(body)) + body + b"\0" * (len(body) % 2)
    path.write_bytes(data[:4] + struct.pack("<I", len(data) - 8) + data[8:])
    return path


def bext(text):
    return bytes(320) + text + bytes(264)


@pytest.mark.parametrize(
    ("chunks", "time"),
    [
        ({}, None),
        ({"bext": bext(b"2024-05-0105:30:00")}, MAY),
        ({"bext": bext(b"2024:05:0105-30-00")}, MAY),
        ({"bext": bext(b"0000-00-0000:00:00")}, None),
        ({"guan": b"GUANO|Version: 1.0\nTimestamp: 2024-05-01T05:30:00\n"}, MAY),
        ({"odd ": b"x", "guan": b"Timestamp:2024-05-01 05:30:00-04:00\r\n"}, f"{MAY}-04:00"),
        ({"guan": b"GUANO|Version: 1.0\nWA|Timestamp: 2024-05-01T05:30:00\n"}, None),
    ],
)
def test_a_time_in_metadata(tmp_path, chunks, time):
    assert stated(with_chunks(tmp_path / "a.wav", **chunks)) == time
    assert stated(with_chunks(tmp_path / "20200101_000000.wav", **chunks)) == "2020-01-01T00:00:00"


def test_totals_by_hand():
    files = [
        SearchedFile("a", Path("a"), Timeline(5, 5400), datetime(2024, 5, 1, 23, 30)),
        SearchedFile("b", Path("b"), Timeline(5, 60), datetime(2024, 5, 2, 0, 10)),
        SearchedFile("c", Path("c"), Timeline(5, 30), datetime(2024, 5, 4, 6)),
        SearchedFile("d", Path("d"), Timeline(5, 10)),
    ]
    spans = ("a", 1790, 1820), ("b", 0, 5), ("d", 1, 3)
    moments = [Moment(file, "owl", 1, start, end, 1, 1) for file, start, end in spans]
    results = Results(["owl"], {file.name: file for file in files}, moments)

    def rows(by):
        return [(row.period, row.moments, row.seconds, row.recorded) for row in count(results, by)]

    assert rows("hour") == [
        ("2024-05-01T23:00:00", 1, 10, 1800),
        ("2024-05-02T00:00:00", 1, 25, 3660),
        ("2024-05-04T06:00:00", 0, 0, 30),
        (None, 1, 2, 10),
    ]
    assert [row[:3] for row in rows("day")][:2] == [("2024-05-01", 1, 10), ("2024-05-02", 1, 25)]
    assert rows("file") == [("a", 1, 30, 5400), ("b", 1, 5, 60), ("c", 0, 0, 30), ("d", 1, 2, 10)]


@pytest.fixture
def season(dog, tmp_path):
    write_wav(tmp_path / "season" / "20240503_120000.wav", noise(6, level=0))
    for name in ("20240501_055955.WAV", "unnamed.wav"):
        shutil.copy(dog, tmp_path / "season" / name)
    return tmp_path / "season"


def test_each_moment_gets_its_time(amr, model, season):
    outcome = amr("search", season, "dog barking", "--clock")
    timed, timeless = outcome.lines
    assert timed["time"] == f"2024-05-01T06:00:{timed['start'] - 5:06.3f}"
    assert timeless["time"] is None and "unnamed.wav: has no time" in outcome.err
    assert "time" not in amr("search", season, "dog barking").lines[0]
    for form in ("table", "csv", "raven"):
        assert "06:00:0" in amr("search", season, "dog barking", "--clock", "--format", form).out


def test_totals_have_zero_rows_and_a_plot(amr, model, season, tmp_path):
    plot = tmp_path / "days.png"
    asked = "search", season, "dog barking", "--count-by"
    rows = csv.DictReader(io.StringIO(amr(*asked, "hour", "--format=csv", "--plot", plot).out))
    assert [(row["hour"][:13], row["moments"], row["recorded"]) for row in rows] == [
        ("2024-05-01T05", "0", "5.0"),
        ("2024-05-01T06", "1", "15.0"),
        ("2024-05-03T12", "0", "6.0"),
        ("", "1", "20.0"),
    ]
    assert plot.read_bytes().startswith(b"\x89PNG")
    assert "2024-05-03 12:00 " in amr(*asked, "hour", "--format=table").out
    assert [line["moments"] for line in amr(*asked, "file").lines] == [1, 0, 1]
    assert amr(*asked, "day", "--format=raven").is_one_error("totals")
