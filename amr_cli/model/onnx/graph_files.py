"""Rewriting ONNX files, without torch."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnxruntime.quantization import quantize_dynamic
from safetensors import safe_open

TRANSPOSED = " transposed"
LEAST_WEIGHTS = 64


def strip_weights(graph: Path, weights: Path) -> None:
    """Makes it a template: each tensor that is in `weights` gives way to its name there."""
    names = {}
    with safe_open(weights, "numpy") as file:
        for name in file.keys():  # noqa: SIM118
            tensor = file.get_tensor(name).astype(np.float32)
            names[hash(tensor.T.tobytes())] = name + TRANSPOSED
            names[hash(tensor.tobytes())] = name
    model = onnx.load(graph)
    for initializer in model.graph.initializer:
        if np.prod(initializer.dims) >= LEAST_WEIGHTS and hash(initializer.raw_data) in names:
            initializer.doc_string, initializer.raw_data = names[hash(initializer.raw_data)], b""
    onnx.save(model, graph)


def fill_template(template: Path, weights: Path, graph: Path) -> None:
    model = onnx.load(template)
    for initializer in model.graph.initializer:
        if name := initializer.doc_string:
            with safe_open(weights, "numpy") as file:
                tensor = file.get_tensor(name.removesuffix(TRANSPOSED)).astype(np.float32)
            tensor = tensor.T if name.endswith(TRANSPOSED) else tensor
            filled = numpy_helper.from_array(tensor.reshape(initializer.dims), initializer.name)
            initializer.CopyFrom(filled)
    onnx.save(model, graph)


def detach_weights(graph: Path) -> None:
    """Into a file beside it, which ONNX Runtime maps instead of parsing and copying."""
    weights = graph.with_suffix(".weights").name
    onnx.save(onnx.load(graph), graph, save_as_external_data=True, location=weights)


def drop_notes(graph: Path) -> None:
    """The exporter notes each node's stack trace, with the paths of the machine that ran it."""
    model = onnx.load(graph)
    body = model.graph
    for part in (body, *body.node, *body.input, *body.output, *body.value_info, *body.initializer):
        del part.metadata_props[:]
    onnx.save(model, graph)


def quantise(graph: Path) -> None:
    """To seven-bit weights, because full ones saturate on x86 processors without VNNI."""
    with quiet():
        quantize_dynamic(
            graph, graph, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True
        )


@contextmanager
def quiet() -> Iterator[None]:
    """Silences the exporter's and the quantiser's logs and warnings."""
    before = logging.root.manager.disable
    logging.disable(max(before, logging.WARNING))
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
