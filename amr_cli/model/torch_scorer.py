"""The network run by torch: on a GPU, during training, or for its DETR branch."""

import numpy as np
import torch
from torch import Tensor, nn

from amr_cli.crf.spans import Ranked
from amr_cli.encoders.recording import STATES, Recording
from amr_cli.model.manifest import Manifest
from amr_cli.model.scorer import Scorer, Step
from amr_cli.network import steps
from amr_cli.network.detr import edges
from amr_cli.network.network import Network
from amr_cli.support.arrays import Floats
from amr_cli.support.errors import AmrError
from amr_cli.support.timeline import clock


class TorchScorer(Scorer):
    def __init__(self, network: Network, manifest: Manifest) -> None:
        self._network = network
        modules = steps.Embed(network), steps.Vectors(network), steps.Scores(network)
        embed, vectors, scores = map(self._on_arrays, modules)
        super().__init__(manifest, embed, vectors, scores)

    @torch.inference_mode()
    def proposals(self, recording: Recording, alignment: Floats, tokens: Floats | None) -> Ranked:
        assert self._network.detr and self.settings.detr
        if len(alignment) > (limit := self.settings.detr.max_frames):
            raise AmrError(
                f"the DETR branch takes at most {clock(limit / self.manifest.frame_rate, 0)} of "
                "audio; use another --decoder, or --start and --end"
            )
        states, mask = steps.batch_of_one(self._tensor(self.embedded(recording)[STATES]))
        words = steps.batch_of_one(self._tensor(self._tokens(tokens)))
        memory = self._network.memory(states, self._tensor(alignment)[None], mask, *words)
        found = self._network.detr(memory, mask)
        spans = edges(found.spans[-1, 0]).clamp(0, 1) * len(alignment)
        chances = found.logits[-1, 0].sigmoid()
        return Ranked.sorting(spans.cpu().numpy().astype(np.float64), chances.cpu().numpy())

    def _on_arrays(self, module: nn.Module) -> Step:
        @torch.inference_mode()
        def step(**arrays: Floats) -> list[Floats]:
            outputs = module(**{name: self._tensor(array) for name, array in arrays.items()})
            return [output.cpu().numpy() for output in outputs]

        return step

    def _tensor(self, array: Floats) -> Tensor:
        return torch.tensor(array, device=self._network.alignment.bias.device)
