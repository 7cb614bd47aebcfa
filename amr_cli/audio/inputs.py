"""Whatever is given as audio, as files that can be read."""

import io
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from amr_cli.audio.discovery import survey
from amr_cli.audio.pipes import Pipe, Source, is_pipe
from amr_cli.support.arrays import Floats
from amr_cli.support.errors import AmrError
from amr_cli.support.files import naming

AudioInput = str | os.PathLike[str] | NDArray[Any] | IO[bytes]
ACCEPTED = (
    "the path of a file or folder, a NumPy array with sample_rate=, or a file opened with 'rb'"
)
MOST_CHANNELS = 64


@contextmanager
def as_files(
    inputs: Sequence[AudioInput], sample_rate: int | None = None, read_twice: bool = False
) -> Iterator[dict[str, Source]]:
    """Each recording's name, and where to read it.

    Arrays and file objects go through a temporary file, so that all audio is read in one way.
    A pipe that has to be `read_twice` keeps a copy of what it has given.
    """
    paths = [Path(item) for item in inputs if isinstance(item, str | os.PathLike)]
    listing = survey(paths)
    listing.drop_clips(named_too=False)
    files: dict[str, Source] = {str(path): path for path in listing.files}
    others = [item for item in inputs if not isinstance(item, str | os.PathLike)]
    pipes = [name for name in files if is_pipe(Path(name))]
    if sample_rate is not None and not any(isinstance(item, np.ndarray) for item in others):
        raise AmrError("sample_rate= is for a NumPy array; a file states its own")
    with ExitStack() as stack:
        folder = stack.enter_context(TemporaryDirectory()) if others or pipes else ""
        for number, name in enumerate(pipes):
            files[name] = Pipe(Path(name), Path(folder, f"piped-{number}"), read_twice, stack)
        for number, item in enumerate(others, start=1):
            path = Path(folder, f"given-{number}")
            if isinstance(item, np.ndarray):
                name, path = "<array>", _write_array(item, sample_rate, path)
            elif hasattr(item, "read") and not isinstance(item, io.TextIOBase):
                stated = getattr(item, "name", None)
                name, path = stated if isinstance(stated, str) else "<file>", _copy(item, path)
            else:
                raise AmrError(f"audio must be {ACCEPTED}; not {type(item).__name__}")
            files[f"{name} {number}" if name in files else name] = path
        yield files


def _copy(source: IO[bytes], path: Path) -> Path:
    with naming(path), path.open("wb") as copy:
        shutil.copyfileobj(source, copy)
    return path


def _write_array(samples: NDArray[Any], sample_rate: int | None, path: Path) -> Path:
    import soundfile

    soundfile.write(path, as_samples(samples, sample_rate), sample_rate, "FLOAT", format="RF64")
    return path


def as_samples(samples: NDArray[Any], sample_rate: int | None) -> Floats:
    """An array of audio as float32, with full scale at one."""
    if not isinstance(samples, np.ndarray):
        raise AmrError(f"samples must be a NumPy array; not {type(samples).__name__}")
    if not isinstance(sample_rate, int | np.integer) or sample_rate <= 0:
        raise AmrError("a NumPy array needs its rate in whole hertz, as in sample_rate=16000")
    if samples.ndim not in (1, 2) or (
        samples.ndim == 2 and not 0 < samples.shape[1] <= MOST_CHANNELS
    ):
        raise AmrError(
            f"an array's shape must be (samples,) or (samples, channels), not {samples.shape}"
        )
    if samples.dtype.kind not in "fi":
        raise AmrError(f"an array's samples must be floats or signed integers, not {samples.dtype}")
    full_scale = np.iinfo(samples.dtype).max + 1 if samples.dtype.kind == "i" else 1
    return np.asarray(samples / full_scale, dtype=np.float32)
