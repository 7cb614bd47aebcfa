"""Training and searching on a GPU. Small random encoders need no download.

Without a GPU the CPU stands in for it. The ONNX graphs must find the same planted sounds.
"""

import numpy as np
import pytest
import torch
from helpers import (
    RATE,
    amr_process,
    hum,
    noise,
    warble,
    write_tiny_ast,
    write_tiny_encoders,
    write_wav,
)

from amr_cli import Model

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
DEFAULT_MODELS_FEATURES = 'encoders.audio = { pooling = ["mean"], halved = true, spectrum = true }'
RECIPE = """
extends = "distil"
vocabulary = "sounds.toml"
network = { alignment_width = 32, width = 16, sentences = true, surroundings = true }
pretraining = { steps = 120, batch_size = 16, mixup = true }
schedule = { steps = 120, batch_size = 4, validations = 1 }
mixtures = { hours = 0.15, validation_hours = 0.04, seconds = 20, scenes = 0.2 }
teacher = { vocabulary = [], hours = 0.02, validation_hours = 0.01, crops = 2, share = 0.0 }
"""
SOUNDS = """
hum = { labels = ["hum"], tags = ["Hum"] }
warble = { labels = ["warble"], tags = ["Warble"] }
"""


def train(folder, recipe, device, precision="no"):
    """With a teacher and with sentences, as the default model is."""
    write_tiny_encoders(folder, "hum warble")
    write_tiny_ast(folder / "tagger", ["Hum", "Warble"], max_length=100, width=32)
    for take in range(4):
        write_wav(folder / "clips" / "hum" / f"{take}.wav", hum(take))
        write_wav(folder / "clips" / "warble" / f"{take}.wav", warble(take))
    (folder / "sounds.toml").write_text(SOUNDS)
    (folder / "tiny.toml").write_text(recipe)
    outcome = amr_process(
        *("train", folder / "tiny.toml", "--clips", folder / "clips", "--out", folder / "model"),
        *("--teacher", folder / "tagger", "--device", device),
        *(f"--set=encoders.{side}.source={folder / side}" for side in ("audio", "text")),
        f"--set=schedule.precision={precision}",
    )
    assert outcome.status == 0, outcome.err
    return folder / "model"


@pytest.fixture(scope="module", params=["no", "bf16", "fp16"] if DEVICE == "cuda" else ["no"])
def trained(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cuda")
    return train(folder, RECIPE + DEFAULT_MODELS_FEATURES, DEVICE, request.param)


def assert_both_engines_find(trained, device, query, planted):
    samples = noise(20)
    samples[3 * RATE : 5 * RATE] += warble(7)
    samples[12 * RATE : 14 * RATE] += hum(2)
    wav = write_wav(trained.parent / "new.wav", samples)
    for model in Model(trained, device=device, engine="torch"), Model(trained, device="cpu"):
        found = model.search(wav, query, top_k=len(planted), min_confidence=0)
        spans = np.array(sorted((moment.start, moment.end) for moment in found))
        assert spans == pytest.approx(np.array(planted), abs=0.5)


@pytest.mark.parametrize(
    ("query", "planted"),
    [("warble", [(3, 5)]), ("hum", [(12, 14)]), ("hum or warble", [(3, 5), (12, 14)])],
)
def test_torch_and_onnx_both_find_the_planted_sounds(trained, query, planted):
    assert_both_engines_find(trained, DEVICE, query, planted)


@pytest.mark.slow
@pytest.mark.xfail(
    strict=True, reason="the warble's end is found 0.6 s early", raises=AssertionError
)
def test_the_recipes_own_audio_features_find_them_too(tmp_path):
    assert_both_engines_find(train(tmp_path, RECIPE, "cpu"), "cpu", "warble", [(3, 5)])
