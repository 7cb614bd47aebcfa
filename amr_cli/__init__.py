"""Search a recording by describing a sound.

model = Model()
recording = model.encode("clip.wav")
moments = model.search(recording, "dog barking")
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from amr_cli.encoders.recording import Recording
    from amr_cli.encoders.transcript import Caption
    from amr_cli.index.index import Index
    from amr_cli.live.listener import Listener
    from amr_cli.live.tracker import LiveMoment
    from amr_cli.query.query import Query
    from amr_cli.search.api import Model
    from amr_cli.search.moment import Moment
    from amr_cli.search.wall_clock import WallClock
    from amr_cli.support.errors import AmrError

__all__ = [
    "AmrError",
    "Caption",
    "Index",
    "Listener",
    "LiveMoment",
    "Model",
    "Moment",
    "Query",
    "Recording",
    "WallClock",
]
_MODULES = {"Index": "index.index", "Listener": "live.listener", "LiveMoment": "live.tracker"}
__version__ = "0.4.0"

# Both libraries report usage unless they are told not to before their import.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


def __getattr__(name: str) -> object:
    # Imported on first use, so that the program can catch Ctrl-C from its first moment.
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module(f"amr_cli.{_MODULES.get(name, 'search.api')}"), name)
