"""Each part of a model, traced from torch into a folder. Returns each graph's relative error."""

from pathlib import Path

import torch
from torch import Tensor

from amr_cli.encoders.interface import WINDOW_SECONDS
from amr_cli.encoders.specs import AudioSpec, EncoderSpec
from amr_cli.model.onnx.convert import convert
from amr_cli.model.onnx.sessions import (
    ALL_STEPS_GRAPH,
    AUDIO_GRAPH,
    STEP_GRAPHS,
    TEXT_GRAPH,
    TOKENIZER,
)
from amr_cli.model.stored import StoredModel
from amr_cli.model.weights import load_network
from amr_cli.network import steps
from amr_cli.network.network import Network

Errors = dict[str, float]
# Frames, queries and tokens: to trace with, and to check with.
SIZES = (200, 3, 7), (11, 1, 4)


def audio_encoder(spec: AudioSpec, folder: Path, int8: bool) -> Errors:
    module = spec.load("cpu").module
    example, check = ({"samples": _noise(n * spec.sample_rate)} for n in (WINDOW_SECONDS, 3))
    return convert(module, example, check, ["frames"], folder / AUDIO_GRAPH, int8)


def text_encoder(spec: EncoderSpec, folder: Path, int8: bool) -> Errors:
    module = spec.load("cpu").module
    example, check = (
        {"token_ids": torch.tensor(module.tokenizer(text)["input_ids"])}
        for text in ("a dog barks", "rain falls on a roof while a man talks")
    )
    tokenizer = module.tokenizer.backend_tokenizer
    tokenizer.no_padding()
    tokenizer.enable_truncation(module.max_tokens)
    tokenizer.save(str(folder / TOKENIZER))
    return convert(module, example, check, ["tokens"], folder / TEXT_GRAPH, int8)


def network_steps(model: StoredModel, folder: Path) -> Errors:
    """Always in float: the network is small, and int8 would blur the edges of spans."""
    network = load_network(model)
    embed, vectors, scores = (folder / name for name in STEP_GRAPHS)
    frames = [{"frames": _frames(network, length)} for length, _, _ in SIZES]
    tokens = [{"tokens": _noise(count, model.manifest.text_width)} for _, _, count in SIZES]
    both = [
        {
            "states": _noise(length, network.settings.width),
            "alignment": _noise(length, network.settings.alignment_inputs),
            **words,
        }
        for (length, _, _), words in zip(SIZES, tokens, strict=True)
    ]
    return (
        convert(steps.Embed(network), frames[0], frames[1], ["embeddings", "states"], embed)
        | convert(steps.Vectors(network), tokens[0], tokens[1], ["vectors"], vectors)
        | convert(steps.Scores(network), both[0], both[1], _score_outputs(network), scores)
    )


def whole_network(model: StoredModel, folder: Path) -> Errors:
    network = load_network(model)
    example, check = (
        {
            "frames": _frames(network, length),
            "tokens": _noise(queries, tokens, model.manifest.text_width),
            "token_mask": torch.arange(tokens) < tokens - torch.arange(queries)[:, None],
        }
        for length, queries, tokens in SIZES
    )
    outputs = _score_outputs(network)
    return convert(steps.AllSteps(network), example, check, outputs, folder / ALL_STEPS_GRAPH)


def _score_outputs(network: Network) -> list[str]:
    return ["scores"] if network.duration_prior() is None else ["scores", "duration"]


def _frames(network: Network, length: int) -> Tensor:
    tower = network.alignment.frames
    return (tower.mean + tower.deviation * _noise(length, len(tower.mean))).half()


def _noise(*shape: int) -> Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))
