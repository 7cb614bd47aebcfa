"""The three graphs of a model. Each function returns its graph's relative error."""

from pathlib import Path

import torch
from torch import Tensor

from amr_cli.encoders.exported import AUDIO_GRAPH, TEXT_GRAPH, TOKENIZER
from amr_cli.encoders.interface import WINDOW_SECONDS, AudioSpec, TextSpec
from amr_cli.export.convert import convert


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


def _noise(*shape: int) -> Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))
