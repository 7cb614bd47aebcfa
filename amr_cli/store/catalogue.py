"""The models and recipes that come with amr."""

from pathlib import Path

from amr_cli.encoders.interface import AudioSpec, EncoderPair, TextSpec
from amr_cli.moments.decoders import DecodingSettings
from amr_cli.store.manifest import MANIFEST, Manifest
from amr_cli.support.errors import AmrError

DEFAULT_MODEL = "default"
CLAP_SOURCES = {"clap": "laion/clap-htsat-unfused", "clap-general": "laion/larger_clap_general"}
CLAP_WIDTH = 512


def bundled_folder() -> Path:
    """A wheel carries `models/` inside the package; in a checkout it lies beside it."""
    package = Path(__file__).parent.parent
    return package / "bundled" if (package / "bundled").is_dir() else package.parent / "models"


def bundled_models() -> dict[str, Path]:
    return {
        path.parent.name: path.parent for path in sorted(bundled_folder().glob(f"*/{MANIFEST}"))
    }


def locate(name: str | Path) -> tuple[Manifest, Path | None]:
    """A model's manifest and, unless it needs no training, its folder."""
    folder = bundled_models().get(str(name), Path(name))
    if (folder / MANIFEST).is_file():
        return Manifest.read(folder), folder
    # CLAP's own weights may also come from a folder, as `clap:FOLDER`.
    kind, _, source = str(name).partition(":")
    if kind in CLAP_SOURCES:
        return _untrained_clap(source or CLAP_SOURCES[kind]), None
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
