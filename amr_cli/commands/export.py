"""`amr export`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Option

from amr_cli.commands import options
from amr_cli.model.manifest import Precision
from amr_cli.model.stored import DEFAULT_MODEL, locate
from amr_cli.support.extras import require_extra
from amr_cli.support.files import remove_partials, require_absent

log = logging.getLogger(__name__)


def export(
    out: Annotated[Path, Option(help="A new folder.")],
    precision: Annotated[
        Precision, Option(help="The precision of the encoders' weights.")
    ] = "int8",
    model_name: options.ModelName = DEFAULT_MODEL,
) -> None:
    """Write a model as ONNX, to search without torch or a network."""
    require_absent(out)
    remove_partials(out)
    model = locate(model_name)
    require_extra("train", "amr export")
    from amr_cli.model.onnx.export import export_model

    for graph, error in export_model(model, out, precision).items():
        log.info("%s: reloaded, and within %.2g of torch in relative error", graph, error)
    log.info("search with: amr search --model %s AUDIO QUERY", out)
