"""The network run by torch: on a GPU, during training, or for its DETR branch."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from amr_cli.crf.spans import Ranked
from amr_cli.engines.scorer import NetworkHead, pad_batch
from amr_cli.moments.evidence import Evidence
from amr_cli.network.detr import edges
from amr_cli.network.network import Network, Reading
from amr_cli.store.manifest import Manifest
from amr_cli.support.arrays import Bools, Floats
from amr_cli.support.errors import AmrError
from amr_cli.support.timeline import clock


class TorchHead(NetworkHead):
    def __init__(self, network: Network, manifest: Manifest) -> None:
        super().__init__(manifest)
        self._network = network
        self._frame_rate = manifest.frame_rate

    @torch.inference_mode()
    def evidence(self, frames: Floats, queries: Sequence[Floats], slots: bool) -> list[Evidence]:
        if not (slots and self._network.detr and self.settings.detr):
            return super().evidence(frames, queries, slots)
        if len(frames) > (limit := self.settings.detr.max_frames):
            raise AmrError(
                f"the DETR branch takes at most {clock(limit / self._frame_rate, 0)} of audio; "
                "use another --decoder, or --start and --end"
            )
        self._require_own(frames, queries)
        reading = self._reading(frames, *pad_batch(queries))
        found = self._network.detr(reading.memory, torch.ones_like(reading.memory[..., 0]).bool())
        spans = (edges(found.spans[-1]).clamp(0, 1) * len(frames)).cpu().numpy().astype(np.float64)
        chances = found.logits[-1].sigmoid().cpu().numpy()
        return [
            replace(self._read(scores, *self._prior()), slots=Ranked.sorting(*proposals))
            for scores, *proposals in zip(reading.scores.cpu().numpy(), spans, chances, strict=True)
        ]

    @torch.inference_mode()
    def _run(self, frames: Floats, tokens: Floats, token_mask: Bools) -> Sequence[Floats]:
        return [self._reading(frames, tokens, token_mask).scores.cpu().numpy(), *self._prior()]

    def _reading(self, *inputs: Floats | Bools) -> Reading:
        device = self._network.alignment.bias.device
        return self._network.read_one(*(torch.tensor(array, device=device) for array in inputs))

    def _prior(self) -> list[Floats]:
        prior = self._network.duration_prior()
        return [] if prior is None else [prior.cpu().numpy()]
