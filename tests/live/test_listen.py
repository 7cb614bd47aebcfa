"""Live audio, against a search of the same audio as a file."""

from dataclasses import astuple

import numpy as np
import pytest
from helpers import RATE, is_the_bark

from amr_cli import Listener, Model
from amr_cli.audio.reading import read_mono
from amr_cli.crf.online import Past
from amr_cli.crf.posterior import Posterior
from amr_cli.crf.potentials import Potentials
from amr_cli.datasets.mixing.sample import SIREN, sample_recording
from amr_cli.live import tracker

pytestmark = pytest.mark.bundled_model

BARK = "dog barking"


@pytest.mark.parametrize("touching", [True, False])
@pytest.mark.parametrize("cuts", [(), (1,), (5, 1, 9)])
def test_marginals_after_letting_frames_go_are_the_offline_ones(touching, cuts):
    whole = Potentials(*np.random.default_rng(0).normal(size=(3, 24)), touching)
    past = Past()
    for count in cuts:
        past = past.extended(whole.rows(slice(past.length, None)), count)
    first, offline = past.length, Posterior(whole)
    online = Posterior(past.fold(whole.rows(slice(first, None))))
    starts, ends = np.triu_indices(24 - first + 1, 1)
    expected = offline.marginal(starts + first, ends + first)
    for earlier in range(first):
        expected += (starts == 0) * offline.marginal(np.full_like(ends, earlier), ends + first)
    assert online.marginal(starts, ends) == pytest.approx(expected, rel=1e-9)


@pytest.fixture(scope="module")
def twice(dog):
    """Barks at 8 and 28 s."""
    return np.tile(read_mono(dog, RATE), 2)


def told(listener, samples, size=RATE // 2, rate=RATE):
    """Each moment, with the seconds that had been heard when it was told."""
    blocks = np.split(samples, range(size, len(samples), size))
    return [(moment, listener.seconds) for moment in listener.listen(blocks, rate)]


def test_each_moment_is_told_once_and_soon(model, twice):
    found = told(Listener(model, BARK, early=True), twice)
    assert [(moment.rank, moment.final) for moment, _ in found] == [
        (rank, final) for rank in (1, 2) for final in (False, True)
    ]
    for moment, now in found:
        assert now - (moment.end if moment.final else moment.start) <= 6
        assert not moment.final or is_the_bark(vars(moment), 20 * (moment.rank - 1))


def test_blocks_of_any_size_rate_and_type(model, twice):
    samples = twice[: 19 * RATE]
    ((expected, _),) = told(Listener(model, BARK), samples)
    assert [moment for moment, _ in told(Listener(model, BARK), samples, 3331)] == [expected]
    stereo = np.repeat(samples * 2**15, 3).astype("i2")[:, None].repeat(2, axis=1)
    ((moment, _),) = told(Listener(model, BARK), stereo, 100_000, 3 * RATE)
    assert is_the_bark(vars(moment))


def test_with_an_endless_lag_it_is_a_search(model, twice):
    samples = twice[: round(34.5 * RATE)]
    expected = model.search(samples, BARK, top_k=None, sample_rate=RATE)
    found = [moment for moment, _ in told(Listener(model, BARK, lag=np.inf), samples)]
    assert len(found) == 2
    for live, offline in zip(found, sorted(expected, key=lambda m: m.start), strict=True):
        assert (live.start, live.end) == (offline.start, offline.end)
        assert live.confidence == pytest.approx(offline.confidence, abs=2e-3)


def test_a_sound_that_outlasts_what_is_held_keeps_its_start(model, twice, monkeypatch):
    monkeypatch.setattr(tracker, "HELD_SECONDS", 8)
    siren = np.resize(sample_recording()[(SIREN[0] + 1) * RATE :][: 5 * RATE], 40 * RATE)
    samples = np.concatenate([twice[: 7 * RATE], siren, twice[: 7 * RATE]])
    listener = Listener(model, "siren")
    ((moment, _),) = told(listener, samples)
    assert (moment.start, moment.end) == pytest.approx((7, 47), abs=1)


def test_a_tagger_is_blended_in_as_in_a_search(shared, twice):
    blended = Model(tagger=shared / "teacher" / "yamnet.tflite")
    expected = sorted(blended.search(twice, BARK, sample_rate=RATE), key=lambda m: m.start)
    found = [moment for moment, _ in told(Listener(blended, BARK), twice)]
    assert len(found) == 2
    for live, offline in zip(found, expected, strict=True):
        assert astuple(live)[3:5] == pytest.approx(astuple(offline)[3:5], abs=0.41)
        assert live.confidence == pytest.approx(offline.confidence, abs=0.05)
