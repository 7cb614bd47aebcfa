"""A tagger by the name that a user gives it."""

from collections.abc import Callable, Sequence
from pathlib import Path

from amr_cli.encoders.specs import clap_source
from amr_cli.encoders.taggers.interface import SEARCH_RATE, Tagger
from amr_cli.support.errors import AmrError


def load_tagger(
    name: str, device: Callable[[], str], frame_rate: int = SEARCH_RATE, rivals: Sequence[str] = ()
) -> Tagger:
    """A .tflite file, a folder or hub name of an audio classifier, or CLAP with its `rivals`."""
    path = Path(name)
    if path.suffix.lower() == ".tflite" or path.is_file():
        from amr_cli.encoders.taggers.tflite import TfliteTagger

        if not path.is_file():
            raise AmrError(f"{name}: no such file")
        return TfliteTagger(path, frame_rate)
    if source := clap_source(name):
        from amr_cli.encoders.taggers.clap import ClapTagger

        if not rivals:
            raise AmrError(f"{name}: has no classes, so it needs a model with named sounds")
        return ClapTagger(source, rivals, device())
    from amr_cli.encoders.taggers.huggingface import TransformersTagger

    return TransformersTagger(name, frame_rate, device())
