"""Where an annotated query's frames and tokens come from: audio, or published feature files."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Protocol
from zipfile import BadZipFile

import numpy as np

from amr_cli.audio.discovery import audio_files
from amr_cli.datasets.annotations import Annotation
from amr_cli.encoders.extraction import Extractor, Selection
from amr_cli.encoders.interface import TextEncoder
from amr_cli.encoders.recording import FRAMES, Recording, Stream
from amr_cli.encoders.specs import EncoderPair
from amr_cli.support.arrays import Floats, unit_rows
from amr_cli.support.errors import AmrError
from amr_cli.support.parallel import cores, ordered_map
from amr_cli.support.progress import progress
from amr_cli.support.timeline import Timeline

log = logging.getLogger(__name__)

MEMORY_BYTES = 2 * 10**9
FEATURE_FILE_RATE = 1
FEATURE_FILE_TOKENS = 32
PUBLIC_ENCODER, PUBLIC_WIDTH, PUBLIC_PADDED_TOKENS = "msclap", 768, 77
EVERYTHING = slice(None)


class Source(Protocol):
    def prepare(self, annotations: Sequence[Annotation], share: slice = EVERYTHING) -> None:
        """Report all that is missing, and compute this process's `share` of whatever is kept."""
        ...

    def recording(self, annotation: Annotation) -> Recording: ...

    def tokens(self, annotation: Annotation) -> Floats: ...

    def encode_text(self, text: str) -> Floats:
        """The tokens of any wording, which only a source with a text encoder can give."""
        ...


def by_recording(annotations: Iterable[Annotation]) -> list[list[Annotation]]:
    grouped = defaultdict(list)
    for annotation in annotations:
        grouped[annotation.vid, annotation.start].append(annotation)
    return list(grouped.values())


def _report_missing(names: Sequence[str], what: str, remedy: str) -> None:
    for name in names:
        log.warning("missing: %s", name)
    if names:
        raise AmrError(f"{len(names)} {what} are missing, all listed above; {remedy}")


class HeldRecordings:
    """By path. As many as fit are held in memory; the rest are read from the cache each time."""

    def __init__(self, extractor: Extractor) -> None:
        self._extractor = extractor
        self._held: dict[Path, Recording] = {}
        self._room = MEMORY_BYTES
        self._recent = lru_cache(maxsize=16)(self._load)

    def __getitem__(self, path: Path) -> Recording:
        return self._held.get(path) or self._recent(path)

    def load(self, paths: Sequence[Path], doing: str) -> None:
        """Ahead of their use, and several at once, since a short one cannot fill the cores."""
        with progress(f"{doing} {len(paths)} recordings", len(paths)) as advance:
            for _ in ordered_map(self.__getitem__, paths, cores()):
                advance(1)

    def _load(self, path: Path) -> Recording:
        recording = self._extractor.recording(path, Selection(), show_progress=False)
        size = sum(stream.values.nbytes for stream in recording.streams.values())
        if size <= self._room:
            self._room -= size
            self._held[path] = recording
        return recording


