"""One map for shards and model fits, on local cores or on a Dask cluster."""

import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any, TypeVar

import polars as pl

from periop.core.errors import InputError, import_extra
from periop.core.progress import note, tracked

Item = TypeVar("Item")
Result = TypeVar("Result")

_job = threading.local()


def threads() -> int:
    """How many threads the calling job may use without crowding the jobs beside it."""
    # Polars counts the cores that a container or Slurm really grants, and POLARS_MAX_THREADS.
    return getattr(_job, "threads", None) or pl.thread_pool_size()


def run_jobs(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    description: str,
    *,
    scheduler: str | None = None,
) -> list[Result]:
    """`function` of each item, in the items' order."""
    finished = dict(finished_jobs(function, items, description, scheduler=scheduler))
    return [finished[index] for index in range(len(finished))]


def finished_jobs(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    description: str,
    *,
    scheduler: str | None = None,
) -> Iterator[tuple[int, Result]]:
    """Each item's position and result, as soon as it is ready."""
    queue = list(items)
    results = _on_cluster(function, queue, scheduler) if scheduler else _on_cores(function, queue)
    nested = getattr(_job, "threads", None) is not None
    at_once = 1 if scheduler else threads()
    return results if nested else tracked(results, description, len(queue), at_once)


def _as_job(function: Callable[[Item], Result], item: Item, allowed: int) -> Result:
    outer = getattr(_job, "threads", None)
    _job.threads = allowed
    try:
        return function(item)
    finally:
        _job.threads = outer


def _on_cores(
    function: Callable[[Item], Result], items: list[Item]
) -> Iterator[tuple[int, Result]]:
    available = threads()
    workers = min(available, len(items))
    if workers <= 1:
        yield from enumerate(_as_job(function, item, available) for item in items)
        return
    pool = ThreadPoolExecutor(workers)
    try:
        positions = {
            pool.submit(_as_job, function, item, available // workers): position
            for position, item in enumerate(items)
        }
        for future in as_completed(positions):
            yield positions.pop(future), future.result()
    except Exception:
        # A job still running could write into a folder that the caller is about to remove.
        pool.shutdown(cancel_futures=True)
        raise
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _held(value: Any) -> Any:
    return value


def _on_cluster(
    function: Callable[[Item], Result], items: list[Item], address: str
) -> Iterator[tuple[int, Result]]:
    distributed = import_extra("distributed", "cluster")
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
    except (TypeError, RuntimeError) as error:
        raise InputError(
            f"{address} does not fit Dask's TLS settings ({error}). A tls:// address needs "
            "certificates under distributed.comm.tls, in the file that DASK_CONFIG names."
        ) from None
    with client, warnings.catch_warnings():
        if not client.nthreads():
            note(f"Waiting for a worker to join {address}.")
        # Shared data travels once, as a task: scattered data would die with its worker.
        warnings.filterwarnings("ignore", "Sending large graph")
        shared = client.submit(_held, function, pure=False)
        positions = {
            client.submit(_as_job, shared, item, 1, pure=False): position
            for position, item in enumerate(items)
        }
        for future in distributed.as_completed(positions, loop=client.loop):
            if isinstance(future.exception(), distributed.KilledWorker):
                raise InputError(
                    "One job killed every worker that tried it. Give them more memory."
                )
            yield positions.pop(future), future.result()
