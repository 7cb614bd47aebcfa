"""A self-contained folder that searches without torch or a network."""

import shutil
from pathlib import Path

from amr_cli.engines.onnx_encoders import AUDIO_GRAPH, TEXT_GRAPH
from amr_cli.engines.tracing import export_audio_encoder, export_head, export_text_encoder
from amr_cli.search.model import Model
from amr_cli.store.known_sounds import KNOWN_SOUNDS
from amr_cli.store.manifest import HEAD_GRAPH, Export
from amr_cli.support.errors import AmrError
from amr_cli.support.files import atomic


def export_model(model: Model, out: Path, int8: bool) -> dict[str, float]:
    """Returns each graph's relative error against torch, measured on the written file."""
    encoders, manifest = model.encoders, model.manifest
    if model.folder is None or "clap" in (encoders.audio.kind, encoders.text.kind):
        raise AmrError(f"{model.name}: CLAP runs only in torch, and cannot be exported")
    if manifest.network and not manifest.network.crf:
        raise AmrError(f"{model.name}: has only a DETR branch, which is not exported")
    precision = "int8" if int8 else "float"
    export = Export.model_validate(
        {
            "precision": precision,
            "audio_identity": f"{encoders.audio.identity()}-{precision}-export",
        }
    )
    with atomic(out) as folder:
        folder.mkdir()
        errors = {
            HEAD_GRAPH: export_head(model.folder, manifest, folder),
            AUDIO_GRAPH: export_audio_encoder(encoders.audio, folder, int8),
            TEXT_GRAPH: export_text_encoder(encoders.text, folder, int8),
        }
        if (model.folder / KNOWN_SOUNDS).exists():
            shutil.copyfile(model.folder / KNOWN_SOUNDS, folder / KNOWN_SOUNDS)
        network = manifest.network and manifest.network.model_copy(update={"detr": None})
        decoding = model.decoding("marginal" if manifest.decoding.decoder == "detr" else None)
        changes = {"export": export, "network": network, "decoding": decoding}
        manifest.model_copy(update=changes).write(folder)
    return errors
