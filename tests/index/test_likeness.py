"""Recognising the same audio in another file, on the real encoder's embeddings."""

import os
from pathlib import Path

import numpy as np
import pytest
import soundfile
from helpers import RATE, noise, write_wav
from test_identity import BARK, names, save, totals

pytestmark = [pytest.mark.bundled_model, pytest.mark.usefixtures("here")]


@pytest.mark.parametrize("suffix", [".wav", ".flac"])
def test_a_file_that_has_grown_is_the_same_recording(amr, index, barking, suffix):
    path = Path(f"night{suffix}")
    for seconds in (3.3, 14.1, 20, 45):
        soundfile.write(path, np.resize(barking, round(seconds * RATE)), RATE)
        assert "still searched" not in index(path)
        assert totals(amr, "--index=index", by="file")[0][::2] == (str(path), seconds)
    assert totals(amr, "--index=index", by="file") == [(str(path), 2, 45)]


def test_steady_tones_of_one_level_are_different_recordings(index):
    for hertz, seconds in ((440, 5), (1000, 5), (3000, 9)):
        index(save("tone.wav", 0.2 * np.sin(2 * np.pi * hertz * np.arange(seconds * RATE) / RATE)))
    assert len(names()) == 3


def test_a_conversion_that_rounds_the_samples_takes_the_place_of_its_source(amr, index, barking):
    samples = 0.7 * barking + noise(20, level=0.001)
    index(write_wav(Path("sounds/a.wav"), samples).parent)
    soundfile.write("sounds/b.flac", samples, RATE)
    os.remove("sounds/a.wav")
    assert "1 moved" in index("sounds") and names() == ["sounds/b.flac"]
    assert amr("search", "--index=index", BARK, "--clips=clips").status == 0
