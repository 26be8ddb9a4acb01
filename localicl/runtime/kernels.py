"""Loops that are written once, interpreted while jobs are small, and compiled by numba after.

Loading numba takes longer than a small job does, so kernels run as plain Python until the time
spent on that would have paid for the load. Kernels allocate nothing: callers pass every array.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from contextvars import copy_context
from importlib.util import find_spec
from typing import Any, TypeVar

import numpy as np

from localicl.runtime.limits import budget, checkpoint

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")

#: The loop steps that the interpreter may take in the life of the process: about half a second.
allowance = 1.5e6
#: Below this many steps, starting threads costs more than it saves.
THREADED_WORK = 1e6

_OPTIONS = {"_nrt": False, "error_model": "numpy"}
_helpers: list[tuple[Callable[..., Any], dict[str, Any]]] = []
_lock = threading.Lock()


def helper(function: F) -> F:
    """Marks a function that kernels call."""
    _helpers.append((function, {}))
    return function


def reduction(function: F) -> F:
    """A helper whose sum may be taken in any order, so that it is vectorised."""
    _helpers.append((function, {"fastmath": {"reassoc", "nsz"}}))
    return function


class Kernel:
    """Call it with `work`, a rough count of its loop steps."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.interpreted = function
        self._compiled: Any = None

    def __call__(self, *arguments: Any, work: float) -> Any:
        global allowance
        if self._compiled is None:
            allowance = allowance - work if work <= allowance else -1
            if allowance >= 0 or not find_spec("numba"):
                with np.errstate(all="ignore"):
                    return self.interpreted(*arguments)
            _patiently(lambda: self._compile(arguments))
        return self._compiled(*arguments)

    def _compile(self, arguments: tuple[Any, ...]) -> None:
        with _lock:
            import numba
            from numba.extending import register_jitable

            while _helpers:
                function, options = _helpers.pop()
                register_jitable(**_OPTIONS, **options)(function)
            if self._compiled is None:
                try:
                    compiled = numba.njit(nogil=True, cache=True, **_OPTIONS)(self.interpreted)
                    compiled.compile(tuple(map(numba.typeof, arguments)))
                except (RuntimeError, OSError):  # There is nowhere to write a cache, or the disk is full.
                    compiled = numba.njit(nogil=True, **_OPTIONS)(self.interpreted)
                    compiled.compile(tuple(map(numba.typeof, arguments)))
                self._compiled = compiled


def is_interpreting() -> bool:
    return allowance >= 0


def _patiently(task: Callable[[], None]) -> None:
    """Compiling cannot be interrupted, so it runs aside while we keep the time limit."""
    errors: list[BaseException] = []
    thread = _spawn(task, errors)
    while thread.is_alive():
        thread.join(0.05)
        checkpoint("loading kernels; `localicl backends --compile` does the slow part once")
    if errors:
        raise errors[0]


def _spawn(task: Callable[[], None], errors: list[BaseException]) -> threading.Thread:
    def guarded() -> None:
        try:
            task()
        except BaseException as error:
            errors.append(error)

    thread = threading.Thread(target=copy_context().run, args=(guarded,), daemon=True)
    thread.start()
    return thread


def spread(stage: str, task: Callable[[Any], T], pieces: Iterable[Any], work: float) -> list[T]:
    """`task` of each piece, in order, on all cores, with a checkpoint before each."""
    todo = list(enumerate(pieces))[::-1]
    results: list[Any] = [None] * len(todo)
    errors: list[BaseException] = []

    def drain() -> None:
        while not errors:
            try:
                index, piece = todo.pop()
            except IndexError:
                return
            checkpoint(stage, index, len(results))
            results[index] = task(piece)

    extra = min(budget().jobs, len(todo)) - 1 if work > THREADED_WORK else 0
    threads = [_spawn(drain, errors) for _ in range(extra)]
    try:
        drain()
    finally:
        todo.clear()
        for thread in threads:
            thread.join()
    if errors:
        raise errors[0]
    return results


def slices(count: int, work: float) -> list[tuple[int, int]]:
    """Ranges that cover `count` items in pieces of at most about 50 ms, whatever the number of cores."""
    pieces = max(min(count, int(max(work / 5e7, min(work / THREADED_WORK, 8)))), 1)
    return [(count * i // pieces, count * (i + 1) // pieces) for i in range(pieces)]
