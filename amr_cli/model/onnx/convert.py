"""One torch module to one ONNX graph, checked against the module."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from amr_cli.model.onnx.graph_files import drop_notes, quantise, quiet
from amr_cli.model.onnx.sessions import Graph
from amr_cli.support.errors import AmrError

OPSET = 20
FLOAT_TOLERANCE = 1e-3
INT8_TOLERANCE = 0.3


def convert(
    module: nn.Module,
    example: Mapping[str, Tensor],
    check: Mapping[str, Tensor],
    outputs: Sequence[str],
    path: Path,
    int8: bool = False,
) -> dict[str, float]:
    """Write the graph, and return by its name the relative error on `check`.

    The axes on which `check` differs from `example` are left free.
    """
    with quiet():
        torch.onnx.export(
            module,
            tuple(example.values()),
            path,
            input_names=list(example),
            output_names=list(outputs),
            dynamic_shapes=tuple(_free_axes(example[name], check[name]) for name in example),
            opset_version=OPSET,
            external_data=False,
            verbose=False,
        )
    drop_notes(path)
    if int8:
        quantise(path)
    error = _relative_error(module, Graph(path), check)
    if not error <= (INT8_TOLERANCE if int8 else FLOAT_TOLERANCE):
        raise AmrError(f"{path.name} differs from its torch module by {error:.1%}; not keeping it")
    return {path.name: error}


def _free_axes(example: Tensor, check: Tensor) -> dict[int, object]:
    differing = [axis for axis in range(example.ndim) if example.shape[axis] != check.shape[axis]]
    return dict.fromkeys(differing, torch.export.Dim.DYNAMIC)


@torch.inference_mode()
def _relative_error(module: nn.Module, graph: Graph, inputs: Mapping[str, Tensor]) -> float:
    wanted = module(*inputs.values())
    wanted = [wanted] if isinstance(wanted, Tensor) else wanted
    expected = np.concatenate([tensor.numpy().ravel() for tensor in wanted])
    produced = graph(**{name: tensor.numpy() for name, tensor in inputs.items()})
    difference = np.concatenate([array.ravel() for array in produced]) - expected
    return float(np.linalg.norm(difference) / np.linalg.norm(expected))
