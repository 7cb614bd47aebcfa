"""Synthetic clips: their pitches, and what a tagger hears in them."""

import shutil

import numpy as np
import pytest
from helpers import RATE, need

from amr_cli import AmrError
from amr_cli.datasets.synthesis.instruments import INSTRUMENTS, Part, render
from amr_cli.datasets.synthesis.signals import SIGNALS
from amr_cli.encoders.taggers.loading import load_tagger
from amr_cli.training.recipe import load_recipe


@pytest.fixture(scope="module")
def recipe():
    return load_recipe("default")


def test_every_sound_is_in_the_vocabulary(recipe):
    vocabulary = recipe.read_vocabulary().with_file(*recipe.teacher.vocabulary)
    assert {*SIGNALS, *INSTRUMENTS} <= vocabulary.sounds.keys()


@pytest.mark.parametrize("seed", range(4))
def test_a_smoke_detector_beeps_at_about_3_khz(seed):
    samples = SIGNALS["smoke detector"](np.random.default_rng(seed))
    peak = np.fft.rfftfreq(len(samples), 1 / RATE)[np.abs(np.fft.rfft(samples)).argmax()]
    assert 2700 < peak < 3700 and 0.05 < np.mean(samples == 0) < 0.8


def test_the_teacher_hears_a_rendered_instrument(recipe, shared):
    soundfont = recipe.teacher.soundfont
    need(shutil.which("fluidsynth") and soundfont.exists(), "FluidSynth and its soundfont")
    tagger = load_tagger(str(shared / "teacher" / "yamnet.tflite"), lambda: "cpu", 1)
    classes = {"trumpet": "Trumpet", "sitar playing": "Sitar", "drum kit": "Drum kit"}
    columns = [tagger.labels.index(name) for name in classes.values()]
    for row, sound in enumerate(classes):
        phrases = render(INSTRUMENTS[sound], 3, soundfont, np.random.default_rng(0))
        assert [len(phrase) for phrase in phrases] == [6 * RATE] * 3
        assert np.vstack(list(map(tagger.encode, phrases))).mean(0)[columns].argmax() == row


def test_a_missing_soundfont_is_named(tmp_path):
    with pytest.raises(AmrError, match="fluid-soundfont-gm"):
        render([Part((0,), 40)], 1, tmp_path / "none.sf2", np.random.default_rng(0))
