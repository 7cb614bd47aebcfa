"""A network's weights, as safetensors."""

from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError

from amr_cli.model.manifest import WEIGHTS, Manifest
from amr_cli.model.stored import StoredModel
from amr_cli.network.network import Network
from amr_cli.support.errors import AmrError
from amr_cli.support.files import atomic


def build_network(manifest: Manifest) -> Network:
    return Network(manifest.audio_width, manifest.text_width, len(manifest.rows), manifest.network)


def load_network(model: StoredModel) -> Network:
    if model.manifest.export:
        raise AmrError(
            f"{model.name}: an exported model only searches; use the one it was made from"
        )
    network, path = build_network(model.manifest), model.file(WEIGHTS)
    try:
        network.load_state_dict(safetensors.torch.load_file(path))
    except (SafetensorError, RuntimeError) as error:
        raise AmrError(f"{path}: damaged, or another model's") from error
    return network.eval()


def save_network(folder: Path, network: Network) -> None:
    """Matrices are nearly all of the size, and lose nothing that matters in half precision."""
    tensors = {
        name: (tensor.half() if tensor.ndim > 1 else tensor).cpu()
        for name, tensor in network.state_dict().items()
    }
    with atomic(folder / WEIGHTS) as scratch:
        scratch.write_bytes(safetensors.torch.save(tensors))
