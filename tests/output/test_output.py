"""Each output is read back by someone else's reader."""

import csv
import gc
import html
import io
import json
import shutil
import subprocess
import unicodedata
from functools import partial
from itertools import combinations
from pathlib import Path

import av
import crowsetta
import numpy as np
import pytest
import soundfile
import webvtt
from helpers import RATE, amr_process, command, noise, write_wav
from rich.console import Console

from amr_cli import AmrError, Moment
from amr_cli.datasets.label_files import read_label_folder
from amr_cli.output.clips import write_clips
from amr_cli.output.formats import render
from amr_cli.output.page import audible_mp3, write_page
from amr_cli.output.plot import write_plot
from amr_cli.output.table import show
from amr_cli.search.results import Results, SearchedFile, one_line
from amr_cli.support.timeline import Timeline

NASTY = '=1+1 "q" \t\n<script>alert(1)</script> [red] --> ../../x $\\frac{ \x1b[2J {\\an8} &lt;'
NASTY_NAME = NASTY.replace("/", "_") + ".wav"
SPANS = [(12.4, 15.0), (1.2, 3.6)]


def results_for(paths, query, naming=lambda path: path.name):
    results = Results([query])
    for path in paths:
        name = naming(path)
        results.files[name] = SearchedFile(name, path, Timeline(5, 20.5))
        results.curves[name, query] = np.linspace(0, 1, 100)
        for start, end in SPANS:
            rank = len(results.moments) + 1
            results.moments.append(Moment(name, query, rank, start, end, 0.5, 0.9))
    return results


@pytest.fixture
def nasty(tmp_path):
    return results_for([write_wav(tmp_path / NASTY_NAME, noise(20.5))], NASTY)


def saved(results, form, path):
    path.write_text(render(results, form))
    return path


def test_jsonl_and_csv(nasty):
    assert [Moment(**json.loads(x)) for x in render(nasty, "jsonl").splitlines()] == nasty.moments
    row = next(csv.DictReader(io.StringIO(render(nasty, "csv"))))
    assert (row["query"], row["file"], row["start"]) == (f"'{NASTY}", f"'{NASTY_NAME}", "12.4")


def test_audacity(nasty, tmp_path):
    labels = crowsetta.formats.seq.AudSeq.from_file(saved(nasty, "audacity", tmp_path / "a.txt"))
    assert list(zip(labels.start_times, labels.end_times, strict=True)) == sorted(SPANS)
    assert list(labels.labels) == [one_line(NASTY)] * 2


def test_raven(nasty, tmp_path):
    boxes = crowsetta.formats.bbox.Raven.from_file(
        saved(nasty, "raven", tmp_path / "a.txt")
    ).to_bbox()
    assert [(box.onset, box.offset) for box in boxes] == sorted(SPANS)
    assert boxes[0].label == f"'{one_line(NASTY)}"


def test_raven_times_run_on_across_files(tmp_path):
    paths = [write_wav(tmp_path / name, noise(20.5)) for name in ("b.wav", "a.wav")]
    table = saved(results_for(paths, "dog"), "raven", tmp_path / "all.txt")
    last = list(csv.DictReader(io.StringIO(table.read_text()), delimiter="\t"))[-1]
    assert (last["Begin Path"], last["File Offset (s)"]) == (str(paths[0]), "12.4")
    assert float(last["Begin Time (s)"]) == 20.5 + 12.4
    for labels in read_label_folder(tmp_path).values():
        assert np.array([label[:2] for label in labels]) == pytest.approx(np.array(sorted(SPANS)))


@pytest.mark.parametrize(("form", "read"), [("vtt", webvtt.read), ("srt", webvtt.from_srt)])
def test_subtitles(nasty, tmp_path, form, read):
    nasty.moments.append(Moment(NASTY_NAME, NASTY, 3, 3723.4, 3725.0, 0.1, 0.5))
    cues = read(saved(nasty, form, tmp_path / f"a.{form}"))
    assert [(cue.start, cue.end) for cue in cues][::2] == [
        ("00:00:01.200", "00:00:03.600"),
        ("01:02:03.400", "01:02:05.000"),
    ]
    # Each format's own way of keeping markup from being obeyed.
    restore = html.unescape if form == "vtt" else partial(unicodedata.normalize, "NFKC")
    assert restore(cues[0].text) == one_line(NASTY)
    assert not any(markup in cues[0].raw_text for markup in ("<script", "{\\an8", "-->"))


def test_srt_has_no_entities(tmp_path):
    query = "cats & dogs <3 m away, 2 > 1"
    assert render(results_for([tmp_path / "a.wav"], query), "srt").splitlines()[2] == query


