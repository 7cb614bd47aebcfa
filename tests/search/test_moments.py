import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from amr_cli import AmrError, Moment
from amr_cli.crf.potentials import Potentials
from amr_cli.model.manifest import DecodingSettings
from amr_cli.search.decoders import decode
from amr_cli.search.evidence import Evidence
from amr_cli.search.moment import best, confident
from amr_cli.support.arrays import sigmoid
from amr_cli.support.timeline import Timeline, clock, parse_time
from amr_cli.training.calibration import fit_calibration, fit_threshold, fit_weights


@pytest.mark.parametrize("decoder", ["marginal", "expected-iou", "viterbi", "local", "threshold"])
def test_each_decoder_returns_a_planted_span(decoder):
    alignment, onset, offset = np.full((3, 200), -6.0)
    alignment[50:80], onset[50], offset[79] = 4, 2, 2
    evidence = Evidence(
        Timeline(5, 40), alignment, lambda: Potentials(onset, offset, -alignment), None
    )
    assert decode(evidence, DecodingSettings(decoder=decoder), 10).spans[0].tolist() == [50, 80]


def test_one_sound_is_reported_once():
    rows = [
        ("a", 5, 9, 0.9),
        ("a", 7, 8, 0.5),
        ("b", 7, 8, 0.5),
        ("a", 9, 10, 0.4),
        ("a", 0, 1, 0.1),
    ]
    moments = [Moment(file, "q", 0, start, end, 0, chance) for file, start, end, chance in rows]
    kept = [(m.rank, m.file, m.start) for m in best(confident(moments, 0.2), None)]
    assert kept == [(1, "a", 5), (2, "b", 7), (3, "a", 9)]
    assert len(best(confident(moments, 0), 4)) == 4


def test_calibration_recovers_known_weights():
    rng, weights = np.random.default_rng(0), [0.5, -1, 0.2, 0, 1]
    cues = np.column_stack([rng.normal(size=(20_000, 4)), np.ones(20_000)])
    hits = rng.random(20_000) < sigmoid(cues @ weights)
    assert fit_weights(cues, hits) == pytest.approx(weights, abs=0.06)


def test_confidence_is_recognition_times_edges_and_no_span_under_the_floor_reaches_it():
    rng, count = np.random.default_rng(0), 40_000
    cues = rng.normal(size=(count, 7))
    cues[:, 4], cues[:, 5], cues[:, 6] = 1, rng.uniform(-8, 2, count), rng.random(count) < 0.3
    heard, edges = sigmoid(1 + 0.8 * cues[:, 5] + 1.5 * cues[:, 6]), sigmoid(2 * cues[:, 0] + 1)
    ious = (rng.random(count) < heard) * np.where(rng.random(count) < edges, 0.8, 0.2)
    calibration = fit_calibration(cues, ious, recognise=True)
    confidences = calibration.confidence(cues)
    assert confidences == pytest.approx(heard * edges, abs=0.04)
    for sentence in (False, True):
        peaks = cues[(confidences >= 0.3) & (cues[:, 6] == sentence), 5]
        assert 0 < peaks.min() - calibration.floor(0.3, sentence) < 0.2
    assert calibration.floor(0, False) is None


def test_the_threshold_falls_between_present_and_absent():
    assert fit_threshold(np.array([0.6, 0.9]), np.array([0.1, 0.2]), 0.85) == pytest.approx(
        0.4, abs=0.02
    )


def test_when_the_two_overlap_the_threshold_favours_silence():
    absent = np.linspace(0, 0.6, 1000)
    assert fit_threshold(absent + 0.2, absent, 0.85) == pytest.approx(0.85 * 0.6, abs=0.011)


@given(st.lists(st.tuples(st.floats(0, 30), st.floats(0, 10)), max_size=6))
def test_any_spans_become_a_segmentation(spans):
    timeline = Timeline.between(5, 4, 20.1)
    frames = timeline.to_frames([(start, start + length) for start, length in spans])
    assert (frames[:, 1] > frames[:, 0]).all()
    assert (np.diff([0, *frames.ravel(), timeline.length]) >= 0).all()


def test_seconds_and_frames():
    timeline = Timeline.between(5, 10, 20.1)
    frames = timeline.to_frames([(19.0, 25), (11, 11.05), (2, 3)])
    assert timeline.to_seconds(frames) == [(11, 11.2), (19, 20.1)]


def test_clock_times():
    assert [parse_time(text) for text in ("90.5", "1:30", "1:00:01.5")] == [90.5, 90, 3601.5]
    assert [clock(59.97), clock(3601.5), clock(5, 0)] == ["1:00.0", "1:00:01.5", "0:05"]
    for text in ("1:75", "-3", "nan", "1,5", ""):
        with pytest.raises(AmrError, match="not a time"):
            parse_time(text)
