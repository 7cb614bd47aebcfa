"""`amr cache`."""

import json
import re
from typing import Annotated

from typer import Option

from amr_cli.commands import options
from amr_cli.encoders.cache import FeatureCache
from amr_cli.model.onnx.prepared import LOCK_FILE
from amr_cli.support.files import cache_folder, remove

PARTS = {
    "features": "encoded recordings, for searches",
    "graphs": "models prepared for the fast path",
    "mixtures": "recordings mixed by `amr train --clips`",
    "taggers": "downloaded by `--tagger yamnet`",
    "training": "encoded recordings, for training",
}
# Nothing else is touched, since AMR_CACHE_DIR may be a folder that holds other things.
OWN_NAME = re.compile(r"[0-9a-f]{32}(\.frames|-[-\w]+)?|\.[0-9a-f]{16}\.partial")


def cache(
    clear: Annotated[
        bool, Option("--clear", help="Empty the cache. It is rebuilt as needed.")
    ] = False,
    as_json: options.AsJson = False,
) -> None:
    """Show or clear the cache. AMR_CACHE_DIR moves it, and AMR_CACHE_GB limits its features."""
    root = cache_folder()
    usage = {}
    for name in PARTS:
        entries = [entry for entry in (root / name).glob("*") if OWN_NAME.fullmatch(entry.name)]
        if clear:
            for entry in (*entries, root / name / LOCK_FILE):
                remove(entry)
        entries = [entry for entry in entries if entry.exists()]
        files = [file for entry in entries for file in (entry, *entry.rglob("*")) if file.is_file()]
        usage[name] = {"entries": len(entries), "bytes": sum(f.stat().st_size for f in files)}
    limit = FeatureCache.for_searches().limit_bytes
    if as_json:
        print(json.dumps({"folder": str(root), "limit_bytes": int(limit), **usage}))
        return
    print(f"{root} (features are limited to {limit / 1e9:g} GB)")
    for name, used in usage.items():
        print(f"  {name:9}{used['entries']:7} {used['bytes'] / 1e6:10.1f} MB  {PARTS[name]}")
