"""Brief and high calls, detectors that are kept, and how often they are right."""

import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from helpers import write_wav
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from amr_cli import Listener, Moment
from amr_cli.evaluation.events import event_report, match_counts
from amr_cli.model.stored import locate

pytestmark = pytest.mark.bundled_model

RATE, SECONDS = 48_000, 0.2
STARTS = [1, 3, 5, 7, 9]
ASKED = "--all", "--json"


def sweep(low, high):
    pitch = np.geomspace(low, high, round(SECONDS * RATE))
    ramp = np.minimum(np.arange(len(pitch)), np.arange(len(pitch))[::-1]) / (0.03 * RATE)
    return 0.3 * np.sin(2 * np.pi * np.cumsum(pitch) / RATE) * ramp.clip(0, 1)


def night(low, high):
    """The call at each of `STARTS`, and one that is an octave lower after each."""
    samples = np.random.default_rng(0).normal(0, 0.005, 11 * RATE)
    for start in STARTS:
        for offset, call in ((0, sweep(low, high)), (1, sweep(high / 2, low / 2))):
            samples[(start + offset) * RATE :][: len(call)] += call
    return samples


def are_the_calls(lines):
    spans = np.array(sorted((line["start"], line["end"]) for line in lines))
    assert spans == pytest.approx(np.array([(s, s + SECONDS) for s in STARTS]), abs=0.06)
    return True


@pytest.fixture(autouse=True)
def folder(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, band in (("low", (3000, 5500)), ("high", (19_000, 22_000))):
        write_wav(Path(f"{name}/night.wav"), night(*band), RATE)
        write_wav(Path(f"examples/{name}/call.wav"), sweep(*band), RATE)


@pytest.mark.parametrize("example", ["examples/{}/call.wav", "examples/{}", "{}/night.wav#t=3,3.2"])
@pytest.mark.parametrize("name", ["low", "high"])
def test_one_example_finds_its_calls(amr, name, example):
    outcome = amr("search", name, "--like", example.format(name), *ASKED)
    assert are_the_calls(outcome.lines) and "hearing 4 times slower" in outcome.err


def test_what_is_too_high_is_said_and_nothing_is_claimed(amr):
    outcome = amr("describe", "high", "--min-confidence=0.2")
    assert outcome.status == 1 and "above the 8 kHz" in outcome.err
    assert "8 kHz" not in amr("describe", "low").err
    live = amr("listen", "high/night.wav", "static noise", "--idle=0")
    assert live.status == 1 and live.err.count("above the 8 kHz") == 1
    assert amr("search", "high", "--like=examples/high", "--slow=1").is_one_error("--slow 4")
    amr("index", "high", "--out=plain")
    refused = amr("search", "--index=plain", "--like=examples/high")
    assert refused.is_one_error("8 kHz", "amr index AUDIO... --slow 4")


def test_a_detector_on_files_an_index_a_stream_and_other_weights(amr, model):
    first = amr("search", "high", "--like=examples/high", "--save=bat.sound", *ASKED).lines
    shutil.rmtree("examples")
    again = amr("search", "high", "--like=bat.sound", *ASKED).lines
    assert [line | {"query": "", "heard_as": ""} for line in again] == [
        line | {"query": "", "heard_as": ""} for line in first
    ]
    assert Path("bat.sound").stat().st_size < 1e5
    assert amr("index", "high", "--out=index", "--slow=4").status == 0
    assert amr("index", "high", "--out=index", "--slow=2").is_one_error("made with --slow 4")
    assert are_the_calls(amr("search", "--index=index", "--like=bat.sound", *ASKED).lines)
    blocks = np.array_split(night(19_000, 22_000), 7)
    assert are_the_calls(map(vars, Listener(model, like="bat.sound").listen(blocks, RATE)))

    shutil.copytree(locate("default").folder, "newer")
    manifest = json.loads(Path("newer/model.json").read_text())
    manifest["calibration"]["min_confidence"] += 0.01
    Path("newer/model.json").write_text(json.dumps(manifest))
    refitted = amr("search", "high", "--like=bat.sound", "--model=newer", *ASKED)
    assert are_the_calls(refitted.lines) and "fitted again" in refitted.err


def test_what_is_not_a_detector(amr):
    Path("a.sound").write_text("hello")
    safetensors.numpy.save_file({"a": np.zeros(1)}, "b.sound", {"format_version": "2"})
    assert amr("search", "low", "--like=a.sound").is_one_error("not a detector")
    assert amr("search", "low", "--like=b.sound").is_one_error("newer amr")
    assert amr("search", "low", "siren", "--save=a.sound").is_one_error("--overwrite")
    assert amr("search", "low", "siren", "--save=a.txt").is_one_error(".sound")


def test_precision_and_recall_against_labels(amr):
    rows = [f"{start}\t{start + SECONDS}\tmine\n" for start in [*STARTS[1:], 10.5]]
    Path("low/night.txt").write_text("".join(rows) + "2\t2.2\tother\n")
    asked = "evaluate", "--labels=low", "--like=low/night.wav#t=3,3.2"
    assert amr(*asked).status == 2
    outcome = amr(*asked, "--label=mine", "--json")
    (report,) = outcome.lines
    assert [report[key] for key in ("events", "hits", "precision", "recall")] == [5, 5, 0.8, 0.8]
    assert report["precision_interval"] == [0.376, 0.964] and "optimistic" in outcome.err
    outcome = amr("evaluate", "--labels=low", "--like=examples/low", "--label=mine")
    assert "Recall    0.80" in outcome.out and "optimistic" not in outcome.err


SPANS = st.lists(st.tuples(st.integers(0, 12), st.integers(1, 8)), max_size=7).map(
    lambda pairs: [(start / 8, (start + length) / 8) for start, length in pairs]
)


@given(SPANS, SPANS)
def test_events_are_matched_as_by_an_assignment_solver(hits, events):
    fits = np.reshape(
        [
            abs(a - start) <= 0.2 and abs(b - end) <= max(0.2, (end - start) / 2)
            for a, b in hits
            for start, end in events
        ],
        (len(hits), len(events)),
    )
    moments = [Moment("a", "q", 0, *span, 1, 1) for span in hits]
    counted = match_counts(moments, {("a", "q"): events}, 0.2)
    assert max(counted, default=0) == fits[linear_sum_assignment(fits, maximize=True)].sum()


@pytest.mark.parametrize(("seed", "count"), list(enumerate([17, 14, 16, 16, 17, 14, 15, 18])))
def test_crowded_events_are_counted_as_by_sed_eval(seed, count):
    """The counts are the true positives of `EventBasedMetrics` in sed_eval 0.2.1."""
    rng = random.Random(seed)

    def spans():
        starts = [rng.uniform(0, 5) for _ in range(30)]
        return [(start, start + rng.uniform(0.05, 2)) for start in starts]

    events, hits = spans(), [Moment("a", "q", 0, *span, 1, 1) for span in spans()]
    assert match_counts(hits, {("a", "q"): events}, 0.2)[-1] == count


def test_the_threshold_that_gives_a_precision_of_nine_in_ten():
    right = [True] * 5 + [False] + [True] * 4 + [False, False, True]
    moments = [Moment("a", "q", 0, n, n + 1, 1, 1 - n / 100) for n in range(len(right))]
    events = {("a", "q"): [(n, n + 1) for n, is_right in enumerate(right) if is_right]}
    report = event_report(moments, moments, events, 0.2)
    assert (report["precise_threshold"], report["precise_recall"]) == (0.91, 0.9)
