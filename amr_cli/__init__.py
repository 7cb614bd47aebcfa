"""Search a recording by describing a sound.

>>> model = Model()
>>> recording = model.encode("clip.wav")
>>> moments = model.search(recording, "dog barking")
"""

from amr_cli.errors import AmrError
from amr_cli.features.recording import Recording
from amr_cli.model.model import Model
from amr_cli.moments.moment import Moment

__all__ = ["AmrError", "Model", "Moment", "Recording"]
__version__ = "0.1.0"
