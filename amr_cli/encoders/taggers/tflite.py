"""A TensorFlow Lite classifier of 16 kHz audio, such as YAMNet."""

import os
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import numpy as np

from amr_cli.encoders.taggers.interface import Classifier
from amr_cli.support.arrays import Floats, logit, sigmoid
from amr_cli.support.errors import AmrError
from amr_cli.support.extras import require_extra
from amr_cli.support.files import checksum, read_text
from amr_cli.support.parallel import cores

SAMPLE_RATE = 16_000
VARIABLE_CLIP_SAMPLES = 15_600
"""For a model that takes any length. It is one of YAMNet's patches."""
MAX_THREADS = 16
QUANTISATION_STEP = 1 / 256


class TfliteTagger(Classifier):
    def __init__(self, path: Path, frame_rate: int) -> None:
        self.threads = min(cores(), MAX_THREADS)
        # An interpreter serves one thread at a time.
        self._idle: SimpleQueue[Any] = SimpleQueue()
        for _ in range(self.threads):
            self._idle.put(interpreter := _interpreter(path))
        self._input, *others = interpreter.get_input_details()
        labels, clip_samples = _read_labels(path), int(self._input["shape"].prod())
        one_clip = self._input["shape"].max(initial=0) == clip_samples >= SAMPLE_RATE // 10
        if others or self._input["dtype"] != np.float32 or not one_clip:
            raise AmrError(f"{path}: a tagger must take one clip of float samples, at 16 kHz")
        # An output's shape may be known only after a run.
        noise = np.random.default_rng(0).normal(0, 0.05, clip_samples).astype(np.float32)
        self._invoke(interpreter, noise)
        self._output = interpreter.get_output_details()[0]
        if len(labels) != (classes := self._output["shape"].prod()):
            raise AmrError(f"{path}: gives {classes} scores, but has {len(labels)} labels")
        self._logits = self._find_logits(interpreter, path)
        super().__init__(labels, SAMPLE_RATE, clip_samples, frame_rate, checksum(path)[:32])

    def _classify(self, clips: Floats) -> Floats:
        interpreter = self._idle.get()
        try:
            rows = []
            for clip in clips:
                self._invoke(interpreter, clip)
                rows.append(_read(interpreter, self._logits or self._output))
        finally:
            self._idle.put(interpreter)
        return np.stack(rows) if self._logits else logit(np.stack(rows))

    def _invoke(self, interpreter: Any, clip: Floats) -> None:
        interpreter.set_tensor(self._input["index"], clip.reshape(self._input["shape"]))
        interpreter.invoke()

    def _find_logits(self, interpreter: Any, path: Path) -> dict[str, Any] | None:
        """The tensor whose sigmoid is the output: quantised probabilities hide rare classes."""
        chances = _read(interpreter, self._output)
        if chances.min() < 0 or chances.max() > 1:
            raise AmrError(f"{path}: a tagger must give probabilities, from 0 to 1")
        alike = (
            tensor
            for tensor in interpreter.get_tensor_details()
            if np.array_equal(tensor["shape"], self._output["shape"])
            and np.abs(sigmoid(_read(interpreter, tensor)) - chances).max() <= QUANTISATION_STEP
        )
        return next(alike, None)


def _interpreter(path: Path) -> Any:
    require_extra("tflite", f"{path}: a .tflite tagger")
    from ai_edge_litert.interpreter import Interpreter

    try:
        with _without_native_messages(), warnings.catch_warnings(action="ignore"):
            interpreter = Interpreter(
                model_content=path.read_bytes(),
                num_threads=1,
                experimental_preserve_all_tensors=True,
            )
            for tensor in interpreter.get_input_details():
                *batch, samples = tensor["shape_signature"].tolist() or [1]
                if samples < 0:
                    shape = [*map(abs, batch), VARIABLE_CLIP_SAMPLES]
                    interpreter.resize_tensor_input(tensor["index"], shape)
            interpreter.allocate_tensors()
    except (ValueError, RuntimeError) as error:
        raise AmrError(f"{path}: damaged, or not a TensorFlow Lite model") from error
    return interpreter


@contextmanager
def _without_native_messages() -> Iterator[None]:
    """LiteRT announces its delegate on standard error, and has no setting for that."""
    with open(os.dup(2), "wb") as kept, open(os.devnull, "wb") as void:
        os.dup2(void.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(kept.fileno(), 2)


def _read(interpreter: Any, tensor: dict[str, Any]) -> Floats:
    values: Floats = interpreter.get_tensor(tensor["index"]).ravel().astype(np.float32)
    scale, zero = tensor["quantization"]
    return (values - zero) * scale if scale else values


def _read_labels(path: Path) -> list[str]:
    """One a line: in a text file of the same name, or in the zip that the model file also is."""
    beside = path.with_suffix(".txt")
    text = read_text(beside) if beside.is_file() else ""
    if not text and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as packed:
            names = [name for name in packed.namelist() if name.endswith(".txt")]
            text = packed.read(names[0]).decode("utf-8-sig") if names else ""
    if not (labels := [" ".join(line.split()) for line in text.splitlines() if line.strip()]):
        raise AmrError(f"{path}: holds no labels; list them in {beside.name}, one a line")
    return labels
