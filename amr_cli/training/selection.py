"""Keeping the best network of a run as a model that can search."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from amr_cli.model.known_sounds import KnownSounds
from amr_cli.model.manifest import Manifest
from amr_cli.model.weights import save_network
from amr_cli.network.network import Network
from amr_cli.support.arrays import Floats
from amr_cli.support.errors import counted
from amr_cli.training.batches import Batches
from amr_cli.training.run_folder import RunFolder
from amr_cli.training.validation import Validator, summary

log = logging.getLogger(__name__)

QUERIES_TO_KEEP_THE_START = 100
SAMPLED_BATCHES = 50
FRAMES_A_BATCH = 60
CLEAR_POINTS = 5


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


def comparison(validations: Sequence[Mapping[str, Any]], start: str) -> str | None:
    """One sentence on whether the model that was kept beats the one that the run began with."""
    kept = [record for record in validations if record["kept"]]
    if not kept or validations[0]["step"]:
        return None
    before, after = validations[0]["validation"], kept[-1]["validation"]
    if not kept[-1]["step"]:
        return f"training did not improve on {start}, so the new model has its weights"
    figures = [
        f"{name} went from {before[key] * scale:.0f}% to {after[key] * scale:.0f}%"
        for name, key, scale in (
            ("the first answer's accuracy", "R1@0.5", 1),
            ("its mean confidence", "mean_confidence", 100),
        )
    ]
    gains = (
        after["R1@0.5"] - before["R1@0.5"],
        100 * (after["mean_confidence"] - before["mean_confidence"]),
    )
    if min(gains) <= -CLEAR_POINTS:
        verdict = "is not clearly better than" if max(gains) >= CLEAR_POINTS else "is worse than"
    else:
        verdict = "is better than" if max(gains) >= CLEAR_POINTS else "is about as good as"
    held_out = counted(after["queries"], "held-out trial")
    return f"the new model {verdict} {start}: on {held_out}, {' and '.join(figures)}"
