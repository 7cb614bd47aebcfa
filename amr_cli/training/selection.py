"""Keeping the best network of a run as a model that can search."""

import logging
from dataclasses import dataclass

import numpy as np
import torch

from amr_cli.network.network import Network
from amr_cli.store.known_sounds import KnownSounds
from amr_cli.store.manifest import Manifest
from amr_cli.store.weights import save_network
from amr_cli.support.arrays import Floats, unit_rows
from amr_cli.training.batches import Batches
from amr_cli.training.data import TrainingData
from amr_cli.training.run_folder import RunFolder
from amr_cli.training.validation import summary, validate

log = logging.getLogger(__name__)

SAMPLED_BATCHES = 50
FRAMES_A_BATCH = 60
CAPTIONS_A_SOUND = 16


@dataclass(frozen=True)
class ModelSelector:
    manifest: Manifest
    data: TrainingData
    batches: Batches
    folder: RunFolder
    recalibrate: bool
    inherited: KnownSounds | None
    """Of the model that the run started from, whose sounds come first in the manifest."""
    same_embeddings: bool
    """Whether the run leaves that model's frame tower as it is."""

    def review(self, network: Network, step: int, best: float) -> float:
        data = self.data
        figures, calibration = validate(
            network, self.manifest, data.source, data.validation, self.recalibrate
        )
        merit: float = figures["R1@0.7"] + figures["mAP"]
        when = f"step {step}" if step else "before training"
        log.info("%s: %s%s", when, summary(figures), " (best so far)" * (merit >= best))
        self.folder.log({"step": step, "validation": figures, "kept": merit >= best})
        if merit >= best:
            save_network(self.folder.path, network)
            if self.manifest.sounds:
                self._known_sounds(network).write(self.folder.path)
            self.manifest.model_copy(update={"calibration": calibration}).write(self.folder.path)
        return merit

    def _known_sounds(self, network: Network) -> KnownSounds:
        data, old = self.data, self.inherited
        worded = [
            (self.manifest.sounds.index(name), text)
            for name in data.sounds
            for text in (name, *data.vocabulary.own_captions(name)[:CAPTIONS_A_SOUND])
        ]
        captions = unit_rows(data.sentences([text for _, text in worded]))
        owners = np.array([owner for owner, _ in worded])
        if old:
            captions, owners = np.vstack([old.captions, captions]), np.append(old.owners, owners)
        embeddings = old.embeddings if old and self.same_embeddings else self._embeddings(network)
        return KnownSounds(captions, owners, embeddings)

    @torch.inference_mode()
    def _embeddings(self, network: Network) -> Floats:
        rng, device = np.random.default_rng(0), network.alignment.bias.device
        sampled = []
        for batch in map(self.batches.draw, range(SAMPLED_BATCHES)):
            frames, mask = (torch.as_tensor(a, device=device) for a in (batch.frames, batch.mask))
            embeddings = network.alignment.frames(frames, mask)[1][mask].cpu().numpy()
            sampled.append(rng.permutation(embeddings)[:FRAMES_A_BATCH])
        return np.concatenate(sampled)
