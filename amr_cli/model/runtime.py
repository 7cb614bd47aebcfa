"""Choosing what runs each part of a model: ONNX Runtime where it can, torch where it must."""

import ctypes
import logging
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, cast

from amr_cli.encoders.interface import AudioEncoder, TextEncoder
from amr_cli.encoders.specs import AudioSpec, EncoderSpec
from amr_cli.model.onnx.parts import AudioPart, NetworkPart, Part, TextPart, parts_of
from amr_cli.model.onnx.sessions import OnnxAudioEncoder, OnnxTextEncoder, onnx_scorer
from amr_cli.model.scorer import Scorer
from amr_cli.model.stored import StoredModel
from amr_cli.support.errors import AmrError
from amr_cli.support.extras import has_extra, require_extra

log = logging.getLogger(__name__)

Engine = Literal["auto", "torch"]


@dataclass(frozen=True)
class Runtime:
    device: str = "auto"
    engine: Engine = "auto"
    model_folder: Path | None = None
    """It may hold templates of the model's graphs."""

    def torch_device(self) -> str:
        if self.engine == "torch":
            require_extra("train", "--engine torch")
        elif self.device not in ("auto", "cpu"):
            require_extra("train", f"--device {self.device}")
        require_extra("train", "this model or decoder, which runs only in torch,")
        import torch

        if self.device == "auto":
            return "cuda" if torch.cuda.is_available() else "cpu"
        try:
            torch.zeros(1, device=self.device).cpu()
        except (RuntimeError, AssertionError, ImportError) as error:
            raise AmrError(f"the device {self.device!r} is not available; try cpu") from error
        return self.device

    @property
    def fast(self) -> bool:
        """Whether to use the ONNX graphs."""
        if self.engine == "torch":
            return False
        if self.device != "auto":
            return self.device == "cpu"
        # Importing torch takes seconds, so it is asked only where it could find a GPU.
        return not (has_extra("train") and _has_cuda_driver()) or self.torch_device() == "cpu"

    def audio_encoder(self, spec: AudioSpec) -> AudioEncoder:
        if spec.exports and (folder := self._graphs(AudioPart(spec))):
            return OnnxAudioEncoder(folder, spec.framing, f"{spec.identity()}-int8")
        return cast(AudioEncoder, spec.load(self.torch_device()))

    def text_encoder(self, spec: EncoderSpec) -> TextEncoder:
        if spec.exports and (folder := self._graphs(TextPart(spec))):
            return OnnxTextEncoder(folder)
        return cast(TextEncoder, spec.load(self.torch_device()))

    def scorer(self, model: StoredModel, slots: bool = False) -> Scorer:
        """With `slots`, the DETR branch runs too, which only torch can do."""
        if parts_of(model) and not slots and (folder := self._graphs(NetworkPart(model))):
            return onnx_scorer(folder, model.manifest)
        device = self.torch_device()
        from amr_cli.model.torch_scorer import TorchScorer
        from amr_cli.model.weights import load_network

        return TorchScorer(load_network(model).to(device), model.manifest)

    def _graphs(self, part: Part) -> Path | None:
        """The part's prepared folder, or None if torch has to run it."""
        try:
            return part.prepared(self.model_folder) if self.fast else None
        except OSError as error:
            reason = error.strerror or error
            if not has_extra("train"):
                raise AmrError(
                    f"cannot keep the {part.what} in the cache ({reason}); "
                    "make room there, or name another folder in AMR_CACHE_DIR"
                ) from error
            log.warning("cannot keep the fast %s (%s); using torch", part.what, reason)
            return None


def _has_cuda_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True
