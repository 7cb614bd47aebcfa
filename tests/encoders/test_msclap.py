"""A model that was trained on the public feature files hears audio, through random weights.

benchmarks/msclap_check.py is what compares the encoders with their authors' code.
"""

import json
import os
import shutil

import numpy as np
import pytest
import torch
from helpers import RATE, noise, warble, write_jsonl, write_wav
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import ClapAudioConfig, ClapAudioModel, GPT2Config, GPT2Model

from amr_cli import AmrError, Model
from amr_cli.audio.reading import read_mono
from amr_cli.commands.main import run
from amr_cli.encoders import msclap
from amr_cli.encoders.specs import EncoderPair

pytestmark = pytest.mark.bundled_model

QUERY = "a warble"
SMALL = "network.width=32", "network.alignment_width=32", "network.input_dropout=0"
SHORT = "schedule.steps=60", "schedule.learning_rate=3e-3", "schedule.validations=1"


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    """Under the published checkpoint's names."""
    torch.manual_seed(0)
    folder, audio = (
        tmp_path_factory.mktemp("msclap"),
        {msclap.MEL_FILTERS: torch.rand(513, 64) ** 99},
    )
    ours = ClapAudioModel(ClapAudioConfig()).audio_encoder.state_dict()
    for name, tensor in ours.items():
        if "query" in name:
            tensor = torch.cat([ours[name.replace("query", r)] for r in ("query", "key", "value")])
        for theirs, part in msclap.HTSAT_NAMES.items():
            name = name.replace(part, theirs)
        if "key" not in name and "value" not in name:
            audio[name.replace("query", "qkv")] = tensor
    words = {word: number for number, word in enumerate(["!", "?", "a", "warble"])}
    tokenizer = Tokenizer(models.WordLevel(words, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.save(str(folder / "tokenizer.json"))
    text = GPT2Model(GPT2Config(vocab_size=len(words), n_layer=1)).state_dict()
    tensors = {msclap.AUDIO_PREFIX + name: tensor for name, tensor in audio.items()}
    tensors |= {msclap.TEXT_PREFIX + name: tensor for name, tensor in text.items()}
    torch.save({"model": tensors}, folder / msclap.CHECKPOINT)
    return folder


def planted(path, start, seed):
    samples = noise(8, seed)
    samples[start * RATE :][: 2 * RATE] += warble(seed)
    return write_wav(path, samples)


@pytest.fixture(scope="module", params=[0, 77], ids=["trimmed", "padded"])
def trained(request, weights, tmp_path_factory):
    """On feature files of a warble in noise, with or without the states of padding."""
    root, rng = tmp_path_factory.mktemp("data"), np.random.default_rng(0)
    pair = EncoderPair.named(f"msclap:{weights}", request.param)
    seconds = read_mono(planted(root / "source.wav", 0, 0), 44_100)[: 4 * 44_100].reshape(4, -1)
    heard = msclap.MsClapAudioEncoder(pair.audio, "cpu").embeddings(seconds)
    tokens = msclap.MsClapTextEncoder(pair.text, "cpu").states(QUERY)
    audio, text = (root / "features" / "castella" / name for name in ("clap", "clap_text"))
    audio.mkdir(parents=True)
    text.mkdir()
    for split in ("train", "val"):
        lines = []
        for start in range(7):
            vid, rows = f"{split}{start}", rng.integers(2, 4, 8)
            rows[start : start + 2] -= 2
            np.savez(audio / f"{vid}.npz", features=heard[rows])
            np.savez(text / f"qid{vid}.npz", last_hidden_state=tokens)
            line = {"qid": vid, "query": QUERY, "vid": vid, "duration": 8}
            lines.append(line | {"relevant_windows": [[start, start + 2]]})
        write_jsonl(root / f"castella_{split}_release.jsonl", lines)
    data = "--dataset=castella", f"--data-dir={root}", f"--out={root / 'model'}"
    assert run(["train", *data, *(f"--set={change}" for change in (*SMALL, *SHORT))]) == 0
    return root / "model"


def test_it_finds_a_planted_sound_in_a_wav(amr, trained, weights, tmp_path):
    options = "--model", trained, f"--encoder=msclap:{weights}", "--min-confidence=0"
    top = amr("search", planted(tmp_path / "a.wav", 3, 1), QUERY, *options).lines[0]
    assert (top["start"], top["end"]) == (3, 5)

    stored = np.load(trained.parent / "features/castella/clap_text/qidval0.npz")
    tokens = stored["last_hidden_state"][:32]
    asked = Model(trained, encoder=f"msclap:{weights}").query(QUERY).tokens
    assert asked == pytest.approx(tokens / np.linalg.norm(tokens, axis=1)[:, None], abs=1e-5)


def test_a_model_names_its_encoder_or_is_told(amr, trained, weights, tmp_path):
    assert amr("models", trained, "--json").lines[0]["encoders"] == ["microsoft/msclap"]
    older, clip = (
        shutil.copytree(trained, tmp_path / "older"),
        write_wav(tmp_path / "a.wav", noise(1)),
    )
    manifest = json.loads((older / "model.json").read_text())
    del manifest["feature_encoders"]
    (older / "model.json").write_text(json.dumps(manifest))
    search = "search", clip, QUERY, "--min-confidence=0"
    assert amr(*search, "--model", older).is_one_error("--encoder msclap")
    assert amr(*search, "--model", older, f"--encoder=msclap:{weights}").lines
    assert amr(*search, "--model", older, "--encoder=whisper").is_one_error("no such encoder")
    assert amr(*search, "--encoder=msclap").is_one_error("of its own")


class Mischief:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("fault", ["code", "truncated", "other"])
def test_a_bad_checkpoint_is_refused_and_never_run(tmp_path, fault):
    path = tmp_path / msclap.CHECKPOINT
    torch.save({"model": Mischief(tmp_path / "ran") if fault == "code" else {}}, path)
    if fault == "truncated":
        path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(AmrError, match="not the plain weights"):
        msclap.MsClapAudioEncoder(EncoderPair.named(f"msclap:{tmp_path}").audio, "cpu")
    assert not (tmp_path / "ran").exists()
