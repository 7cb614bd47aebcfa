"""Converting a Whisper from transformers to CTranslate2, whose own converter needs torch."""

import json
import shutil
from itertools import product
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  Teaches NumPy the bfloat16 that some models are saved in.
import numpy as np
import safetensors.numpy
from ctranslate2.specs import WhisperSpec
from tokenizers import Tokenizer

from amr_cli.encoders.hub import weight_files
from amr_cli.support.arrays import Floats
from amr_cli.support.extras import require_extra

SPECTRUM_SETTINGS = "preprocessor_config.json"
TIME_TOKEN_SECONDS = 0.02


def convert(source: Path, folder: Path) -> None:
    """With int8 weights. Raises KeyError or FileNotFoundError if a part of the model is missing."""
    shutil.copyfile(source / "tokenizer.json", folder / "tokenizer.json")
    if (source / SPECTRUM_SETTINGS).exists():
        shutil.copyfile(source / SPECTRUM_SETTINGS, folder / SPECTRUM_SETTINGS)
    else:  # As transformers 5 saves a processor.
        settings = json.loads((source / "processor_config.json").read_bytes())
        (folder / SPECTRUM_SETTINGS).write_text(json.dumps(settings["feature_extractor"]))
    config = json.loads((source / "config.json").read_bytes())
    if (path := source / "generation_config.json").exists():
        config |= json.loads(path.read_bytes())
    layers, heads = config["decoder_layers"], config["decoder_attention_heads"]
    spec = WhisperSpec(config["encoder_layers"], config["encoder_attention_heads"], layers, heads)
    _Weights(source).fill(spec)

    ids = Tokenizer.from_file(str(source / "tokenizer.json")).get_vocab()
    tokens = sorted(ids, key=ids.__getitem__)[: config["vocab_size"]]
    times = np.arange(config["vocab_size"] - len(tokens)) * TIME_TOKEN_SECONDS
    spec.register_vocabulary([*tokens, *(f"<|{time:.2f}|>" for time in times)])
    spec.config.suppress_ids = config.get("suppress_tokens")
    spec.config.suppress_ids_begin = config.get("begin_suppress_tokens")
    spec.config.lang_ids = list(range(ids["<|startoftranscript|>"] + 1, ids["<|translate|>"]))
    # Where no heads are named for timing words, Whisper uses all in the decoder's later half.
    later_heads = list(product(range(layers // 2, layers), range(heads)))
    spec.config.alignment_heads = config.get("alignment_heads") or later_heads
    spec.config.add_attribute("loader", "WhisperLoader")  # The layout that the weights follow.

    spec.validate()
    spec.optimize(quantization="int8")
    spec.save(str(folder))


class _Weights:
    def __init__(self, source: Path) -> None:
        self._arrays = {
            name.removeprefix("model."): array.astype(np.float32, copy=False)
            for path in weight_files(source)
            for name, array in _read(path).items()
        }

    def fill(self, spec: Any) -> None:
        for side, part in ("encoder", spec.encoder), ("decoder", spec.decoder):
            part.position_encodings.encodings = self._arrays[f"{side}.embed_positions.weight"]
            self._norm(part.layer_norm, f"{side}.layer_norm")
            for number, layer in enumerate(part.layer):
                name = f"{side}.layers.{number}"
                self._attention(layer.self_attention, f"{name}.self_attn", "qkv")
                if side == "decoder":
                    self._attention(layer.attention, f"{name}.encoder_attn", "q", "kv")
                self._norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")
                self._linear(layer.ffn.linear_0, f"{name}.fc1")
                self._linear(layer.ffn.linear_1, f"{name}.fc2")
        self._linear(spec.encoder.conv1, "encoder.conv1")
        self._linear(spec.encoder.conv2, "encoder.conv2")
        spec.decoder.embeddings.weight = embeddings = self._arrays["decoder.embed_tokens.weight"]
        spec.decoder.projection.weight = self._arrays.get("proj_out.weight", embeddings)

    def _attention(self, spec: Any, name: str, *groups: str) -> None:
        """CTranslate2 keeps each group of the query, key and value projections as one matrix."""
        for linear, group in zip(spec.linear, [*groups, ["out"]], strict=True):
            self._linear(linear, *(f"{name}.{kind}_proj" for kind in group))
        self._norm(spec.layer_norm, f"{name}_layer_norm")

    def _linear(self, spec: Any, *names: str) -> None:
        weights = {name: self._arrays[f"{name}.weight"] for name in names}
        spec.weight = np.concatenate(list(weights.values()))
        zeros = {name: np.zeros(len(weight), np.float32) for name, weight in weights.items()}
        spec.bias = np.concatenate([self._arrays.get(f"{n}.bias", zeros[n]) for n in names])

    def _norm(self, spec: Any, name: str) -> None:
        spec.gamma, spec.beta = self._arrays[f"{name}.weight"], self._arrays[f"{name}.bias"]


def _read(path: Path) -> dict[str, Floats]:
    if path.suffix == ".safetensors":
        return safetensors.numpy.load_file(path)
    require_extra("train", f"{path}: a model in torch's own format")
    import torch

    tensors = torch.load(path, "cpu", weights_only=True)
    return {name: tensor.float().numpy() for name, tensor in tensors.items()}
