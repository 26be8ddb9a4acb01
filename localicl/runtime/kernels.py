"""Loops that are written once, interpreted while jobs are small, and compiled by numba after.

Loading numba takes longer than a small job does, so kernels run as plain Python until the time
spent on that would have paid for the load. Kernels allocate nothing: callers pass every array.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from contextvars import copy_context
from dataclasses import replace
from importlib.util import find_spec
from queue import Empty, SimpleQueue
from typing import Any, TypeVar, cast

import numpy as np

from localicl.runtime.limits import budget, checkpoint, within

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")

#: The loop steps that the interpreter may take in the life of the process: about half a second.
allowance = 1.5e6
#: Below this many steps, starting threads costs more than it saves.
THREADED_WORK = 1e6
#: The steps between checkpoints.
SLICE_WORK = 5e7

_LOADING = "loading kernels; `localicl backends --compile` does the slow part once"
_OPTIONS = {"_nrt": False, "error_model": "numpy"}
_helpers: list[tuple[Callable[..., Any], Callable[..., Any], bool]] = []
_lock = threading.Lock()


def helper(function: F) -> F:
    """Marks a function that kernels call."""
    _helpers.append((function, function, False))
    return function


def vector(whole: Callable[..., Any], sums: bool = False) -> Callable[[F], F]:
    """Marks a helper that is one loop over arrays. The interpreter runs the NumPy call `whole` for it.

    With `sums`, additions may be regrouped, without which a running sum does not vectorise.
    """

    def mark(loop: F) -> F:
        _helpers.append((whole, loop, sums))
        return cast(F, whole)

    return mark


def _register(called: Callable[..., Any], loop: Callable[..., Any], sums: bool) -> None:
    from numba.extending import overload

    options = _OPTIONS | ({"fastmath": {"reassoc", "nsz", "contract"}} if sums else {})
    overload(called, jit_options=options, strict=False)(lambda *_: loop)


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
            _aside(lambda: self._compile(arguments), 1, _LOADING)
        return self._compiled(*arguments)

    def _compile(self, arguments: tuple[Any, ...]) -> None:
        with _lock:
            import numba

            while _helpers:
                _register(*_helpers.pop())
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


def _aside(task: Callable[[], None], threads: int, stage: str) -> None:
    """Run what cannot be interrupted in other threads, while this one heeds Ctrl-C and the time limit."""
    outcomes: SimpleQueue[BaseException | None] = SimpleQueue()

    def guarded() -> None:
        try:
            task()
            outcomes.put(None)
        except BaseException as error:
            outcomes.put(error)

    for _ in range(threads):
        threading.Thread(target=copy_context().run, args=(guarded,), daemon=True).start()
    while threads:
        try:
            error = outcomes.get(timeout=0.05)
        except Empty:
            checkpoint(stage)
            continue
        if error:
            raise error
        threads -= 1


def spread(stage: str, task: Callable[[Any], T], pieces: Iterable[Any], work: float) -> list[T]:
    """`task` of each piece, in order, on all cores, with a checkpoint before each."""
    todo = list(enumerate(pieces))[::-1]
    results: list[Any] = [None] * len(todo)
    outer, stopped = budget(), threading.Event()
    threads = min(outer.jobs, len(todo))

    def watch() -> None:
        if stopped.is_set():
            raise InterruptedError
        if outer.watch:
            outer.watch()

    def drain() -> None:
        while True:
            try:
                index, piece = todo.pop()
            except IndexError:
                return
            checkpoint(stage, index, len(results))
            results[index] = task(piece)

    def drain_aside() -> None:
        with within(replace(outer, jobs=outer.jobs // threads, watch=watch)):
            drain()

    if work < (THREADED_WORK if threads > 1 else 20 * SLICE_WORK):
        drain()
    else:
        try:
            _aside(drain_aside, threads, "")
        finally:
            stopped.set()
    return results


def slices(count: int, work: float) -> list[tuple[int, int]]:
    """Ranges that cover `count` items in pieces of at most about 50 ms, whatever the number of cores."""
    pieces = max(min(count, int(max(work / SLICE_WORK, min(work / THREADED_WORK, 8)))), 1)
    return [(count * i // pieces, count * (i + 1) // pieces) for i in range(pieces)]
