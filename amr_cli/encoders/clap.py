"""CLAP, whose audio and text vectors share one space."""

import math
from functools import cache

import numpy as np
import torch
from transformers import AutoTokenizer, ClapFeatureExtractor, ClapModel

from amr_cli.encoders.hub import fetch, quiet_transformers
from amr_cli.encoders.interface import require_fits
from amr_cli.encoders.recording import FRAMES
from amr_cli.encoders.specs import ClapAudioSpec, ClapTextSpec, EncoderSpec
from amr_cli.support.arrays import Floats
from amr_cli.support.errors import AmrError

CONTEXT_SECONDS = 2


@cache
def _load(source: str, revision: str | None, device: str) -> ClapModel:
    quiet_transformers()
    model = ClapModel.from_pretrained(fetch(source, revision), dtype=torch.float32)
    if model.audio_model.config.enable_fusion:
        raise AmrError(f"{source}: a fused CLAP's output depends on its batch; use an unfused one")
    torch.nn.Module.to(model, device)
    return model


def similarity_scale(spec: EncoderSpec, device: str) -> float:
    """The factor that CLAP learnt for turning a cosine into a logit."""
    return math.exp(_load(spec.source, spec.revision, device).logit_scale_a.item())


class ClapAudioEncoder:
    """CLAP gives one vector a clip, so each frame is the vector of a short clip around it."""

    stream = FRAMES
    threads = 1

    def __init__(self, spec: ClapAudioSpec, device: str) -> None:
        self.framing = spec.framing
        self.identity = f"{spec.identity()}-float"
        self._device = device
        self._model = _load(spec.source, spec.revision, device)
        self._extractor = ClapFeatureExtractor.from_pretrained(fetch(spec.source, spec.revision))

    @torch.inference_mode()
    def encode(self, window: Floats) -> Floats:
        rate, hop = self.framing.sample_rate, self.framing.hop
        reach = CONTEXT_SECONDS * rate // 2
        levelled = window * (0.5 / max(np.abs(window).max(), 1e-8))
        clips = [
            levelled[max(centre - reach, 0) : centre + reach]
            for centre in range(hop // 2, len(window), hop)
        ]
        # No clip reaches the 10 s at which the extractor would crop at random.
        spectra = self._extractor(
            clips, sampling_rate=rate, truncation="rand_trunc", return_tensors="pt"
        )["input_features"]
        output = self._model.get_audio_features(spectra.to(self._device, torch.float32))
        frames: Floats = output.pooler_output.cpu().numpy()
        return frames


class ClapTextEncoder:
    """The projected sentence vector stands as the only token."""

    def __init__(self, spec: ClapTextSpec, device: str) -> None:
        self._device = device
        self._model = _load(spec.source, spec.revision, device)
        self._tokenizer = AutoTokenizer.from_pretrained(fetch(spec.source, spec.revision))

    @torch.inference_mode()
    def encode(self, text: str) -> Floats:
        token_ids = self._tokenizer(text)["input_ids"]
        # RoBERTa's position table begins with two unused rows.
        require_fits(text, token_ids, self._model.text_model.config.max_position_embeddings - 2)
        output = self._model.get_text_features(torch.tensor([token_ids], device=self._device))
        vector: Floats = output.pooler_output.cpu().numpy()
        return vector
