"""`amr review`: its page in Chromium, and what its server refuses."""

import csv
import io
import json
import os
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlencode, urlsplit
from urllib.request import ProxyHandler, Request, build_opener
from zipfile import ZipFile

import numpy as np
import pytest
import soundfile
from helpers import KIDS, RATE, command, warble, write_wav
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait
from stand_in import tone

from amr_cli.audio.reading import read_mono
from amr_cli.search.marks import read_sheet

BARK = "dog barking"
NAME = "<img src=x onerror=alert(1)>.wav"


@pytest.fixture
def barks(dog, tmp_path):
    return write_wav(tmp_path / NAME, np.tile(read_mono(dog, RATE), 4))


def read_marks(path):
    return read_sheet(path).marks


@contextmanager
def server(*arguments, flags=("--no-browser",), **environment):
    line, env = command("review", *arguments, *flags), os.environ | environment
    # As from a terminal, even if the tests run under nohup.
    hang_up = partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)
    with subprocess.Popen(
        line, stdout=subprocess.PIPE, text=True, env=env, preexec_fn=hang_up
    ) as process:
        try:
            process.address = process.stdout.readline().strip()
            yield process
        finally:
            process.kill()


@contextmanager
def reviewing(*arguments):
    with server(*arguments) as process:
        yield process.address


def ask(address, method="GET", **headers):
    try:
        request = Request(address, None, headers, method=method)
        with build_opener(ProxyHandler({})).open(request) as reply:
            return reply.status, reply.read()
    except HTTPError as error:
        return error.code, error.read()


def api(address, name, **fields):
    method = "POST" if name in ("mark", "undo") else "GET"
    status, body = ask(f"{address}{name}?{urlencode(fields)}", method)
    assert status == 200, body
    return body if name == "export" else json.loads(body)


def judge(address, hit, right, query=BARK, **edges):
    place = {name: hit[name] for name in ("id", "file", "start", "end")} | edges
    api(address, "mark", query=query, right=right, **place)


class Page:
    def __init__(self, browser):
        self.browser = browser

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def until(self, condition):
        WebDriverWait(self.browser, 60, 0.05).until(lambda _: condition())

    def shows(self, selector, text):
        self.until(lambda: text in self.find(selector).text)

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def listed(self):
        script = "return [...document.querySelectorAll('.times')].map(t => t.textContent)"
        return self.browser.execute_script(script)

    def open(self, address):
        self.browser.get(address)
        self.until(self.listed)


@pytest.fixture
def page(model, browser):
    return Page(browser)


