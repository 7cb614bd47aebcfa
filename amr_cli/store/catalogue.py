"""The models and recipes that come with amr."""

from pathlib import Path
from typing import NamedTuple

from amr_cli.encoders.specs import AudioSpec, EncoderPair, TextSpec
from amr_cli.moments.decoders import DecodingSettings
from amr_cli.store.manifest import MANIFEST, Manifest
from amr_cli.support.errors import AmrError
from amr_cli.support.files import checksum

DEFAULT_MODEL = "default"
CLAP_SOURCES = {"clap": "laion/clap-htsat-unfused", "clap-general": "laion/larger_clap_general"}
CLAP_WIDTH = 512


class StoredModel(NamedTuple):
    name: str
    manifest: Manifest
    folder: Path | None
    """None for encoders that are used with no training."""

    @property
    def encoders(self) -> EncoderPair:
        if self.manifest.encoders is None:
            raise AmrError(
                f"{self.name} was trained on feature files and has no encoder, so it evaluates "
                "but cannot hear a recording; train one that can with "
                "`amr train --dataset castella --audio-dir AUDIO --out DIR`"
            )
        return self.manifest.encoders

    def file(self, name: str) -> Path:
        """One of its files, if that is as it was written."""
        if self.folder is None:
            raise AmrError(f"{self.name}: has no trained network")
        path, expected = self.folder / name, self.manifest.checksums.get(name)
        if not path.is_file() or (expected and checksum(path) != expected):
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
    # CLAP's own weights may also come from a folder, as `clap:FOLDER`.
    kind, _, source = str(name).partition(":")
    if kind in CLAP_SOURCES:
        return StoredModel(str(name), _untrained_clap(source or CLAP_SOURCES[kind]), None)
    known = ", ".join([*bundled_models(), *CLAP_SOURCES])
    raise AmrError(f"{name}: no such model; give a folder that holds {MANIFEST}, or one of {known}")


def _untrained_clap(source: str) -> Manifest:
    return Manifest(
        encoders=EncoderPair(
            audio=AudioSpec(kind="clap", source=source, frame_rate=1),
            text=TextSpec(kind="clap", source=source),
        ),
        frame_rate=1,
        audio_width=CLAP_WIDTH,
        text_width=CLAP_WIDTH,
        network=None,
        decoding=DecodingSettings(touching=False, median_reach=1),
    )
