"""Pretrained weights, from a folder, the local Hugging Face cache, or the hub."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from amr_cli.support.errors import AmrError, first_line

log = logging.getLogger(__name__)

WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")


def fetch(source: str, revision: str | None = None) -> Path:
    """The folder that holds `source`. Once it is cached, the network is not touched."""
    if Path(source).is_dir():
        return Path(source)

    import huggingface_hub as hub

    with _explained(source, "bring a folder made by `amr export`"):
        cached = hub.try_to_load_from_cache(source, "config.json", revision=revision)
        if isinstance(cached, str) and _has_weights(Path(cached).parent):
            return Path(cached).parent
        listed = [
            file.rfilename for file in hub.model_info(source, revision=revision).siblings or ()
        ]
        weights = next(name for name in WEIGHT_FILES if name in listed)
        _announce(source)
        # The weights go last, so that finding them in the cache means that all is there.
        hub.snapshot_download(source, revision=revision, allow_patterns=["*.json", "*.txt"])
        return Path(hub.hf_hub_download(source, weights, revision=revision)).parent


def fetch_file(source: str, name: str, revision: str | None = None) -> Path:
    """One file, for a source that is not laid out for transformers."""
    if Path(source).is_dir():
        if not Path(source, name).is_file():
            raise AmrError(f"{source}: holds no {name}")
        return Path(source, name)

    import huggingface_hub as hub

    with _explained(source, f"give a folder that holds {name}"):
        if isinstance(cached := hub.try_to_load_from_cache(source, name, revision=revision), str):
            return Path(cached)
        hub.get_hf_file_metadata(hub.hf_hub_url(source, name, revision=revision))
        _announce(f"{name} from {source}")
        return Path(hub.hf_hub_download(source, name, revision=revision))


def _announce(what: str) -> None:
    from huggingface_hub.constants import HF_HUB_DISABLE_PROGRESS_BARS
    from huggingface_hub.utils.tqdm import enable_progress_bars

    log.info("downloading %s, once", what)
    if not HF_HUB_DISABLE_PROGRESS_BARS:
        enable_progress_bars()  # Quieting transformers turns the hub's off too.


@contextmanager
def _explained(source: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The hub's client raises those of its HTTP library unchanged.
        reason = first_line(error)
        raise AmrError(
            f"cannot get {source} from the Hugging Face hub, and it is not cached ({reason}); "
            f"connect once, or {remedy}"
        ) from error


def _has_weights(folder: Path) -> bool:
    return any((folder / name).exists() for name in WEIGHT_FILES)


def quiet_transformers() -> None:
    """Leaving layers unused is the point here, so the reports about them are only noise."""
    from transformers.utils import logging as reports

    reports.set_verbosity_error()
    reports.disable_progress_bar()
