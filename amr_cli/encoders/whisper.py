"""The first layers of Whisper's encoder, from waveform to frames in one module."""

from collections.abc import Callable
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import WhisperFeatureExtractor, WhisperModel

from amr_cli.encoders.hub import fetch, quiet_transformers
from amr_cli.encoders.recording import FRAMES
from amr_cli.encoders.specs import WhisperSpec
from amr_cli.support.arrays import Floats
from amr_cli.support.errors import AmrError

WINDOW_RMS = 0.05  # About the level of the speech that Whisper was trained on.
SILENCE_RMS = 1e-8


class LogMel(nn.Module):
    """Whisper's spectrogram, of a window that is first brought to a fixed level.

    The level depends on the window alone, so gain does not matter and audio can stream.
    The transform is a convolution, which every ONNX runtime has and int8 leaves alone.
    """

    fourier: Tensor
    mel: Tensor

    def __init__(self, extractor: WhisperFeatureExtractor) -> None:
        super().__init__()
        self.size, self.hop = extractor.n_fft, extractor.hop_length
        basis = torch.fft.rfft(torch.diag(torch.hann_window(self.size, dtype=torch.float64))).T
        self.register_buffer("fourier", torch.cat([basis.real, basis.imag])[:, None].float())
        self.register_buffer("mel", torch.tensor(extractor.mel_filters).T[..., None].float())

    def forward(self, samples: Tensor) -> Tensor:
        """(samples,) -> (1, mels, samples / hop)"""
        samples = samples - samples.mean()
        samples = samples * (WINDOW_RMS / samples.square().mean().sqrt().clamp(min=SILENCE_RMS))
        margins = self.size // 2, self.size // 2 - self.hop
        padded = functional.pad(samples[None, None], margins, mode="reflect")
        real, imaginary = functional.conv1d(padded, self.fourier, stride=self.hop).chunk(2, dim=1)
        bels = functional.conv1d(real * real + imaginary * imaginary, self.mel).clamp(1e-10).log10()
        return (torch.maximum(bels, bels.max() - 8) + 4) / 4


class WhisperFrames(nn.Module):
    def __init__(self, spec: WhisperSpec) -> None:
        super().__init__()
        quiet_transformers()
        folder = fetch(spec.source, spec.revision)
        encoder = WhisperModel.from_pretrained(folder, dtype=torch.float32).encoder
        if max(spec.layers) > len(encoder.layers):
            raise AmrError(f"{spec.source} has only {len(encoder.layers)} layers")
        self.spec = spec
        self.log_mel = LogMel(WhisperFeatureExtractor.from_pretrained(folder))
        self.stem = nn.Sequential(encoder.conv1, nn.GELU(), encoder.conv2, nn.GELU())
        self.positions = encoder.embed_positions.weight
        self.layers = nn.ModuleList(encoder.layers[: max(spec.layers)])
        self.eval().requires_grad_(False)

    def forward(self, samples: Tensor) -> Tensor:
        """(samples,) -> (frames, poolings * layers * width, and 2 * mels with the spectrum)"""
        mels = self.log_mel(samples)
        hidden = self.stem(mels).transpose(1, 2)
        positions = self.positions[: hidden.shape[1]]
        if self.spec.halved:
            hidden, positions = hidden.unflatten(1, (-1, 2)).mean(2), positions[::2]
        hidden = hidden + positions
        kept = []
        for number, layer in enumerate(self.layers, start=1):
            hidden = layer(hidden, None)
            if number in self.spec.layers:
                # Without the position embedding, so that a frame's place in its window is hidden.
                kept.append(hidden[0] - positions)
        states = torch.cat(kept, dim=1)
        frames = states.reshape(-1, self.spec.framing.hop // self.spec.hop_step, states.shape[1])
        pools: dict[str, Callable[..., Tensor]] = {"mean": torch.mean, "max": torch.amax}
        features = [pools[name](frames, dim=1) for name in self.spec.pooling]
        if self.spec.spectrum:
            spectra = mels[0].T.reshape(
                -1, self.spec.framing.hop // self.log_mel.hop, mels.shape[1]
            )
            features += [pool(spectra, dim=1) for pool in pools.values()]
        return torch.cat(features, dim=1)


class WhisperEncoder:
    stream = FRAMES
    threads = 1  # torch spreads each window over the cores itself.

    def __init__(self, spec: WhisperSpec, device: str) -> None:
        self.spec, self.framing = spec, spec.framing
        self.identity = f"{spec.identity()}-float"
        self._device = device

    @cached_property
    def module(self) -> WhisperFrames:
        return WhisperFrames(self.spec).to(self._device)

    @torch.inference_mode()
    def encode(self, window: Floats) -> Floats:
        frames: Floats = self.module(torch.tensor(window, device=self._device)).cpu().numpy()
        return frames
