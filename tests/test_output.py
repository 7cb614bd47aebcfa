"""Each output is read back by someone else's reader."""

import csv
import html
import io
import json
import os
import shutil
from pathlib import Path

import crowsetta
import numpy as np
import pytest
import soundfile
import webvtt
from conftest import RATE, need, noise, write_wav

from amr_cli import Moment
from amr_cli.datasets.label_files import read_label_folder
from amr_cli.output.clips import write_clips
from amr_cli.output.formats import render
from amr_cli.output.page import write_page
from amr_cli.output.plot import write_plot
from amr_cli.search.results import Results, SearchedFile, one_line
from amr_cli.support.timeline import Timeline

NASTY = '=1+1 "q" \t\n<script>alert(1)</script> [red] --> ../../x $\\frac{ \x1b[2J {\\an8} &lt;'
NASTY_NAME = NASTY.replace("/", "_") + ".wav"
SPANS = [(12.4, 15.0), (1.2, 3.6)]


def results_for(paths, query):
    results = Results([query])
    for path in paths:
        results.files[path.name] = SearchedFile(path.name, path, Timeline(5, 20.5))
        results.curves[path.name, query] = np.linspace(0, 1, 100)
        for start, end in SPANS:
            rank = len(results.moments) + 1
            results.moments.append(Moment(path.name, query, rank, start, end, 0.5, 0.9))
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
    assert html.unescape(cues[0].text) == one_line(NASTY)


def test_table(nasty):
    title, timeline, _, first, _ = render(nasty, "table").splitlines()
    assert title == one_line(NASTY)
    assert timeline.startswith("0:00 ·") and timeline.endswith("█ 0:20")
    assert first.split() == ["1", "0:12.4", "0:15.0", "2.6", "s", "90%"]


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


def test_the_page_plays_its_hits(nasty, tmp_path):
    from selenium import webdriver
    from selenium.webdriver.support.wait import WebDriverWait

    write_page(nasty, tmp_path / "a.html", pad=0)
    assert (tmp_path / "a.html").stat().st_size < 80_000
    options = webdriver.ChromeOptions()
    options.binary_location = need(shutil.which("chromium"), "chromium")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync mute-audio" + " no-sandbox" * (
        os.geteuid() == 0
    )
    for flag in flags.split():
        options.add_argument(f"--{flag}")
    service = webdriver.ChromeService(need(shutil.which("chromedriver"), "chromedriver"))
    with webdriver.Chrome(options, service) as browser:
        browser.get((tmp_path / "a.html").as_uri())
        assert browser.find_element("tag name", "h2").get_property("textContent") == one_line(NASTY)
        assert len(browser.find_elements("tag name", "script")) == 1
        player = browser.find_element("tag name", "audio")
        browser.find_element("tag name", "button").click()
        WebDriverWait(browser, 20).until(lambda _: player.get_property("currentTime") > 0)
        assert player.get_property("duration") == pytest.approx(2.6, abs=0.15)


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
