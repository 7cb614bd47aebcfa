"""transformers' own CLAP classes with small random weights, and the real ones where they exist."""

import numpy as np
import pytest
import torch
from helpers import is_the_bark, noise, write_jsonl, write_wav

from amr_cli import AmrError, Model
from amr_cli.encoders.hub import fetch
from amr_cli.encoders.specs import CLAP_SOURCES
from amr_cli.encoders.taggers.clap import ClapTagger

pytestmark = pytest.mark.bundled_model


@pytest.fixture(scope="module")
def tiny_clap(tmp_path_factory):
    from tokenizers.pre_tokenizers import ByteLevel
    from transformers import ClapConfig, ClapFeatureExtractor, ClapModel, RobertaTokenizer

    folder = tmp_path_factory.mktemp("clap")
    tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *sorted(ByteLevel.alphabet())]
    RobertaTokenizer({token: n for n, token in enumerate(tokens)}, []).save_pretrained(folder)
    ClapFeatureExtractor(truncation="rand_trunc").save_pretrained(folder)
    text = {"vocab_size": len(tokens), "hidden_size": 16, "intermediate_size": 16}
    text |= {"num_hidden_layers": 1, "num_attention_heads": 2, "max_position_embeddings": 66}
    audio = {"patch_embeds_hidden_size": 4, "hidden_size": 32, "depths": [1] * 4}
    audio |= {"num_attention_heads": [1] * 4}
    torch.manual_seed(0)
    ClapModel(ClapConfig(text_config=text, audio_config=audio, projection_dim=8)).save_pretrained(
        folder
    )
    return folder


def test_searches_with_no_training(amr, tiny_clap, tmp_path):
    wav = write_wav(tmp_path / "a.wav", noise(12.5))
    clap = Model(f"clap:{tiny_clap}")
    assert np.linalg.norm(clap.encode(wav)[clap.tagger.stream], axis=1) == pytest.approx(
        [1] * 13, abs=1e-2
    )
    search = (
        "search",
        wav,
        "--model",
        f"clap:{tiny_clap}",
        "--min-confidence",
        0,
        "--no-cache",
        "-q",
    )
    first = amr(*search, "rain")
    assert len(first.lines) == 10 and first == amr(*search, "rain")
    assert amr(*search, "z" * 100).is_one_error("tokens")


def test_trains_a_head(amr, tiny_clap, tmp_path):
    lines = []
    for vid in "abc":
        write_wav(tmp_path / f"{vid}.wav", noise(4))
        lines.append(
            {"qid": vid, "query": "hiss", "vid": vid, "duration": 4, "relevant_windows": [[1, 3]]}
        )
    data = "--annotations", write_jsonl(tmp_path / "a.jsonl", lines), "--audio-dir", tmp_path
    sources = [f"--set=encoders.{side}.source={tiny_clap}" for side in ("audio", "text")]
    assert amr("train", "clap", *data, *sources, "--out", tmp_path / "m").status == 0
    best = amr(
        "search", tmp_path / "a.wav", "hiss", "--model", tmp_path / "m", "--min-confidence=0"
    ).lines[0]
    assert (best["start"], best["end"]) == (1, 3)


def test_log_odds_are_against_the_rivals_by_claps_own_logits(tiny_clap):
    from transformers import AutoTokenizer, ClapModel

    texts, features = ["rain", "music", "speech"], np.eye(8, dtype="f4")
    clap = ClapModel.from_pretrained(tiny_clap).requires_grad_(False)
    tokens = AutoTokenizer.from_pretrained(tiny_clap)(texts, padding=True, return_tensors="pt")
    embeddings = clap.get_text_features(**tokens).pooler_output
    chances = (clap.logit_scale_a.exp() * embeddings.T).softmax(1)[:, 0]
    reader_for = ClapTagger(str(tiny_clap), texts[1:], "cpu").reader_for("rain", ())
    assert reader_for(features) == pytest.approx(chances.logit().numpy(), abs=1e-3)


def test_real_weights(amr, dog):
    try:
        fetch(CLAP_SOURCES["clap"])
    except AmrError:
        pytest.skip("CLAP's weights cannot be had here")
    assert is_the_bark(amr("search", dog, "dog barking", "--model", "clap").lines[0])
