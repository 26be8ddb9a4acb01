"""Independent tasks on the local cores, or on any `concurrent.futures.Executor`."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, wait
from contextlib import contextmanager
from typing import Any, TypeVar

from localicl.errors import BackendFailed, BackendNotInstalled, InputError, brief
from localicl.runtime.limits import Limits, budget, checkpoint
from localicl.runtime.threads import SLICE_WORK, spread

T = TypeVar("T")


def run_tasks(
    stage: str,
    task: Callable[[Any], T],
    items: Sequence[Any],
    executor: Executor | None,
    finished: Callable[[T], None] = lambda result: None,
) -> list[T]:
    """`task` of each item, in order. `finished` gets each result as soon as it is there, one at a time."""
    if executor is None:
        lock = threading.Lock()

        def local(item: Any) -> T:
            result = task(item)
            with lock:
                finished(result)
            return result

        return spread(stage, local, items, SLICE_WORK)
    if not hasattr(executor, "submit"):
        raise InputError(f"executor must be a concurrent.futures.Executor, not {brief(executor)}")
    now = budget()
    limits = Limits(min(now.timeout, 1e9), now.memory, 1)
    futures = [executor.submit(_remotely, task, item, limits) for item in items]
    waiting = set(futures)
    try:
        while waiting:
            checkpoint(stage, len(futures) - len(waiting), len(futures))
            done, waiting = wait(waiting, 0.05, FIRST_COMPLETED)
            for future in done:
                finished(future.result())
    except BrokenExecutor as error:
        raise BackendFailed(f"the executor broke: {error}") from error
    finally:
        for future in waiting:
            future.cancel()
    return [future.result() for future in futures]


def _remotely(task: Callable[[Any], T], item: Any, limits: Limits) -> T:
    """On one core, since the executor is what spreads the work."""
    with limits.applied():
        return task(item)


@contextmanager
def dask_executor(address: str | None) -> Iterator[Executor | None]:
    """The executor of the Dask scheduler at this address, or None for the local cores."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise BackendNotInstalled("--scheduler needs Dask; run: pip install distributed") from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {brief(address)}: {error}") from None
    with client:
        yield client.get_executor(pure=False)
