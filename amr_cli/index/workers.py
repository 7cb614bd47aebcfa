"""What encodes an index's parts: a thread of this process, or a Dask cluster."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple

from amr_cli.support.errors import AmrError
from amr_cli.support.extras import require_extra

log = logging.getLogger(__name__)

CONNECTING_SECONDS = 10


class Workers(NamedTuple):
    submit: Callable[..., Future[Any]]
    size: Callable[[], int]
    """A cluster's workers come and go."""


@contextmanager
def workers(address: str | None) -> Iterator[Workers]:
    """`address` is a scheduler's, or the file that it wrote."""
    if address is None:
        # One part at a time, since the encoder spreads its windows over the cores.
        executor = ThreadPoolExecutor(1)
        try:
            yield Workers(executor.submit, lambda: 1)
        finally:
            executor.shutdown(cancel_futures=True)
        return
    require_extra("cluster", "--cluster")
    from distributed import Client

    # Dask gives these loggers handlers of their own, and logs a traceback if its scheduler goes.
    for name in ("distributed", "distributed.client", "tornado", "tornado.application"):
        logging.getLogger(name).handlers = [logging.NullHandler()]
        logging.getLogger(name).propagate = False
    where = {"scheduler_file" if address.endswith(".json") else "address": address}
    try:
        if "scheduler_file" in where:
            open(address).close()  # Dask would wait for it in silence.
        client = Client(**where, timeout=CONNECTING_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise AmrError(f"--cluster {address}: no Dask scheduler answers there") from error

    def submit(*call: Any) -> Future[Any]:
        with _while_connected():
            future: Future[Any] = executor.submit(*call)
        return future

    def count() -> int:
        with _while_connected():
            threads: int = sum(client.nthreads().values())
        if not threads:
            log.warning("the cluster has no workers; waiting for one")
        return max(threads, 1)

    with client:
        executor = client.get_executor(pure=False)
        yield Workers(submit, count)


@contextmanager
def _while_connected() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Dask raises many kinds, a bare Exception among them.
        raise lost_cluster() from error


def lost_cluster() -> AmrError:
    return AmrError("the cluster was lost; what is indexed is kept, so run this again to carry on")
