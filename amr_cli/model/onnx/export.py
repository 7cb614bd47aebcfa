"""A self-contained folder that searches without torch or a network."""

import shutil
from pathlib import Path

from amr_cli.model.known_sounds import KNOWN_SOUNDS
from amr_cli.model.manifest import Export, Precision
from amr_cli.model.onnx import tracing
from amr_cli.model.stored import StoredModel
from amr_cli.support.errors import AmrError
from amr_cli.support.files import atomic


def export_model(model: StoredModel, out: Path, precision: Precision) -> dict[str, float]:
    """Returns each graph's relative error against torch, measured on the written file."""
    encoders, manifest = model.encoders, model.manifest
    if model.tagger or not encoders.exports:
        raise AmrError(f"{model.name}: its encoders run only in torch, and cannot be exported")
    if not manifest.network.crf:
        raise AmrError(f"{model.name}: has only a DETR branch, which is not exported")
    decoder = manifest.decoding.decoder.replace("detr", "marginal")
    changes = {
        "export": Export(
            precision=precision, audio_identity=f"{encoders.audio.identity()}-{precision}-export"
        ),
        "network": manifest.network.model_copy(update={"detr": None}),
        "decoding": manifest.decoding.model_copy(update={"decoder": decoder}),
    }
    with atomic(out) as folder:
        folder.mkdir()
        errors = (
            tracing.whole_network(model, folder)
            | tracing.network_steps(model, folder)
            | tracing.audio_encoder(encoders.audio, folder, precision == "int8")
            | tracing.text_encoder(encoders.text, folder, precision == "int8")
        )
        if (model.folder / KNOWN_SOUNDS).exists():
            shutil.copyfile(model.folder / KNOWN_SOUNDS, folder / KNOWN_SOUNDS)
        manifest.model_copy(update=changes).write(folder)
    return errors
