"""Zones, filters and totals by the wall clock, levels, and the report."""

import json
import shutil
import subprocess
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pytest
import soundfile
from helpers import RATE, is_the_bark, stored, write_wav
from hypothesis import given
from hypothesis import strategies as st

from amr_cli import Index, Moment, WallClock
from amr_cli.search.counts import count
from amr_cli.search.results import Results, SearchedFile
from amr_cli.support.timeline import Breaks, Timeline

QUERY = "dog barking"
CHANGES = [
    ("Europe/London", datetime(2024, 3, 31, 1, tzinfo=UTC)),
    ("America/New_York", datetime(2024, 11, 3, 6, tzinfo=UTC)),
    ("America/Sao_Paulo", datetime(2017, 10, 15, 3, tzinfo=UTC)),  # At midnight.
    ("Asia/Kolkata", datetime(2024, 5, 1, 18, 30, tzinfo=UTC)),
]


@given(
    st.sampled_from(CHANGES),
    st.lists(
        st.tuples(st.integers(-1800, 600), st.integers(6, 1500), st.integers(-11, 11)),
        min_size=1,
        max_size=3,
    ),
    st.sampled_from(["hour", "day"]),
    st.sampled_from([None, "22:00-07:00", "09:15-17:45"]),
)
def test_totals_match_a_count_minute_by_minute(change, recordings, by, between):
    name, when = change
    clock, zone = WallClock(timezone=name, between=between), ZoneInfo(name)
    results, expected = (
        Results(["owl"]),
        {key: Counter() for key in ("moments", "seconds", "recorded")},
    )
    for number, (offset, minutes, hours) in enumerate(recordings):
        began, file = when + timedelta(minutes=offset), "abc"[number]
        own_zone = began.astimezone(timezone(timedelta(hours=hours)))
        breaks = Breaks(dropouts=((60, 120),), jumps=((240, 7200),))
        whole = SearchedFile(file, Path(file), Timeline(5, 60 * minutes), own_zone, None, breaks)
        results.files[file] = clock.applied(whole)
        for minute in range(minutes):
            local = (began + timedelta(minutes=minute + 120 * (minute >= 4))).astimezone(zone)
            opens, closes = (between or "00:00-24:00").split("-")
            after, before = f"{local:%H:%M}" >= opens, f"{local:%H:%M}" < closes
            if minute == 1 or not (after and before if opens < closes else after or before):
                continue
            evening = local.date() - timedelta(days=closes < opens and before)
            period = local.replace(minute=0).isoformat() if by == "hour" else str(evening)
            expected["recorded"][period] += 60
            if minute % 7 == 3:
                results.moments.append(Moment(file, "owl", 1, 60 * minute, 60 * minute + 60, 1, 1))
                expected["moments"][period] += 1
                expected["seconds"][period] += 60
    rows = count(results, by)
    for key, totals in expected.items():
        assert {row.period: getattr(row, key) for row in rows if getattr(row, key)} == totals


def test_one_instant_in_two_zones_has_one_period():
    began = datetime.fromisoformat("2024-05-01T23:30:00+00:00")
    first = SearchedFile("a", Path("a"), Timeline(5, 60), began)
    second = replace(first, name="b", began=began.astimezone(timezone(timedelta(hours=10))))
    for by in ("hour", "day"):
        assert [row.recorded for row in count(Results(["x"], {"a": first, "b": second}), by)] == [
            120
        ]


@pytest.fixture
def nights(dog, tmp_path):
    (folder := tmp_path / "nights").mkdir()
    samples = soundfile.read(dog)[0]
    for number, name in enumerate(("20240501_120000", "20240501_230000", "20240502_065950")):
        write_wav(folder / f"{name}.wav", np.append(samples, np.zeros(number * RATE)))
    return folder


