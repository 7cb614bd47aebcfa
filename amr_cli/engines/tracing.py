"""The three graphs of a model. Each function returns its graph's relative error."""

from pathlib import Path

import torch
from torch import Tensor, nn

from amr_cli.encoders.interface import WINDOW_SECONDS, AudioSpec, TextSpec
from amr_cli.engines.convert import convert
from amr_cli.engines.onnx_encoders import AUDIO_GRAPH, TEXT_GRAPH, TOKENIZER
from amr_cli.network.network import Network
from amr_cli.store.manifest import HEAD_GRAPH, Manifest
from amr_cli.store.weights import load_network


def export_audio_encoder(spec: AudioSpec, folder: Path, int8: bool) -> float:
    from amr_cli.encoders.whisper import WhisperFrames

    example = {"samples": _noise(WINDOW_SECONDS * spec.sample_rate)}
    check = {"samples": _noise(3 * spec.sample_rate)}
    return convert(WhisperFrames(spec), example, check, ["frames"], folder / AUDIO_GRAPH, int8)


def export_text_encoder(spec: TextSpec, folder: Path, int8: bool) -> float:
    from amr_cli.encoders.sentence import TokenStates

    module = TokenStates(spec)
    example, check = (
        {"token_ids": torch.tensor(module.tokenizer(text)["input_ids"])}
        for text in ("a dog barks", "rain falls on a roof while a man talks")
    )
    tokenizer = module.tokenizer.backend_tokenizer
    tokenizer.no_padding()
    tokenizer.enable_truncation(module.max_tokens)
    tokenizer.save(str(folder / TOKENIZER))
    return convert(module, example, check, ["tokens"], folder / TEXT_GRAPH, int8)


def export_head(model_folder: Path, manifest: Manifest, folder: Path) -> float:
    """Always in float: the head is small, and its edges are what a search is judged by."""
    network = load_network(model_folder, manifest)
    tower = network.alignment.frames
    example, check = (
        {
            "frames": (tower.mean + tower.deviation * _noise(length, manifest.audio_width)).half(),
            "tokens": _noise(queries, tokens, manifest.text_width),
            "token_mask": torch.arange(tokens) < tokens - torch.arange(queries)[:, None],
        }
        for length, queries, tokens in ((200, 3, 7), (11, 1, 4))
    )
    outputs = ["scores"] if network.duration_prior() is None else ["scores", "duration"]
    return convert(_Scores(network).eval(), example, check, outputs, folder / HEAD_GRAPH)


class _Scores(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, frames: Tensor, tokens: Tensor, token_mask: Tensor) -> tuple[Tensor, ...]:
        scores = self.network.read_one(frames, tokens, token_mask).scores
        prior = self.network.duration_prior()
        return (scores,) if prior is None else (scores, prior)


def _noise(*shape: int) -> Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))
