"""The network that a run starts from: random, or another model's."""

import logging

import numpy as np
import torch

from amr_cli.model.manifest import Manifest
from amr_cli.model.stored import StoredModel
from amr_cli.model.weights import build_network, load_network
from amr_cli.network.lexicon import Lexicon
from amr_cli.network.network import Network
from amr_cli.support.errors import AmrError
from amr_cli.training.batches import Batches
from amr_cli.training.data import TrainingData
from amr_cli.training.wording import fill_lexicon

log = logging.getLogger(__name__)

BATCHES_FOR_STATISTICS = 12
ONE_ROW_A_SOUND = tuple(
    f"alignment.captions.{name}" for name in ("centroids", "vectors", "corrections")
)


def starting_network(
    manifest: Manifest,
    data: TrainingData,
    batches: Batches,
    init: StoredModel | None,
    fresh: tuple[str, ...],
) -> Network:
    torch.manual_seed(batches.seed)
    network = build_network(manifest)
    _standardise(network, batches)
    known = _inherit(network, init, fresh) if init else 0
    if isinstance(lexicon := network.alignment.captions, Lexicon):
        fill_lexicon(lexicon, manifest.rows, known, data)
    return network


def freeze(network: Network, parts: tuple[str, ...]) -> None:
    for part in parts:
        if not any(name == part for name, _ in network.named_modules()):
            raise AmrError(f"schedule.frozen names {part}, which this network does not have")
        network.get_submodule(part).requires_grad_(False)
    if "alignment.frames" in parts:
        # The scale and bias belong to the frames too: moving them would shift every sound.
        network.alignment.log_scale.requires_grad_(False)
        network.alignment.bias.requires_grad_(False)
    if not any(weight.requires_grad for weight in network.parameters()):
        raise AmrError("schedule.frozen leaves nothing to train")


def _standardise(network: Network, batches: Batches) -> None:
    """An encoder's channels differ in scale by orders of magnitude."""
    drawn = map(batches.draw, range(BATCHES_FOR_STATISTICS))
    frames = torch.from_numpy(np.concatenate([batch.frames[batch.mask] for batch in drawn])).float()
    tower = network.alignment.frames
    tower.deviation.copy_(frames.std(0, correction=0).clamp(min=1e-3))
    tower.mean.copy_(frames.mean(0))


def _inherit(network: Network, init: StoredModel, fresh: tuple[str, ...]) -> int:
    """Returns how many of the lexicon's sounds came with the weights."""
    own = network.state_dict()
    inherited = {
        name: tensor
        for name, tensor in load_network(init).state_dict().items()
        if name in own and not name.startswith(fresh)
    }
    for name, tensor in inherited.items():
        target = own[name][: len(tensor)] if name in ONE_ROW_A_SOUND else own[name]
        if target.shape != tensor.shape:
            raise AmrError(
                f"--init {init.name}: its {name} has another shape than this run needs; "
                "use the same features and [network], or list that part in schedule.fresh"
            )
        target.copy_(tensor)
    if new := {name.split(".")[0] for name in own.keys() - inherited.keys()}:
        log.info("starting afresh in: %s", ", ".join(sorted(new)))
    return len(inherited.get(ONE_ROW_A_SOUND[0], ()))