@pytest.mark.parametrize("indexed", [False, True])
def test_filters(amr, model, nights, tmp_path, indexed):
    source = [nights]
    if indexed:
        source = "--index", Index.build(tmp_path / "index", nights, model=model.folder).folder.path

    def times(*options):
        return sorted(
            line["time"][5:16] for line in amr("search", *source, QUERY, "--clock", *options).lines
        )

    assert times("--between", "22:00-07:00") == ["05-01T23:00", "05-02T06:59"]
    assert times("--since", "2024-05-01T22:00", "--until", "2024-05-01") == ["05-01T23:00"]
    assert times("--since", "2024-05-02") == ["05-02T06:59"]
    rows = amr("search", *source, QUERY, "--between", "22:00-07:00", "--count-by", "day").lines
    assert [(row["moments"], row["recorded"]) for row in rows] == [(2, 31)]
    assert rows[0]["seconds"] == pytest.approx(7, abs=0.3)
    outcome = amr("search", *source, QUERY, "--since", "2025-01-01")
    assert (outcome.status, outcome.out) == (1, "") and "nothing was recorded since" in outcome.err


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--between", "night"), "22:00-07:00"),
        (("--since", "01/05/2024"), "2024-05-01"),
        (("--since", "2024-05-02", "--until", "2024-05-01"), "must come after"),
        (("--since", "2024-05-01T00:00Z"), "--timezone"),
        (("--timezone", "../etc/passwd"), "no such zone"),
        (("--clock-format", "%H%M"), "the year"),
        (("--clock-format", "%Y%m%d_%I%M"), "the hour"),
        (("--clock-format", "%Y%m%d%H%H"), "strptime"),
    ],
)
def test_bad_clock_options(amr, model, nights, options, words):
    assert amr("search", nights, QUERY, *options).is_one_error(words)


def test_a_zone_converts_or_names(model, dog, tmp_path):
    def time(name):
        path = shutil.copy(dog, tmp_path / name)
        (moment,) = model.search(path, QUERY, clock=WallClock(timezone="Europe/Paris"))
        return f"{moment.time:%H:%M%z}"

    assert (time("20240501_053000Z.wav"), time("20240101_053000.wav")) == (
        "07:30+0200",
        "05:30+0100",
    )


def test_an_index_takes_corrected_times_without_encoding(amr, model, dog, tmp_path):
    path = Path(shutil.copy(dog, tmp_path / "01-05-2024 05.30.00.wav"))
    index = Index.build(tmp_path / "index", path, model=model.folder)
    search, before = (
        ("search", "--index", index.folder.path, QUERY, "--clock"),
        stored(index.folder.path),
    )
    outcome = amr(*search)
    assert (
        outcome.lines[0]["time"] is None and "ambiguous; give it with --clock-format" in outcome.err
    )
    assert (
        amr(*search, "--clock-format=%m-%d-%Y %H.%M.%S").lines[0]["time"].startswith("2024-01-05")
    )
    amr("index", path, "--out", index.folder.path, "--clock-format=%d-%m-%Y %H.%M.%S")
    path.unlink()
    assert f"{index.search(QUERY)[0].time:%F %R}" == "2024-05-01 05:30"
    assert stored(index.folder.path) == before


@pytest.mark.parametrize(("skip", "recorded", "hour"), [(7200, 20, "07"), (40, 20, "05")])
def test_a_jump_or_dropout_in_a_files_clock(
    amr, model, dog, ffmpeg, tmp_path, skip, recorded, hour
):
    path = tmp_path / "20240501_053000.mkv"
    shift = f"asetpts='PTS+gte(T,4)*{skip}/TB'"
    subprocess.run(
        [ffmpeg, "-v", "error", "-i", dog, "-af", shift, "-c:a", "pcm_s16le", path], check=True
    )
    amr("index", path, "--out", tmp_path / "index")
    for source in ([path], [path], ["--index", tmp_path / "index"]):
        (line,) = amr("search", *source, QUERY, "--clock").lines
        late = datetime.fromisoformat(line["time"]) - datetime(2024, 5, 1, 5, 30, 8)
        assert late.total_seconds() == pytest.approx(skip, abs=0.5)
        rows = amr("search", *source, QUERY, "--count-by", "hour").lines
        assert sum(row["recorded"] for row in rows) == pytest.approx(recorded, abs=0.1)
        assert [row["hour"][11:13] for row in rows if row["moments"]] == [hour]


def test_levels_follow_the_recordings_gain(amr, model, dog, tmp_path):
    samples = soundfile.read(dog)[0]
    (line,) = amr("search", write_wav(tmp_path / "a.wav", samples / 10), QUERY, "--level").lines
    heard = samples[round(line["start"] * RATE) : round(line["end"] * RATE)] / 10
    expected = 20 * np.log10([np.sqrt(np.mean(heard**2)), np.abs(heard).max()])
    assert [line["rms_dbfs"], line["peak_dbfs"]] == pytest.approx(expected, abs=0.06)
    for form in ("table", "csv", "raven"):
        assert (
            str(line["peak_dbfs"])
            in amr("search", tmp_path / "a.wav", QUERY, "--level", "--format", form).out
        )


