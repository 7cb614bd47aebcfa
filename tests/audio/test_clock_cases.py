"""The recorders' files and streams that `make-clock-cases` writes, with their right answers."""

import shutil
import subprocess
import sys
from datetime import datetime

import pytest
from helpers import amr_process, is_the_bark, need

pytestmark = pytest.mark.bundled_model

QUERY = "dog barking"


@pytest.fixture(scope="module")
def cases(shared, ffmpeg, tmp_path_factory):
    need(shutil.which("sox"), "sox")
    folder = tmp_path_factory.mktemp("clock-cases")
    subprocess.run([shared / "inputs" / "make-clock-cases", folder], check=True)
    return folder


def starts(outcome):
    """When each file began, going by its hit, with the file's name."""
    return {
        line["file"].rsplit("/", 1)[1]: line["time"]
        and datetime.fromtimestamp(
            (time := datetime.fromisoformat(line["time"])).timestamp() - line["start"], time.tzinfo
        ).isoformat()
        for line in outcome.lines
        if is_the_bark(line)
    }


@pytest.mark.parametrize(
    ("folder", "expected"),
    [
        ("audiomoth", ["05:30:00-05:00", "05:30:00+00:00", "05:30:00-05:00"]),
        ("zones", ["05:30:00-07:00", "05:30:00", "05:30:00+00:00", "05:30:00.250000+10:00"]),
        ("twelve-hour", ["17:30:00"] * 3),
    ],
)
def test_zones_and_afternoons(amr, model, cases, folder, expected):
    found = starts(amr("search", cases / folder, QUERY, "--all", "--clock"))
    assert [found[name] for name in sorted(found)] == [f"2024-05-01T{time}" for time in expected]


def test_ordinary_names(amr, model, cases):
    search = "search", cases / "names", QUERY, "--all", "--clock"
    outcome = amr(*search)
    found = starts(outcome)
    assert found.pop("Memo 3.m4a") is None and "--clock-format" in outcome.err
    assert found.pop("30.00.mp4") == "2024-05-01T05:30:00+00:00"
    assert list(found.values()) == ["2024-05-01T05:30:00"] * 6
    asked = starts(amr(*search, "--clock-format", "metadata"))
    assert asked["Memo 3.m4a"] == "2024-05-01T05:30:00+00:00"


@pytest.mark.parametrize(
    ("name", "offsets"),
    [("rollover", [0, 20, 40]), ("restart-mid-sample", [0, 15.6]), ("restart-new-rate", [0, 20])],
)
def test_a_stream_that_starts_again(model, cases, name, offsets):
    with (cases / "live" / f"{name}.stream").open("rb") as stream:
        lines = amr_process("listen", "-", QUERY, stdin=stream).lines
    assert len(lines) == len(offsets) and all(map(is_the_bark, lines, offsets))


def test_raw_samples_get_the_line_that_wraps_them(model, cases):
    raw = cases / "live" / "raw-s16le-16k.stream"
    with raw.open("rb") as stream:
        outcome = amr_process("listen", "-", QUERY, stdin=stream)
    assert outcome.is_one_error("ffmpeg -f s16le")
    wrap = outcome.err.split("wrap it: ")[1].split()
    with raw.open("rb") as stream, subprocess.Popen(wrap, stdin=stream, stdout=-1) as wrapped:
        assert is_the_bark(*amr_process("listen", "-", QUERY, stdin=wrapped.stdout).lines)


def test_a_stall_does_not_move_the_time(model, cases):
    stall = [sys.executable, cases / "live" / "stall.py"]
    with subprocess.Popen(stall, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as source:
        outcome = amr_process("listen", "-", QUERY, "--clock", stdin=source.stdout)
        said = datetime.fromisoformat(source.stderr.read().decode().split(" at ")[1].strip())
    late = datetime.fromisoformat(outcome.lines[0]["time"]) - said.astimezone()
    assert abs(late.total_seconds()) < 2 and "stalled" in outcome.err and "resumed" in outcome.err


def test_a_bout_across_two_segments_is_one_moment(amr, model, cases):
    (row,) = amr("search", cases / "segments", QUERY, "--count-by", "hour").lines
    assert (row["moments"], row["recorded"]) == (1, 20)
    assert row["seconds"] == pytest.approx(5, abs=0.5)


def test_a_card_and_its_backup_count_once(amr, model, cases, tmp_path):
    amr("index", cases / "copies", "--out", tmp_path / "index")
    (row,) = amr("search", "--index", tmp_path / "index", QUERY, "--count-by", "hour").lines
    assert (row["moments"], row["recorded"]) == (1, 20)
