"""Running an ONNX graph."""

from functools import cached_property
from pathlib import Path
from typing import Any

from amr_cli.support.arrays import Bools, Floats, Ints
from amr_cli.support.errors import AmrError


class Graph:
    """Loaded on first use. Each call keeps to one thread, so results never depend on the cores."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def _session(self) -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        try:
            return onnxruntime.InferenceSession(self.path, options, ["CPUExecutionProvider"])
        except Exception as error:  # The runtime's exceptions share no other base.
            raise AmrError(
                f"{self.path}: missing or damaged; export it again, or run `amr cache --clear` "
                "if it is in the cache"
            ) from error

    def __call__(self, **inputs: Floats | Ints | Bools) -> list[Floats]:
        outputs: list[Floats] = self._session.run(None, inputs)
        return outputs
