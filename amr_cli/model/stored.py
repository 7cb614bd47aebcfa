"""A model's folder, and the models and recipes that come with amr."""

from pathlib import Path
from typing import NamedTuple

from amr_cli.encoders.specs import CLAP_SOURCES, EncoderPair, clap_source
from amr_cli.model.manifest import MANIFEST, Manifest
from amr_cli.support.errors import AmrError
from amr_cli.support.files import checksum_while, fingerprint

DEFAULT_MODEL = "default"


class StoredModel(NamedTuple):
    name: str
    manifest: Manifest
    folder: Path
    tagger: str | None = None
    """A tagger that decides what is heard, leaving the network only to find the edges."""

    @property
    def encoders(self) -> EncoderPair:
        if pair := self.manifest.encoders or self.manifest.feature_encoders:
            return pair
        raise AmrError(
            f"{self.name} was trained on feature files and names no encoder; if they were the "
            "public ones, use `amr search --encoder msclap`, or else train with --audio-dir"
        )

    def with_encoder(self, name: str) -> "StoredModel":
        """For a model that was trained on feature files, with the pair that made them."""
        if self.manifest.encoders:
            raise AmrError(f"{self.name} has encoders of its own; leave out --encoder")
        known = self.manifest.feature_encoders
        pair = EncoderPair.named(name, getattr(known and known.text, "padded_to", 0))
        return self._replace(manifest=self.manifest.model_copy(update={"feature_encoders": pair}))

    def checksum(self, name: str) -> str:
        return checksum_while(self.folder / name, fingerprint(self.folder / name))

    def file(self, name: str) -> Path:
        """The path of one of its files, after checking its checksum."""
        path, expected = self.folder / name, self.manifest.checksums.get(name)
        if not path.is_file() or (expected and self.checksum(name) != expected):
            raise AmrError(f"{path}: missing, damaged, or another model's; copy the model again")
        return path


def bundled_folder() -> Path:
    """A wheel carries `models/` inside the package; in a checkout it lies beside it."""
    package = Path(__file__).parent.parent
    return package / "bundled" if (package / "bundled").is_dir() else package.parent / "models"


def bundled_models() -> dict[str, Path]:
    return {
        path.parent.name: path.parent for path in sorted(bundled_folder().glob(f"*/{MANIFEST}"))
    }


def locate(name: str | Path) -> StoredModel:
    folder = bundled_models().get(str(name), Path(name))
    if (folder / MANIFEST).is_file():
        return StoredModel(str(name), Manifest.read(folder), folder)
    if clap_source(str(name)):
        return locate(DEFAULT_MODEL)._replace(name=str(name), tagger=str(name))
    known = ", ".join([*bundled_models(), *CLAP_SOURCES])
    raise AmrError(f"{name}: no such model; give a folder that holds {MANIFEST}, or one of {known}")
