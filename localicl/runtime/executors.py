"""Independent tasks on the local cores, or on any `concurrent.futures.Executor`."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Executor, Future, wait
from contextlib import contextmanager
from typing import Any, TypeVar

from localicl.errors import BackendFailed, BackendNotInstalled, InputError, brief
from localicl.runtime.limits import Limits, budget, checkpoint
from localicl.runtime.threads import SLICE_WORK, WAIT_SECONDS, spread

T = TypeVar("T")

#: How long a Dask scheduler has to answer.
CONNECT_SECONDS = 10


def run_tasks(
    stage: str,
    task: Callable[[Any], T],
    items: Sequence[Any],
    executor: Executor | None,
    finished: Callable[[T], None] = lambda result: None,
) -> list[T]:
    """`task` of each item, in order. `finished` gets each result as soon as it is there, one at a time."""
    if executor is None:
        return _run_here(stage, task, items, finished)
    if not hasattr(executor, "submit"):
        raise InputError(f"executor must be a concurrent.futures.Executor, not {brief(executor)}")
    now = budget()
    # The default for memory is each machine's own.
    limits = Limits(now.timeout, now.memory if now.is_memory_set else None, jobs=1)
    futures: list[Future[T]] = []
    try:
        for item in items:
            try:
                futures.append(executor.submit(_remotely, task, item, limits))
            except (RuntimeError, OSError, CancelledError) as error:
                raise _lost(error) from error
        _gather(stage, futures, finished)
    finally:
        for future in futures:
            future.cancel()
    return [future.result() for future in futures]


def _run_here(
    stage: str, task: Callable[[Any], T], items: Sequence[Any], finished: Callable[[T], None]
) -> list[T]:
    lock = threading.Lock()

    def run(item: Any) -> T:
        result = task(item)
        with lock:
            finished(result)
        return result

    return spread(stage, run, items, SLICE_WORK)


def _gather(stage: str, futures: list[Future[T]], finished: Callable[[T], None]) -> None:
    """Hands over each result that has come, before it raises the error of any other task."""
    waiting = set(futures)
    while waiting:
        checkpoint(stage, len(futures) - len(waiting), len(futures))
        wait(waiting, WAIT_SECONDS, FIRST_COMPLETED)
        # `wait` overlooks a future that was cancelled behind its executor's back.
        errors = {future: _error_of(future) for future in waiting if future.done()}
        waiting -= errors.keys()
        for future, error in errors.items():
            if error is None:
                finished(future.result())
        if error := next(filter(None, errors.values()), None):
            raise error


def _error_of(future: Future[Any]) -> BaseException | None:
    """What the task raised, or our own error if it was the executor that failed."""
    error = CancelledError() if future.cancelled() else future.exception()
    is_from_dask = type(error).__module__.startswith("distributed.")
    if error and (is_from_dask or isinstance(error, BrokenExecutor | CancelledError)):
        return _lost(error)
    return error


def _lost(error: BaseException) -> BackendFailed:
    detail = str(error).strip() or "its tasks were cancelled, as when a scheduler dies"
    return BackendFailed(f"the executor broke: {detail}")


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
        from distributed.utils import silence_logging_cmgr
    except ImportError:
        raise BackendNotInstalled("a scheduler needs Dask; run: pip install distributed") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {brief(address)}: {error}") from None
    try:
        yield client.get_executor(pure=False)
    finally:
        # If the scheduler has died, closing logs a traceback that adds nothing to our error.
        with silence_logging_cmgr(logging.CRITICAL):
            client.close()
