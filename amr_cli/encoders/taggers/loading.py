"""A tagger by the name that a user gives it."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

from amr_cli.encoders.specs import clap_source
from amr_cli.encoders.taggers.interface import SEARCH_RATE, Tagger
from amr_cli.support.errors import AmrError
from amr_cli.support.extras import require_extra
from amr_cli.support.files import cache_folder

YAMNET_URL = (
    "https://raw.githubusercontent.com/tensorflow/tflite-support/"
    "dd3362ea685bb7ab1f7268c81ec567d3b720ae57/tensorflow_lite_support/cc/test/testdata/task/audio/"
    "yamnet_audio_classifier_with_metadata.tflite"
)
YAMNET_SHA256 = "10c95ea3eb9a7bb4cb8bddf6feb023250381008177ac162ce169694d05c317de"


def load_tagger(
    name: str, device: Callable[[], str], frame_rate: int = SEARCH_RATE, rivals: Sequence[str] = ()
) -> Tagger:
    """`yamnet`, a .tflite file, a classifier's folder or hub name, or CLAP with its `rivals`."""
    path = _fetch_yamnet() if name == "yamnet" else Path(name)
    if path.suffix.lower() == ".tflite" or path.is_file():
        from amr_cli.encoders.taggers.tflite import TfliteTagger

        if not path.is_file():
            raise AmrError(f"{name}: no such file")
        return TfliteTagger(path, frame_rate)
    require_extra("train", f"the tagger {name}, which runs in torch,")
    if source := clap_source(name):
        from amr_cli.encoders.taggers.clap import ClapTagger

        if not rivals:
            raise AmrError(f"{name}: has no classes, so it needs a model with named sounds")
        return ClapTagger(source, rivals, device())
    from amr_cli.encoders.taggers.huggingface import TransformersTagger

    return TransformersTagger(name, frame_rate, device())


def _fetch_yamnet() -> Path:
    require_extra("tflite", "the tagger yamnet")
    import pooch

    pooch.get_logger().setLevel(logging.WARNING)
    folder, name = cache_folder() / "taggers", f"{YAMNET_SHA256[:32]}-yamnet"
    try:
        return Path(pooch.retrieve(YAMNET_URL, YAMNET_SHA256, name, folder))
    except (OSError, ValueError) as error:
        why = "its checksum is wrong" if "SHA256" in str(error) else type(error).__name__
        raise AmrError(
            f"cannot fetch YAMNet ({why}); download {YAMNET_URL} and give that file to --tagger"
        ) from error