class AudioSource:
    """A `vid` is a file's path under the folder, or its name, with or without the extension."""

    def __init__(self, folder: Path, extractor: Extractor, text_encoder: TextEncoder) -> None:
        self._folder = folder
        self._extractor = extractor
        self._files: dict[str, set[Path]] = defaultdict(set)
        files = audio_files(folder)
        for path in files:
            inside = path.relative_to(folder)
            for name in (inside.with_suffix("").as_posix(), path.name, path.stem):
                self._files[name].add(path)
        self._files.update({path.relative_to(folder).as_posix(): {path} for path in files})
        self._encode_text = lru_cache(maxsize=30_000)(text_encoder.encode)
        self._recordings = HeldRecordings(extractor)

    def require(self, annotations: Sequence[Annotation]) -> list[str]:
        """Their recordings, each of which must be one file."""
        vids = list(dict.fromkeys(annotation.vid for annotation in annotations))
        missing = [f"{self._folder / vid}.*" for vid in vids if not self._files[vid]]
        _report_missing(missing, "recordings", "add them, or take their lines out")
        for vid in vids:
            if len(self._files[vid]) > 1:
                first, second, *_ = sorted(self._files[vid])
                raise AmrError(f"the vid {vid!r} could be {first} or {second}; give its full name")
        return vids

    def prepare(self, annotations: Sequence[Annotation], share: slice = EVERYTHING) -> None:
        vids = self.require(annotations)[share]
        if self._extractor.cache:
            self._recordings.load(list(map(self.path, vids)), "encoding")

    def recording(self, annotation: Annotation) -> Recording:
        whole = self._recordings[self.path(annotation.vid)]
        return whole if annotation.start is None else whole.part(annotation.start, annotation.end)

    def tokens(self, annotation: Annotation) -> Floats:
        return self.encode_text(annotation.query)

    def encode_text(self, text: str) -> Floats:
        return self._encode_text(text)

    def path(self, vid: str) -> Path:
        (path,) = self._files[vid]
        return path


class FeatureFiles:
    """`clap/<vid>.npz` and `clap_text/qid<qid>.npz`, read when needed and never held."""

    def __init__(self, folder: Path, remedy: str) -> None:
        self._folder = folder
        self._remedy = remedy

    def prepare(self, annotations: Sequence[Annotation], share: slice = EVERYTHING) -> None:
        paths = dict.fromkeys([*map(self._audio, annotations), *map(self._text, annotations)])
        missing = [str(path) for path in paths if not path.is_file()]
        _report_missing(missing, "feature files", self._remedy)

    def recording(self, annotation: Annotation) -> Recording:
        frames = _read_rows(self._audio(annotation), "features")
        # The extractor's count of rows is often one away from the duration.
        length = min(math.ceil(annotation.duration * FEATURE_FILE_RATE), len(frames) + 1)
        frames = np.concatenate([frames, frames[-1:]])[:length].astype(np.float16)
        end = min(annotation.duration, length / FEATURE_FILE_RATE)
        return Recording(
            annotation.vid,
            {FRAMES: Stream(frames, FEATURE_FILE_RATE)},
            Timeline(FEATURE_FILE_RATE, end),
        )

    def tokens(self, annotation: Annotation) -> Floats:
        return _read_rows(self._text(annotation), "last_hidden_state")[:FEATURE_FILE_TOKENS]

    def encode_text(self, text: str) -> Floats:
        raise AmrError("feature files hold only their own queries; set network.lexicon=false")

    def made_by(self, sample: Annotation) -> EncoderPair | None:
        """The public files' encoders, if these have their shape."""
        tokens = _read_rows(self._text(sample), "last_hidden_state")
        if {tokens.shape[1], self.recording(sample).frames.shape[1]} != {PUBLIC_WIDTH}:
            return None
        padded = len(tokens) == PUBLIC_PADDED_TOKENS
        return EncoderPair.named(PUBLIC_ENCODER, FEATURE_FILE_TOKENS * padded)

    def _audio(self, annotation: Annotation) -> Path:
        return self._folder / "clap" / f"{annotation.vid}.npz"

    def _text(self, annotation: Annotation) -> Path:
        return self._folder / "clap_text" / f"qid{annotation.qid}.npz"


def _read_rows(path: Path, key: str) -> Floats:
    try:
        with np.load(path) as arrays:
            rows = arrays[key].astype(np.float32)
    except (KeyError, ValueError, EOFError, TypeError, BadZipFile) as error:
        raise AmrError(
            f"{path}: damaged, or has no array named {key!r}; delete it, and fetch it again"
        ) from error
    if rows.ndim != 2 or not rows.size or not np.isfinite(rows).all():
        raise AmrError(
            f"{path}: {key!r} should be rows of finite numbers; its shape is {rows.shape}"
        )
    return unit_rows(rows)
