"""MS-CLAP 2023 before its projections, which is what the public benchmarks' feature files hold.

The published checkpoint is loaded into transformers' own HTS-AT and GPT-2.
"""

import pickle
import re
from pathlib import Path

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from transformers import ClapAudioConfig, ClapAudioModel, GPT2Config, GPT2Model

from amr_cli.encoders.hub import fetch_file
from amr_cli.encoders.interface import require_fits
from amr_cli.encoders.recording import FRAMES
from amr_cli.encoders.specs import EncoderSpec, MsClapAudioSpec, MsClapTextSpec
from amr_cli.support.arrays import Floats, unit_rows
from amr_cli.support.errors import AmrError

CHECKPOINT = "CLAP_weights_2023.pth"
AUDIO_PREFIX, TEXT_PREFIX = "audio_encoder.base.htsat.", "caption_encoder.base."
MEL_FILTERS = "logmel_extractor.melW"
FFT_SIZE, HOP = 1024, 320
HTSAT_NAMES = {
    "bn0": "batch_norm",
    "norm1": "layernorm_before",
    "norm2": "layernorm_after",
    "attn.proj": "attention.output.dense",
    "attn": "attention.self",
    "mlp.fc1": "intermediate.dense",
    "mlp.fc2": "output.dense",
}
"""The checkpoint's names for its parts, and transformers'."""

TOKENIZER_SOURCE, TOKENIZER = "openai-community/gpt2", "tokenizer.json"
PADDING, ENDING = "!", " <|endoftext|>"
MAX_TOKENS, HEAD_WIDTH = 77, 64


class MsClapAudioEncoder:
    """Each second is heard alone, at the level that it was recorded at."""

    stream = FRAMES
    threads = 1

    def __init__(self, spec: MsClapAudioSpec, device: str) -> None:
        self.framing, self.identity = spec.framing, f"{spec.identity()}-float"
        self._device = device
        path, tensors = _checkpoint(spec, AUDIO_PREFIX, MEL_FILTERS)
        # They were made for 32 kHz and are used at 44.1, so they are read rather than computed.
        self._mel_filters = tensors[MEL_FILTERS].float().to(device)
        self._model = ClapAudioModel(ClapAudioConfig())
        _fill(self._model.audio_encoder, _as_transformers(tensors), path)
        nn.Module.to(self._model.eval(), device)

    def encode(self, window: Floats) -> Floats:
        return unit_rows(self.embeddings(window.reshape(-1, self.framing.hop)))

    @torch.inference_mode()
    def embeddings(self, clips: Floats) -> Floats:
        """(clips, samples) -> (clips, 768)"""
        taper = torch.hann_window(FFT_SIZE, device=self._device)
        samples = torch.tensor(clips, device=self._device)
        spectra = torch.stft(samples, FFT_SIZE, HOP, window=taper, return_complex=True)
        decibels = 10 * (spectra.abs().square().mT @ self._mel_filters).clamp(1e-10).log10()
        embeddings: Floats = self._model(decibels[:, None]).pooler_output.cpu().numpy()
        return embeddings


class MsClapTextEncoder:
    def __init__(self, spec: MsClapTextSpec, device: str) -> None:
        self._device, self._padded_to = device, spec.padded_to
        path, tensors = _checkpoint(spec, TEXT_PREFIX, "wte.weight")
        words, width = tensors["wte.weight"].shape
        layers = sum(name.endswith("ln_1.weight") for name in tensors)
        self._model = GPT2Model(
            GPT2Config(vocab_size=words, n_embd=width, n_layer=layers, n_head=width // HEAD_WIDTH)
        )
        _fill(self._model, tensors, path)
        nn.Module.to(self._model.eval(), device)
        # The checkpoint comes without one, but a folder may bring it, to work offline.
        source = spec.source if Path(spec.source, TOKENIZER).exists() else TOKENIZER_SOURCE
        self._tokenizer = Tokenizer.from_file(str(fetch_file(source, TOKENIZER)))
        self._tokenizer.add_special_tokens([PADDING])

    def encode(self, text: str) -> Floats:
        return unit_rows(self.states(text))

    @torch.inference_mode()
    def states(self, text: str) -> Floats:
        """(tokens, 768)"""
        tokens = self._tokenizer.encode(text + ENDING)
        require_fits(text, tokens.ids, MAX_TOKENS)
        tokens.pad(self._padded_to, pad_id=self._tokenizer.token_to_id(PADDING))
        ids, mask = torch.tensor([[tokens.ids], [tokens.attention_mask]], device=self._device)
        states: Floats = self._model(ids, attention_mask=mask).last_hidden_state[0].cpu().numpy()
        return states


def _checkpoint(spec: EncoderSpec, prefix: str, needed: str) -> tuple[Path, dict[str, Tensor]]:
    """The tensors under `prefix`. Nothing but tensors is unpickled, so no code in it can run."""
    path = fetch_file(spec.source, CHECKPOINT, spec.revision)
    try:
        stored = torch.load(path, "cpu", weights_only=True)["model"]
        stored[prefix + needed]
    except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError, TypeError) as error:
        raise _not_msclap(path) from error
    return path, {k.removeprefix(prefix): v for k, v in stored.items() if k.startswith(prefix)}


def _as_transformers(htsat: dict[str, Tensor]) -> dict[str, Tensor]:
    parts = re.compile(rf"\b(?:{'|'.join(map(re.escape, HTSAT_NAMES))})\b")
    renamed: dict[str, Tensor] = {}
    for name, tensor in htsat.items():
        name = parts.sub(lambda part: HTSAT_NAMES[part[0]], name)
        if "qkv" in name:
            roles = (name.replace("qkv", role) for role in ("query", "key", "value"))
            renamed.update(zip(roles, tensor.chunk(3), strict=True))
        else:
            renamed[name] = tensor
    return renamed


def _fill(module: nn.Module, tensors: dict[str, Tensor], path: Path) -> None:
    """Every weight must be found. Classifiers and stored masks are left over."""
    try:
        module.load_state_dict({name: tensors[name] for name in module.state_dict()})
    except (KeyError, RuntimeError) as error:
        raise _not_msclap(path) from error


def _not_msclap(path: Path) -> AmrError:
    return AmrError(f"{path}: damaged, or not the plain weights of MS-CLAP 2023; get it again")
