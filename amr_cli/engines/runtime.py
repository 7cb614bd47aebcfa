"""Choosing what runs the encoders: ONNX Runtime where it can, torch where it must."""

import logging
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from amr_cli.encoders.interface import AudioEncoder, AudioSpec, TextEncoder, TextSpec
from amr_cli.engines.onnx_encoders import ExportedAudioEncoder, ExportedTextEncoder
from amr_cli.engines.prepared import prepare
from amr_cli.support.errors import AmrError

log = logging.getLogger(__name__)

Engine = Literal["auto", "torch"]


@dataclass(frozen=True)
class Runtime:
    device: str = "auto"
    engine: Engine = "auto"

    def torch_device(self) -> str:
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
        # Asking torch takes seconds, so it is asked only where NVIDIA's driver is present.
        return not os.path.exists("/proc/driver/nvidia") or self.torch_device() == "cpu"

    def graphs(
        self, what: str, source: str, identity: str, build: Callable[[Path], object]
    ) -> Path | None:
        """The prepared folder of one part of a model, or None if torch has to run that part."""
        try:
            return prepare(what, source, identity, build) if self.fast else None
        except OSError as error:
            log.warning("cannot keep the fast %s (%s); using torch", what, error.strerror or error)
            return None

    def audio_encoder(self, spec: AudioSpec) -> AudioEncoder:
        if spec.kind == "clap":
            from amr_cli.encoders.clap import ClapAudioEncoder

            return ClapAudioEncoder(spec, self.torch_device())

        def build(folder: Path) -> None:
            from amr_cli.engines.tracing import export_audio_encoder

            export_audio_encoder(spec, folder, int8=True)

        identity = f"{spec.identity()}-int8"
        if folder := self.graphs("audio encoder", spec.source, identity, build):
            return ExportedAudioEncoder(folder, spec, identity)
        from amr_cli.encoders.whisper import WhisperEncoder

        return WhisperEncoder(spec, self.torch_device())

    def text_encoder(self, spec: TextSpec) -> TextEncoder:
        if spec.kind == "clap":
            from amr_cli.encoders.clap import ClapTextEncoder

            return ClapTextEncoder(spec, self.torch_device())

        def build(folder: Path) -> None:
            from amr_cli.engines.tracing import export_text_encoder

            export_text_encoder(spec, folder, int8=True)

        if folder := self.graphs("text encoder", spec.source, f"{spec.identity()}-int8", build):
            return ExportedTextEncoder(folder)
        from amr_cli.encoders.sentence import SentenceEncoder

        return SentenceEncoder(spec, self.torch_device())
