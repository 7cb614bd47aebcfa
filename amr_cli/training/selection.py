"""Keeping the best network of a run as a model that can search."""

import logging
from dataclasses import dataclass, replace

import numpy as np
import torch

from amr_cli.model.known_sounds import KnownSounds
from amr_cli.model.manifest import Manifest
from amr_cli.model.weights import save_network
from amr_cli.network.network import Network
from amr_cli.support.arrays import Floats
from amr_cli.training.batches import Batches
from amr_cli.training.run_folder import RunFolder
from amr_cli.training.validation import Validator, summary

log = logging.getLogger(__name__)

QUERIES_TO_KEEP_THE_START = 100
SAMPLED_BATCHES = 50
FRAMES_A_BATCH = 60


@dataclass(frozen=True)
class ModelSelector:
    validator: Validator
    batches: Batches
    folder: RunFolder
    same_embeddings: bool
    """Whether the run leaves the frame tower as it was in the model that it started from."""

    def review(self, network: Network, step: int, best: float) -> float:
        known = self.validator.known
        if known and not (self.same_embeddings and len(known.embeddings)):
            known = replace(known, embeddings=self._embeddings(network.eval()))
        figures, manifest = replace(self.validator, known=known).validate(network)
        merit: float = figures["R1@0.7"] + figures["mAP"]
        # The starting model stays if training does harm, but a few queries cannot show that.
        competes = step > 0 or figures["queries"] >= QUERIES_TO_KEEP_THE_START
        is_best = competes and merit >= best
        when = f"step {step}" if step else "before training"
        log.info("%s: %s%s", when, summary(figures), " (best so far)" * is_best)
        self.folder.log({"step": step, "validation": figures, "kept": is_best})
        if is_best:
            self._keep(network, manifest, known)
        return merit if competes else best

    def _keep(self, network: Network, manifest: Manifest, known: KnownSounds | None) -> None:
        if known:
            known.write(self.folder.path)
        save_network(self.folder.path, network)
        manifest.write(self.folder.path)

    @torch.inference_mode()
    def _embeddings(self, network: Network) -> Floats:
        rng, device = np.random.default_rng(0), network.alignment.bias.device
        sampled = []
        for batch in map(self.batches.draw, range(SAMPLED_BATCHES)):
            frames, mask = (torch.as_tensor(a, device=device) for a in (batch.frames, batch.mask))
            embeddings = network.alignment.frames(frames, mask)[1][mask].cpu().numpy()
            sampled.append(rng.permutation(embeddings)[:FRAMES_A_BATCH])
        return np.concatenate(sampled)
