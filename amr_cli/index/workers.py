"""What encodes an index's parts: a thread of this process, or a Dask cluster."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

from amr_cli.support.errors import AmrError

log = logging.getLogger(__name__)

CONNECTING_SECONDS = 10


class Workers(NamedTuple):
    executor: Executor
    size: Callable[[], int]
    """A cluster's workers come and go."""


@contextmanager
def workers(address: str | None) -> Iterator[Workers]:
    """`address` is a scheduler's, or the file that it wrote."""
    if address is None:
        # One part at a time, since the encoder spreads its windows over the cores.
        executor = ThreadPoolExecutor(1)
        try:
            yield Workers(executor, lambda: 1)
        finally:
            executor.shutdown(cancel_futures=True)
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise AmrError("--cluster needs Dask; run `pip install distributed`") from error

    logging.getLogger("distributed").setLevel(logging.CRITICAL + 1)
    where = {"scheduler_file" if address.endswith(".json") else "address": address}
    try:
        if "scheduler_file" in where:
            open(address).close()  # Dask would wait for it in silence.
        client = Client(**where, timeout=CONNECTING_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise AmrError(f"--cluster {address}: no Dask scheduler answers there") from error

    def count() -> int:
        try:
            threads: int = sum(client.nthreads().values())
        except (OSError, RuntimeError, AttributeError) as error:
            raise lost_cluster() from error
        if not threads:
            log.warning("the cluster has no workers; waiting for one")
        return max(threads, 1)

    with client:
        yield Workers(client.get_executor(pure=False), count)


def lost_cluster() -> AmrError:
    return AmrError("the cluster was lost; what is indexed is kept, so run this again to carry on")