def test_table(nasty):
    title, timeline, _, first, _ = render(nasty, "table").splitlines()
    assert title == one_line(NASTY)
    assert timeline.startswith("0:00 ·") and timeline.endswith("█ 0:20")
    assert first.split() == ["0:12.4", "0:15.0", "2.6", "s", "90%"]


@pytest.fixture
def two_sites(tmp_path):
    names = "north/may/a.wav", "south/may/a.wav", "south/may/b.wav", "south/may/b.aif"
    return results_for([write_wav(tmp_path / "all" / n, noise(20.5)) for n in names], "dog", str)


def test_a_raven_table_of_namesakes_trains_after_a_move(two_sites, tmp_path):
    two_sites.moments.pop(0)
    saved(two_sites, "raven", tmp_path / "all" / "north" / "may" / "hits.selections.txt")
    moved = (tmp_path / "all").rename(tmp_path / "moved")
    counts = {p.relative_to(moved).as_posix(): len(v) for p, v in read_label_folder(moved).items()}
    assert (counts["north/may/a.wav"], counts["south/may/a.wav"]) == (1, 2)


def test_clips_and_timelines_tell_namesakes_apart(two_sites, tmp_path):
    write_clips(two_sites, tmp_path / "clips", pad=0, overwrite=False)
    sources = {path.name.split("_")[2] for path in (tmp_path / "clips").iterdir()}
    assert sources == {"north-may-a", "south-may-a", "b-wav", "b-aif"}
    timelines = render(two_sites, "table").splitlines()[1:5]
    names = [line.split()[-1] for line in timelines]
    assert names == ["north/may/a.wav", "south/may/a.wav", "b.wav", "b.aif"]


@pytest.mark.parametrize("by_sound", [False, True])
def test_the_table_at_40_columns(two_sites, by_sound):
    first = two_sites.moments[0]
    two_sites.moments[0] = Moment(first.file, "dog", 1, 37_230.4, 37_235.0, 0.5, 0.9)
    two_sites.files[first.file] = SearchedFile(first.file, Path(first.file), Timeline(5, 40_000))
    text = io.StringIO()
    show(two_sites, Console(file=text, width=40), by_sound)
    rows = [line.split() for line in text.getvalue().splitlines()]
    assert "…" not in text.getvalue()
    if by_sound:
        assert ["0:07", "90%"] in [row[-2:] for row in rows]
    else:
        assert rows[2][0] == "0:00" and rows[2][-1] == "11:06:40"
        assert rows[rows.index(["10:20:30.4", "10:20:35.0", "90%"]) - 1] == ["north/may/a.wav"]


def test_clips_keep_rate_and_channels_and_stay_in_their_folder(tmp_path):
    samples = np.random.default_rng(0).uniform(-2, 2, (20 * 44_100, 2)).astype("f4")
    results = results_for([write_wav(tmp_path / NASTY_NAME, samples, 44_100)], NASTY)
    write_clips(results, tmp_path / "clips", pad=2, overwrite=False)
    assert len(list(tmp_path.rglob("*.wav"))) == 3
    clip, rate = soundfile.read(max((tmp_path / "clips").iterdir()), dtype="float32")
    assert rate == 44_100 and np.array_equal(clip, samples[: round(5.6 * rate)])


