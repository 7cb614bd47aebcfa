"""What a person at a terminal meets: messages, the table's order, the help and Ctrl-C."""

import logging
import re
import signal
import sys

import av
import numpy as np
import pytest
from helpers import RATE, is_the_bark, noise, write_wav

from amr_cli import Moment
from amr_cli.commands.messages import Messages
from amr_cli.output.formats import render
from amr_cli.search.results import Results, SearchedFile
from amr_cli.support import signals
from amr_cli.support.timeline import Timeline


@pytest.mark.parametrize(("files", "lines"), [(2, 2), (7, 1)])
def test_a_warning_that_many_files_share_is_given_once(amr, model, tmp_path, files, lines):
    for number in range(files):
        samples = noise(2 + number)
        samples[100] = np.nan
        write_wav(tmp_path / f"{number}.wav", samples, subtype="FLOAT")
    printed = amr("search", tmp_path, "dog barking").err.splitlines()
    warnings = [line for line in printed if "NaN" in line]
    assert len(warnings) == lines
    assert ("7 files" in warnings[0]) == (files == 7)


@pytest.mark.parametrize("columns", [30, 47, 80])
def test_a_warning_breaks_between_words(capsys, monkeypatch, columns):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", str(columns))
    text = "the recording has no well-known sound; try --min-confidence or another wording " * 2
    Messages().handle(logging.makeLogRecord({"msg": text, "levelno": logging.WARNING}))
    printed = capsys.readouterr().err
    assert printed.split() == ["amr:", "warning:", *text.split()]
    assert max(map(len, printed.splitlines())) <= columns


def test_the_table_is_in_order_of_confidence(tmp_path):
    results = Results(["dog"])
    results.files["a.wav"] = SearchedFile("a.wav", tmp_path / "a.wav", Timeline(5, 20))
    results.curves["a.wav", "dog"] = np.zeros(100)
    for rank, confidence in enumerate([0.66, 0.81, 0.65, 0.7], 1):
        results.moments.append(Moment("a.wav", "dog", rank, rank, rank + 1, 1 / rank, confidence))
    rows = render(results, "table").splitlines()[3:]
    assert [row.split()[-1] for row in rows] == ["81%", "70%", "66%", "65%"]


def test_the_help_starts_with_everyday_options(amr):
    rows = [line.split() for line in amr("search", "--help").out.splitlines()]
    flags = [word for row in rows for word in row[:2] if word.startswith("--")]
    places = [flags.index(flag) for flag in ("--like", "--between", "--decoder", "--engine")]
    assert places == sorted(places)


@pytest.mark.parametrize("retry_seconds", [signals.RETRY_SECONDS, 0])
def test_no_signal_is_lost_in_pyav(monkeypatch, retry_seconds):
    monkeypatch.setattr(signals, "RETRY_SECONDS", retry_seconds)
    frame = av.AudioFrame.from_ndarray(np.zeros((1, 16), "f4"), "flt", "mono")
    frame.sample_rate = RATE
    resampler = av.AudioResampler("flt", "mono", 3 * RATE)
    before = signal.signal(signal.SIGVTALRM, signals.outside_pyav(signal.default_int_handler))
    try:
        for _ in range(100):
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_VIRTUAL, 0.001)
                for _ in range(200_000):
                    resampler.resample(frame)
    finally:
        signal.signal(signal.SIGVTALRM, before)


def test_a_person_gets_the_next_best_spans_and_a_pipe_does_not(amr, on_a_terminal, model, dog):
    search = "search", dog, "dog barking", "--min-confidence"
    status, shown = on_a_terminal(*search, 1)
    assert status == 1 and "unsure, under 100%" in shown
    assert re.search(r"0:08\.\d +0:13\.\d", shown)
    assert amr(*search, 1).lines == []
    advised = re.search(r"add --min-confidence ([\d.]+)", shown)[1]
    assert is_the_bark(amr(*search, advised).lines[0])
