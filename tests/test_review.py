"""`amr review`: its page in Chromium, and what its server refuses."""

import csv
import json
import subprocess
from contextlib import contextmanager
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import pytest
from conftest import RATE, command, write_wav
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

from amr_cli.audio.reading import read_mono
from amr_cli.search.marks import read_marks

NAME = "<img src=x onerror=alert(1)>.wav"


@pytest.fixture
def barks(dog, tmp_path):
    return write_wav(tmp_path / NAME, np.tile(read_mono(dog, RATE), 4))


@contextmanager
def reviewing(*arguments):
    line = command("review", *arguments, "--no-browser")
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


def test_search_play_mark_restart_and_export(model, browser, barks, tmp_path):
    marks = tmp_path / "marks.csv"

    def find(selector):
        return browser.find_element("css selector", selector)

    def until(condition):
        WebDriverWait(browser, 60, 0.05).until(lambda _: condition())

    def press(*keys):
        ActionChains(browser).send_keys(*keys).perform()

    def listed():
        script = "return [...document.querySelectorAll('.times')].map(t => t.textContent)"
        return browser.execute_script(script)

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
    with (tmp_path / "moments.csv").open() as file:
        ends = [float(row["end"]) for row in csv.DictReader(file)]
    assert ends == [mark.end for mark in read_marks(marks)]


def test_the_server_answers_only_its_own_page(model, barks, dog, tmp_path):
    def ask(address, method="GET", **headers):
        try:
            with build_opener(ProxyHandler({})).open(
                Request(address, None, headers, method=method)
            ) as reply:
                return reply.status, reply.read()
        except HTTPError as error:
            return error.code, error.read()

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