def test_plot(nasty, tmp_path):
    write_plot(nasty, tmp_path / "a.png")
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_the_page_plays_its_hits(browser, nasty, tmp_path):
    from selenium.webdriver.support.wait import WebDriverWait

    write_page(nasty, tmp_path / "a.html", pad=0)
    assert (tmp_path / "a.html").stat().st_size < 80_000
    browser.get((tmp_path / "a.html").as_uri())
    assert browser.find_element("tag name", "h2").get_property("textContent") == one_line(NASTY)
    assert len(browser.find_elements("tag name", "script")) == 1
    player = browser.find_element("tag name", "audio")
    browser.find_element("tag name", "button").click()
    WebDriverWait(browser, 20).until(lambda _: player.get_property("currentTime") > 0)
    assert player.get_property("duration") == pytest.approx(2.6, abs=0.15)

    phone = {"width": 400, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 400
    name = browser.find_element("css selector", "td:last-child")
    assert name.size["width"] > 300 and name.size["height"] < 100


def test_a_pages_sounds_do_not_pile_up_in_memory():
    gc.collect()
    gc.disable()  # The command line collects rarely.
    try:
        for _ in range(20):
            audible_mp3(np.ones((4410, 2), "f4"), 44_100, None)
        assert sum(type(thing) is av.filter.Graph for thing in gc.get_objects()) < 5
    finally:
        gc.enable()


def test_nothing_is_overwritten_unasked(amr, model, dog, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    search = "search", shutil.copy(dog, "dog.wav"), "dog barking"
    for option, name in {
        "-o": "a.srt",
        "--plot": "a.png",
        "--html": "a.html",
        "--clips": "c",
    }.items():
        assert amr(*search, option, name).status == 0
        again = amr(*search, option, name)
        assert again.status == 2 and "--overwrite" in again.err
        assert amr(*search, option, name, "--overwrite").status == 0
    assert Path("a.srt").read_text().startswith("1\n00:00:0")
    assert amr(*search, "-o", "dog.wav", "--overwrite").is_one_error("same name")
    assert soundfile.info("dog.wav").frames == 20 * RATE
    assert amr("search", ".", "dog", "--format", "srt").is_one_error("cannot name files")


def test_a_recording_is_never_replaced_by_text(model, dog, tmp_path):
    named, unnamed = (Path(shutil.copy(dog, tmp_path / name)) for name in ("e.wav", "take"))
    with unnamed.open("rb") as redirected:
        outcome = amr_process("search", "-", "dog", "-o", unnamed, "--overwrite", stdin=redirected)
    assert outcome.is_one_error("same file")
    with subprocess.Popen(["cat", named], stdout=subprocess.PIPE) as cat:
        outcome = amr_process("describe", "-", "-o", named, "--overwrite", stdin=cat.stdout)
    assert outcome.is_one_error("is a recording")
    assert named.read_bytes() == unnamed.read_bytes() == dog.read_bytes()


def test_a_clip_never_replaces_a_searched_recording(tmp_path):
    paths = [write_wav(tmp_path / n, noise(20.5)) for n in ("a.wav", "001_dog_a_12.4-15.0.wav")]
    with pytest.raises(AmrError, match="one of the searched recordings"):
        write_clips(results_for(paths, "dog", str), tmp_path, pad=0, overwrite=True)
    assert soundfile.info(paths[1]).duration == 20.5


def test_an_unknown_extension_needs_a_format(amr, model, dog, tmp_path):
    search = "search", dog, "dog barking", "-o"
    assert amr(*search, tmp_path / "cuts.aaf").is_one_error("--format")
    assert not (tmp_path / "cuts.aaf").exists()
    assert amr(*search, tmp_path / "a.aaf", "--json").err == ""
    assert amr(*search, tmp_path / "a.jsonl").err == ""


def test_moments_past_top_k_are_counted(amr, model, dog, tmp_path):
    write_wav(tmp_path / "a.wav", np.tile(soundfile.read(dog)[0][5 * RATE : 15 * RATE], 12))
    shutil.copy(dog, tmp_path)
    search = "search", tmp_path, "dog barking"
    every = amr(*search, "--all")
    assert len(every.lines) > 10 and every.err == ""
    for count in (1, 10):
        (line,) = amr(*search, "-k", count).err.splitlines()
        assert f" {len(every.lines) - count} more confident" in line and "--all" in line
    assert amr(*search, "-k", 20).err == ""


def test_a_csv_file_has_a_byte_order_mark_and_a_pipe_has_none(amr, model, dog, tmp_path):
    search = "search", dog, "dog barking", "--format=csv"
    amr(*search, "-o", tmp_path / "named.csv")
    with (tmp_path / "redirected.csv").open("w") as file:
        subprocess.check_call(command(*search), stdout=file)
    piped = amr_process(*search).out
    assert piped.startswith("file,query,")
    assert {path.read_text() for path in tmp_path.iterdir()} == {f"\ufeff{piped}"}


def test_the_numbers_on_an_hours_timeline_do_not_overprint(browser, tmp_path):
    timeline = Timeline(5, 3600)
    file = SearchedFile("a", write_wav(tmp_path / "a.wav", noise(1)), timeline)
    moments = [Moment("a", "q", n + 1, 900 + 20 * n, 903 + 20 * n, 1, 1) for n in range(30)]
    write_page(
        Results(["q"], {"a": file}, moments, {("a", "q"): np.ones(9)}), tmp_path / "p.html", 0
    )
    browser.get((tmp_path / "p.html").as_uri())
    boxes = [number.rect for number in browser.find_elements("css selector", "figure b")]
    assert len(boxes) >= 10
    for one, other in combinations(sorted(boxes, key=lambda box: box["x"]), 2):
        assert one["y"] != other["y"] or one["x"] + one["width"] <= other["x"]
