"""Pretrained weights, from a folder, the local Hugging Face cache, or the hub."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from amr_cli.support.errors import AmrError, first_line

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 15
WEIGHT_FILES = "model.safetensors", "pytorch_model.bin"
SHARD_LIST = ".index.json"


def fetch(source: str, revision: str | None = None) -> Path:
    """The folder that holds `source`. Once it is cached, the network is not touched."""
    if Path(source).is_dir():
        return Path(source)

    import huggingface_hub as hub

    with _explained(source, "bring a folder made by `amr export`"):
        cached = hub.try_to_load_from_cache(source, "config.json", revision=revision)
        if isinstance(cached, str) and weight_files(Path(cached).parent):
            return Path(cached).parent
        info = hub.model_info(source, revision=revision, timeout=TIMEOUT_SECONDS)
        listed = {file.rfilename for file in info.siblings or ()}
        forms = [name for name in WEIGHT_FILES if {name, name + SHARD_LIST} & listed]
        if not forms:
            raise AmrError(f"{source}: has no weights that transformers can load")
        _announce(source)
        # The weights go last, so that finding them in the cache means that all is there.
        for name in sorted(name for name in listed if name.endswith((".json", ".txt"))):
            folder = Path(hub.hf_hub_download(source, name, revision=revision)).parents[
                name.count("/")
            ]
        for name in _weight_names(folder, forms[0]):
            hub.hf_hub_download(source, name, revision=revision)
        return folder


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
        address = hub.hf_hub_url(source, name, revision=revision)
        hub.get_hf_file_metadata(address, timeout=TIMEOUT_SECONDS)
        _announce(f"{name} from {source}")
        return Path(hub.hf_hub_download(source, name, revision=revision))


def _announce(what: str) -> None:
    from huggingface_hub.constants import HF_HUB_DISABLE_PROGRESS_BARS
    from huggingface_hub.utils.tqdm import enable_progress_bars

    log.info("downloading %s, once", what)
    if not HF_HUB_DISABLE_PROGRESS_BARS:
        enable_progress_bars()  # Quieting transformers turns the hub's off too.


@contextmanager
def _explained(source: str, offline_remedy: str) -> Iterator[None]:
    from huggingface_hub.errors import GatedRepoError, HFValidationError

    try:
        yield
    except AmrError:
        raise
    except Exception as error:  # The hub's client raises those of its HTTP library unchanged.
        response = getattr(error, "response", getattr(error.__cause__, "response", None))
        status = getattr(response, "status_code", None)
        if isinstance(error, GatedRepoError) or status == 403:
            advice = "the Hugging Face hub refuses it; ask for access there, and set HF_TOKEN"
        # The hub answers 401 for a name that does not exist, since it might be a private one.
        elif isinstance(error, HFValidationError) or status in (401, 404):
            advice = (
                "no such folder, and no such model on the Hugging Face hub; "
                "check the name, or set HF_TOKEN if it is private"
            )
        else:
            raise AmrError(
                f"cannot get {source} from the Hugging Face hub, and it is not cached "
                f"({first_line(error)}); connect once, or {offline_remedy}"
            ) from error
        raise AmrError(f"{source}: {advice}") from error


def _weight_names(folder: Path, form: str) -> list[str]:
    """One file, or the shards that a list in the folder names."""
    shards = folder / (form + SHARD_LIST)
    if not shards.exists():
        return [form]
    return sorted(set(json.loads(shards.read_bytes())["weight_map"].values()))


def weight_files(folder: Path) -> list[Path]:
    """Those of the first form that the folder holds whole, or none."""
    forms = ([folder / name for name in _weight_names(folder, form)] for form in WEIGHT_FILES)
    return next((paths for paths in forms if all(map(Path.exists, paths))), [])


def quiet_transformers() -> None:
    """Some layers are left unused on purpose, so the reports about them are only noise."""
    from transformers.utils import logging as reports

    reports.set_verbosity_error()
    reports.disable_progress_bar()