def test_search_play_mark_restart_and_export(page, browser, barks, tmp_path):
    marks = tmp_path / "marks.csv"
    find, until, press, listed = page.find, page.until, page.press, page.listed

    with reviewing(barks, "--marks", marks) as address:
        browser.get(address)
        until(lambda: "Describe a sound" in find("#message").text)
        press("dog barking", Keys.ENTER)
        until(lambda: len(listed()) >= 4 and find(".current img").get_property("naturalWidth"))
        assert find(".name").text.endswith(NAME)
        press(" ")
        until(lambda: find(".playhead").is_displayed() and find(".playhead").location["x"] > 99)

        first, before = listed()[0], float(find(".current .end").get_attribute("aria-valuenow"))
        ActionChains(browser).drag_and_drop_by_offset(find(".current .end"), 40, 0).perform()
        press(Keys.ARROW_RIGHT, "y")
        until(lambda: find("#tally").text == "1 of 1 right")
        (mark,) = read_marks(marks)
        assert mark.right and mark.query == "dog barking" and before + 0.3 < mark.end < before + 1
        assert not any(times.startswith(first[:6]) for times in listed())

        second = listed()[0]
        press("n")
        until(lambda: find("#tally").text == "1 of 2 right")
        press("u")
        until(lambda: find("#tally").text == "1 of 1 right")
        assert listed()[0] == second
        press("j", "y")
        until(lambda: find("#tally").text == "2 of 2 right")

    with reviewing(barks, "--marks", marks) as address:
        browser.get(address)
        until(lambda: find("#tally").text == "2 of 2 right" and listed())
        phone = {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
        assert browser.execute_script("return document.documentElement.scrollWidth") <= 360
        saving = {"behavior": "allow", "downloadPath": str(tmp_path)}
        browser.execute_cdp_cmd("Browser.setDownloadBehavior", saving)
        find("#export button").send_keys(Keys.ENTER)
        until((tmp_path / "moments.csv").exists)
    with (tmp_path / "moments.csv").open(encoding="utf-8-sig") as file:
        ends = [float(row["end"]) for row in csv.DictReader(file)]
    assert ends == [mark.end for mark in read_marks(marks)]


def test_the_server_answers_only_its_own_page(model, barks, dog, tmp_path):
    with reviewing(barks, "--like", f"{dog}#t=8,13", "--marks", tmp_path / "m.csv") as address:
        root = urlsplit(address)
        assert root.hostname == "127.0.0.1"
        (hit, *_) = json.loads(ask(f"{address}hits")[1])["hits"]
        assert hit["start"] % 20 == pytest.approx(8, abs=1)
        mark = f"{address}mark?file={hit['file']}&start=8&end=13&right=true"
        for refused in (
            ask(f"http://{root.netloc}/"),
            ask(f"http://{root.netloc}/{'0' * 32}/hits"),
            ask(f"{address}hits", Host="example.com"),
            ask(mark, "POST", Origin="http://example.com"),
        ):
            assert refused[0] == 403
        assert ask(mark)[0] == 405 and read_marks(tmp_path / "m.csv") == []
        assert ask(f"{address}sound?file={hit['file']}&start=0&end=1")[0] == 200
        assert ask(f"{address}sound?file=99&start=0&end=1")[0] == 409
        assert ask(f"{address}sound?file={dog}&start=0&end=1")[0] == 400
        assert ask(f"{address}export?format=csv&unmarked=true")[1].count(b"\n") == 5


def test_another_file_is_never_taken_for_marks(amr, barks, tmp_path):
    (tmp_path / "a.csv").write_text("name,age\n")
    assert amr("review", barks, "--marks", tmp_path / "a.csv").is_one_error("not a file of marks")


def test_a_double_click_a_spreadsheet_and_a_stopped_server(page, barks, tmp_path):
    marks = tmp_path / "marks.csv"
    marks.write_text(older := "Site 4\nfile;start;end;verdict;query;note\nTotal;;;;;=SUM(B3:B9)\n")
    with server(barks, BARK, "--marks", marks) as process:
        page.open(process.address)
        clicks = ActionChains(page.browser, duration=0).move_to_element(page.find("article .right"))
        clicks.click().pause(0.2).click().perform()
        page.shows("#tally", "1 of 1 right")

        marks.write_text(older)
        page.shows("#message", "1 mark was restored")
        assert marks.read_text().startswith(older) and len(read_marks(marks)) == 1
        marks.write_text(marks.read_text().replace(";right;", ";wrong;"))
        page.shows("#tally", "0 of 1 right")

        process.kill()
        process.wait()
        before = page.listed()
        page.press("y")
        page.shows("#message", "not saved")
        assert page.listed() == before and len(read_marks(marks)) == 1


def test_two_tabs_moved_edges_and_a_reload(page, browser, barks, tmp_path):
    with reviewing(barks, "--marks", tmp_path / "marks.csv") as address:
        browser.get(address)
        page.shows("#message", "Describe a sound")
        page.press(BARK, Keys.ENTER)
        page.until(page.listed)
        first_tab, marked = browser.current_window_handle, page.listed()[0]
        browser.find_elements("css selector", ".end")[2].send_keys(Keys.ARROW_LEFT * 7)
        trimmed = page.listed()[2]
        page.press("k", "k")

        with_query = browser.current_url
        browser.switch_to.new_window("tab")
        page.open(with_query)
        page.press("y")
        page.shows("#tally", "1 of 1 right")
        browser.refresh()
        page.shows("#tally", "1 of 1 right")

        browser.switch_to.window(first_tab)
        page.shows("#tally", "1 of 1 right")
        assert marked not in page.listed() and trimmed in page.listed()


def test_offline_audio_is_explained(amr, page, barks, tmp_path):
    amr("index", barks, "--out", tmp_path / "index")
    barks.unlink()
    with reviewing("--index", tmp_path / "index", BARK, "--marks", tmp_path / "m.csv") as address:
        page.open(address)
        page.shows(".offline", "the audio is offline")
        assert not page.find("img").is_displayed()


def test_marks_by_example_belong_to_their_examples(model, barks, dog, tmp_path):
    marks, bark = tmp_path / "m.csv", read_mono(dog, RATE)[8 * RATE : 13 * RATE]
    example, namesake = (tmp_path / folder / "example.wav" for folder in "ab")
    with reviewing(barks, "--like", write_wav(example, bark), "--marks", marks) as address:
        judge(address, api(address, "hits")["hits"][0], True, query="")
    with reviewing(barks, "--like", write_wav(namesake, warble(1)), "--marks", marks) as address:
        assert api(address, "hits")["marked"] == 0
    with reviewing(
        barks, "--like", example.rename(tmp_path / "b.wav"), "--marks", marks
    ) as address:
        assert api(address, "hits")["marked"] == 1
    assert len(model.search(barks, like=marks)) == 4


@pytest.mark.parametrize("header", ["", "file,start,end,verdict,query,format\n"])
def test_marks_stay_with_their_recording(amr, model, barks, dog, tmp_path, header):
    """The header is of a sheet that has no column for the recording."""
    marks, card = tmp_path / "m.csv", tmp_path / "card"
    marks.write_text(header)
    card.mkdir()
    shutil.copy(dog, card / "a.wav")
    amr("index", card, "--out", tmp_path / "index")
    review = "--index", tmp_path / "index", BARK, "--marks", marks
    with reviewing(*review) as address:
        judge(address, api(address, "hits", query=BARK)["hits"][0], False)

    (card / "a.wav").rename(card / "b.wav")
    write_wav(card / "a.wav", read_mono(barks, RATE)[RATE // 2 :])
    amr("index", card, "--out", tmp_path / "index")
    with reviewing(*review) as address:
        assert api(address, "undo", query=BARK) is None
        # Under another query, since to the stand-in every bark is the one that was marked wrong.
        hits = api(address, "hits", query="a dog")["hits"]
        (hit,) = (hit for hit in hits if hit["name"].endswith("a.wav") and hit["start"] < 10)
        # The earlier mark went with the renamed file, and is not on the new one at its path.
        (earlier,) = api(address, "tally", query=BARK)["spans"]
        assert {h["file"] for h in hits if h["name"].endswith("b.wav")} == {earlier["file"]}
        hit = hit | {"id": "m0123456789"}
        judge(address, hit, False)
        judge(address, hit, True, start=9, end=9.5)
        rows = api(address, "export", query=BARK, format="jsonl", unmarked=True).splitlines()
        found = [(Path(row["file"]).name, row["start"]) for row in map(json.loads, rows)]
        assert [place for place in found if place[1] < 20] == [("a.wav", 9)]
        assert api(address, "tally", query=BARK)["marked"] == 2

    with reviewing(dog, BARK, "--marks", tmp_path / "other.csv") as address:
        judge(address, api(address, "hits", query=BARK)["hits"][0], True)
    with reviewing(card / "b.wav", BARK, "--marks", tmp_path / "other.csv") as address:
        assert api(address, "tally", query=BARK)["marked"] == 0


def test_a_folder_is_exported_as_a_zip(model, dog, tmp_path):
    for name in ("a/x.wav", "b/x.wav", "b/y.wav", "b/y.aif"):
        write_wav(tmp_path / "sounds" / name, read_mono(dog, RATE))
    with reviewing(tmp_path / "sounds", "--marks", tmp_path / "m.csv") as address:
        zipped = api(address, "export", query=BARK, format="srt", unmarked=True)
    with ZipFile(io.BytesIO(zipped)) as files:
        assert sorted(files.namelist()) == ["a/x.srt", "b/x.srt", "y.aif.srt", "y.wav.srt"]
        assert all(files.read(name).count(b"-->") == 1 for name in files.namelist())


def test_markers_are_exported_as_a_search_writes_them(amr, model, dog, tmp_path):
    with reviewing(dog, "--marks", tmp_path / "m.csv") as address:
        for form in ("edl", "xml", "fcpxml", "otio", "reaper"):
            exported = api(address, "export", query=BARK, format=form, unmarked=True).decode()
            assert BARK in exported
            assert exported == amr("search", dog, BARK, "--all", "--format", form).out


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP])
def test_no_token_on_a_command_line_and_nothing_left_behind(model, dog, tmp_path, ending):
    (temporary := tmp_path / "tmp").mkdir()
    opened, opener = tmp_path / "opened", tmp_path / "opener"
    opener.write_text(f'#!/bin/sh\necho "$@" > {opened}.new && mv {opened}.new {opened}\n')
    opener.chmod(0o700)
    environment = {"TMPDIR": str(temporary), "BROWSER": str(opener)}
    with server(dog, "--marks", tmp_path / "m.csv", flags=(), **environment) as process:
        api(process.address, "start")
        while not opened.exists():
            time.sleep(0.05)
        token = process.address.split("/")[-2]
        redirect = Path(urlsplit(opened.read_text().strip()).path)
        assert token not in str(redirect) and token in redirect.read_text()
        assert redirect.stat().st_mode & 0o077 == 0
        process.send_signal(ending)
        process.wait(60)
    assert not list(temporary.rglob("catalogue.sqlite")) and not redirect.exists()


def test_word_hits_are_shown_with_their_text_and_marked(page, talk, tmp_path):
    marks = tmp_path / "marks.csv"
    with reviewing(talk, "--said", KIDS, "--marks", marks) as address:
        page.open(address)
        page.shows(".said", "by the door")
        assert len(page.listed()) == 2
        page.press("y")
        page.shows("#tally", "1")
        assert len(api(address, "hits", query=f'"{KIDS}"')["hits"]) == 1
        exported = api(address, "export", query=f'"{KIDS}"', format="jsonl")
    assert "by the door" in json.loads(exported)["text"]
    with reviewing(talk, "--marks", marks) as address:
        assert api(address, "hits", query=api(address, "start")["query"])["right"] == 1


def test_from_a_missed_sound_to_the_cleaned_file(page, browser, dog, tmp_path):
    samples, marks = read_mono(dog, RATE), tmp_path / "marks.csv"
    samples[15 * RATE : 17 * RATE] += tone("whistle", 2)
    talk = write_wav(tmp_path / "talk.wav", samples)
    with reviewing(talk, BARK, "--marks", marks) as address:
        page.open(address)
        page.until(lambda: browser.find_elements("css selector", ".is-unmarked"))
        page.press("y")
        page.shows("#tally", "1 of 1 right")
        track = page.find("#track")
        second = track.size["width"] / 20
        ActionChains(browser).move_to_element_with_offset(track, -8 * second, 20).click().perform()
        page.shows("#position", "0:03")
        drag = ActionChains(browser).move_to_element_with_offset(track, 4.8 * second, 20)
        drag.click_and_hold().move_by_offset(1.2 * second, 0).release().perform()
        page.shows(".current .times", "0:14.8 to 0:16.0")
        page.press("y")
        page.shows("#tally", "2 of 2 right")

    with reviewing(talk, BARK, "--marks", marks) as address:
        browser.get(address)
        page.until(lambda: len(browser.find_elements("css selector", ".is-right")) == 2)
        browser.find_elements("css selector", ".is-right")[1].click()
        page.shows(".current .confidence", "Marked right")
        page.find(".current .end").send_keys(Keys.ARROW_RIGHT * 12, "y")
        page.until(lambda: read_marks(marks)[-1].end > 17)
        saving = {"behavior": "allow", "downloadPath": str(tmp_path)}
        browser.execute_cdp_cmd("Browser.setDownloadBehavior", saving)
        page.find("#clean button").click()
        page.until((tmp_path / "cleaned.wav").exists)
        assert browser.switch_to.active_element.tag_name != "button"
    cleaned, _ = soundfile.read(tmp_path / "cleaned.wav")
    assert len(cleaned) / RATE == pytest.approx(12.6, abs=0.1) and abs(cleaned).max() < 0.05
    assert len(read_marks(marks)) == 2


def test_a_card_that_was_heard_stays_and_a_double_click_undoes_once(page, barks, tmp_path):
    marks = tmp_path / "marks.csv"
    with reviewing(barks, BARK, "--marks", marks) as address:
        page.open(address)
        heard, hits = page.listed()[0], api(address, "hits", query=BARK)["hits"]
        page.press(" ")
        for hit in hits[:2]:  # As from another tab.
            judge(address, hit, True, end=hit["end"] + 17 * (hit["end"] < 60))
        page.shows("#tally", "2 of 2 right")
        assert page.find(".current .times").text == heard
        page.press("n")
        page.shows("#tally", "1 of 2 right")
        clicks = ActionChains(page.browser, duration=0).move_to_element(page.find("#undo"))
        clicks.click().pause(0.1).click().perform()
        page.shows("#tally", "2 of 2 right")
        assert api(address, "export", query=BARK, format="jsonl").count(b"\n") == 2