def test_the_report_lists_hits_under_their_days(amr, model, nights, browser, tmp_path):
    (nights / "20240501_120000.wav").rename(nights / "<b>20240501_120000.wav")
    amr("search", nights, QUERY, "--clock", "--html", tmp_path / "log.html")
    browser.get((tmp_path / "log.html").as_uri())
    days = [day.text for day in browser.find_elements("css selector", "h3")]
    assert [day.split(",")[0] for day in days] == [
        "Wednesday 2024-05-01 2 moments",
        "Thursday 2024-05-02 1 moment",
    ]
    rows = [row.text for row in browser.find_elements("css selector", "tbody tr")]
    assert [row[:5] for row in rows] == ["12:00", "23:00", "06:59"] and "<b>2024" in rows[0]
    calendar = browser.find_element("css selector", "svg[role=img]")
    assert calendar.size["width"] > 500 and calendar.find_elements("css selector", "rect")


def test_a_file_of_labels_holds_every_moment(amr, model, dog, tmp_path):
    path = write_wav(tmp_path / "long.wav", np.tile(soundfile.read(dog)[0], 12))

    def rows(name, *options):
        assert amr("search", path, QUERY, "-o", tmp_path / name, *options).status == 0
        return (tmp_path / name).read_text().splitlines()

    assert [len(rows("a.txt")), len(rows("b.txt", "-k", 3)), len(rows("c.csv"))] == [12, 3, 13]
    assert len(list(map(json.loads, rows("d.jsonl")))) == 12


def test_slips_on_the_command_line(amr, model, dog, tmp_path):
    assert amr("search", dog, "a", "dog", "barking").is_one_error('quotes: "a dog barking"')
    assert amr("search", dog, QUERY, "-o", tmp_path / "a.xlsx").is_one_error("writes no .xlsx")
    assert amr("search", dog, QUERY, "-o", tmp_path / "a.wav", "--json").is_one_error("recording")
    assert amr("search", dog, QUERY, "-o", tmp_path / "a.wav").is_one_error("recording")
    assert not list(tmp_path.iterdir())
    assert is_the_bark(*amr("search", dog, QUERY, "--end", "9" * 400).lines)


def test_a_night_is_counted_and_listed_under_its_evening(amr, model, dog, tmp_path):
    samples = soundfile.read(dog)[0]
    write_wav(tmp_path / "a" / "20240501_235950.wav", samples[: 10 * 16_000])
    write_wav(tmp_path / "a" / "20240502_000000.wav", samples[10 * 16_000 :])
    write_wav(tmp_path / "a" / "20240502_050000.wav", samples)
    asked = "search", tmp_path / "a", "dog barking"
    (night,) = amr(*asked, "--between=22:00-07:00", "--count-by=day").lines
    assert (night["day"], night["moments"]) == ("2024-05-01", 2)
    amr(*asked, "--until=2024-05-02T01:00", "--clock", "--html", tmp_path / "log.html")
    _, first, second = (tmp_path / "log.html").read_text().split("<h3>")
    assert "1 moment" in first and "(continued)" in first
    assert "0 moments" not in second and "<table>" not in second


def test_clocks_that_need_a_word(amr, model, dog, ffmpeg, tmp_path):
    comment = "comment=Recorded at 05:30:00 01/05/2024 (UTC) by AudioMoth"
    flac = tmp_path / "20240501_053000.flac"
    subprocess.check_call([ffmpeg, "-v", "error", "-i", dog, "-metadata", comment, flac])
    (line,) = amr("search", flac, "dog barking", "--clock", "--timezone=Australia/Sydney").lines
    assert line["time"].startswith("2024-05-01T15:30:08")
    for name, is_repeated in (("20241027_023000", True), ("20240331_023000", False)):
        path = write_wav(tmp_path / f"{name}.wav", soundfile.read(dog)[0])
        outcome = amr("search", path, "dog barking", "--clock", "--timezone=Europe/Paris")
        assert outcome.err.count("hour that repeats") == is_repeated
    assert "`metadata`" not in amr("search", dog, "dog", "--clock", "--clock-format=metadata").err
