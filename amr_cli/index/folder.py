"""An index's folder: a catalogue and a copy of the model that made it."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from amr_cli.index.catalogue import Catalogue
from amr_cli.model.known_sounds import KNOWN_SOUNDS
from amr_cli.model.manifest import MANIFEST, WEIGHTS, Manifest
from amr_cli.model.onnx.parts import TEMPLATES
from amr_cli.model.onnx.sessions import TOKENIZER
from amr_cli.model.stored import DEFAULT_MODEL, StoredModel, locate
from amr_cli.support.errors import AmrError
from amr_cli.support.files import PARTIAL_SUFFIX, atomic, checksum, remove

CATALOGUE = "catalogue.sqlite"
MODEL = "model"
LOCK = "writer.lock"


class IndexFolder:
    def __init__(self, path: Path, writable: bool = False) -> None:
        if not (path / CATALOGUE).is_file():
            raise AmrError(f"{path}: not an index; make one with `amr index AUDIO... --out {path}`")
        self.path, self.model = path, path.absolute() / MODEL
        self.catalogue = Catalogue(path / CATALOGUE, writable)
        if not (self.model / MANIFEST).is_file():
            raise AmrError(f"{path / MODEL}: missing; copy the model that made this index there")

    def close(self) -> None:
        self.catalogue.close()

    def require(
        self, model: str | None, channel: int | None, track: int | None, slow: int | None
    ) -> None:
        """Refuse options that the index was not made with."""
        settings = self.catalogue.settings
        for flag, asked, own in (
            ("--channel", channel, settings.channel),
            ("--track", track, settings.track),
            ("--slow", slow, settings.slow),
        ):
            if asked not in (None, own):
                made = f"with {flag} {own}" if own else f"without {flag}"
                raise AmrError(f"{self.path}: was made {made}; leave it out, or make another index")
        if model and _contents(locate(model)) != _contents(locate(self.model)):
            raise AmrError(
                f"{self.path}: was made with another model than {model}, and has a copy of it; "
                "leave out --model, or make another index"
            )

    @cached_property
    def home(self) -> Path:
        return self.path.resolve()

    @cached_property
    def manifest(self) -> Manifest:
        return Manifest.read(self.model)

    @cached_property
    def frame_rate(self) -> int:
        """The frames in a second of a recording, however slowly it is heard."""
        return self.manifest.frame_rate * self.catalogue.settings.slow


@contextmanager
def writing(
    path: Path, model: str | None, channel: int | None, track: int | None, slow: int | None = None
) -> Iterator[IndexFolder]:
    """The index, which is made if it is new, for this process alone to write."""
    from filelock import FileLock, Timeout

    source = None if (path / CATALOGUE).exists() else _indexable(model or DEFAULT_MODEL, path)
    path.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(path / LOCK).acquire(timeout=0)
    except Timeout as error:
        raise AmrError(f"{path}: another `amr index` is writing to it; wait for that") from error
    with lock:
        if source and not (path / CATALOGUE).exists():
            for leftover in path.glob(f".*{PARTIAL_SUFFIX}"):
                remove(leftover)
            if not (path / MODEL).exists():
                _copy(source, path / MODEL)
            Catalogue.create(path / CATALOGUE)
        with closing(IndexFolder(path, writable=True)) as folder:
            catalogue = folder.catalogue
            # Until it holds something, a mistyped option can still be put right.
            if not catalogue.entries():
                with catalogue.transaction():
                    catalogue.save_settings(
                        replace(catalogue.settings, channel=channel, track=track, slow=slow or 1)
                    )
            folder.require(model, channel, track, slow)
            yield folder


def _indexable(name: str, path: Path) -> StoredModel:
    """The model for a new index at `path`, where at most a killed start has left anything."""
    model = locate(name)
    if model.tagger or not (model.encoders and model.manifest.network.crf):
        raise AmrError(f"an index holds embeddings for the CRF, which {name} does not search by")
    if model.manifest.export and not model.manifest.export.has_steps:
        raise AmrError(f"{name}: this export gives no embeddings; export its model again")
    names = {entry.name for entry in path.glob("*") if entry.suffix != PARTIAL_SUFFIX}
    ours = (path / MODEL / MANIFEST).exists() and names <= {MODEL, LOCK}
    if path.is_file() or (names - {LOCK} and not ours):
        raise AmrError(f"{path}: holds something other than an index; choose another --out")
    return model


def _files(model: StoredModel) -> list[Path]:
    """What a search needs. A run's folder holds checkpoints too."""
    needed = MANIFEST, WEIGHTS, KNOWN_SOUNDS, TOKENIZER
    return [p for p in sorted(model.folder.iterdir()) if p.name in needed or p.suffix == ".onnx"]


def _contents(model: StoredModel) -> object:
    return model.tagger, [checksum(path) for path in _files(model)]


def _copy(model: StoredModel, folder: Path) -> None:
    with atomic(folder) as scratch:
        scratch.mkdir()
        for path in _files(model):
            shutil.copyfile(path, scratch / path.name)
        if (model.folder / TEMPLATES).is_dir():
            shutil.copytree(model.folder / TEMPLATES, scratch / TEMPLATES)
