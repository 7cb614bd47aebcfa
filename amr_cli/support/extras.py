"""The optional parts of an installation, and how to add one that is missing."""

import sys
from importlib.util import find_spec
from typing import Literal

from amr_cli.support.errors import AmrError

Extra = Literal["cluster", "plot", "speech", "tflite", "timeline", "train"]

MODULES: dict[Extra, tuple[str, ...]] = {
    "cluster": ("distributed",),
    "plot": ("matplotlib",),
    "speech": ("faster_whisper", "num2words", "opencc", "text_to_num"),
    "tflite": ("ai_edge_litert", "pooch"),
    "timeline": ("opentimelineio",),
    "train": ("accelerate", "mido", "onnxscript", "scipy", "torch", "transformers"),
}


def has_extra(extra: Extra) -> bool:
    return all(map(find_spec, MODULES[extra]))


def require_extra(extra: Extra, purpose: str) -> None:
    if not has_extra(extra):
        raise AmrError(f"{purpose} needs the extra `{extra}`; run: {install_command(extra)}")


def install_command(extra: Extra) -> str:
    """It names this Python, where amr is installed already, so only the extra is fetched."""
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    # uv's environments have no pip.
    installer = f"{python} -m pip install" if find_spec("pip") else f"uv pip install -p {python}"
    return f'{installer} "amr[{extra}]"'
