"""Work in slices, on all cores, with a checkpoint between slices."""

from __future__ import annotations

import itertools
import operator
import threading
from collections.abc import Callable, Iterable, Sequence
from contextvars import copy_context
from dataclasses import replace
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from localicl.runtime.limits import available, budget, checkpoint, within

T = TypeVar("T")

#: Below this many steps, starting threads costs more than it saves.
THREADED_WORK = 1e6
#: The steps between checkpoints, which take about 50 ms.
SLICE_WORK = 5e7
#: On one core, longer work than this goes to a thread, so that one long piece cannot outlast the time limit.
WATCHED_WORK = 20 * SLICE_WORK
#: Work that is worth threads is cut into at least this many pieces, so that they end together.
FEWEST_PIECES = 8
#: How often a thread that waits comes to a checkpoint.
WAIT_SECONDS = 0.05


def aside(task: Callable[[], None], threads: int, stage: str) -> None:
    """Runs what cannot be interrupted in other threads, while this one heeds Ctrl-C and the limits."""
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
            error = outcomes.get(timeout=WAIT_SECONDS)
        except Empty:
            checkpoint(stage)
            continue
        if error:
            raise error
        threads -= 1


def interruptible(task: Callable[[], T]) -> T:
    """Runs Python code that has no checkpoints and takes no locks, and stops it when a limit is passed."""
    import ctypes

    results: list[T] = []
    running: list[int] = []
    lock = threading.Lock()
    abandoned = threading.Event()

    def run() -> None:
        running.append(threading.get_ident())
        try:
            if not abandoned.is_set():
                results.append(task())
        finally:
            with lock:
                running.clear()

    try:
        aside(run, 1, "")
    finally:
        abandoned.set()
        with lock:
            for thread in running:
                stop = ctypes.py_object(InterruptedError)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), stop)
    return results[0]


def spread(
    stage: str, task: Callable[[Any], T], pieces: Iterable[Any], work: float, memory: float = 0
) -> list[T]:
    """`task` of each piece, in order, on all cores, with a checkpoint before each.

    `work` is the steps of all pieces. If one takes `memory` bytes, only as many run at once as fit.
    """
    results: list[T] = []
    _in_order(stage, task, pieces, work, memory, results.append)
    return results


def summed(
    stage: str,
    task: Callable[[Any], T],
    pieces: Iterable[Any],
    work: float,
    memory: float = 0,
    add: Callable[[T, T], T] = operator.add,
) -> T:
    """The sum of what `spread` gives for one piece or more, without holding all of the terms.

    They are added in order, so the rounding is the same on any number of cores.
    """
    total: list[T] = []

    def take(term: T) -> None:
        total.append(add(total.pop(), term) if total else term)

    _in_order(stage, task, pieces, work, memory, take)
    return total[0]


def _in_order(
    stage: str,
    task: Callable[[Any], T],
    pieces: Iterable[Any],
    work: float,
    memory: float,
    take: Callable[[T], None],
) -> None:
    """Hands each result to `take` as soon as those before it have been handed over."""
    todo = pieces if isinstance(pieces, Sequence) else list(pieces)
    outer = budget()
    threads = min(outer.jobs, len(todo))
    if memory and threads > 1:
        threads = max(min(threads, int(available() // memory)), 1)
    if work < (THREADED_WORK if threads > 1 else WATCHED_WORK):
        for index, piece in enumerate(todo):
            checkpoint(stage, index, len(todo))
            take(task(piece))
        return

    indices = itertools.count()
    early: dict[int, T] = {}
    taken = 0
    lock = threading.Lock()
    stopped = threading.Event()

    def watch() -> None:
        if stopped.is_set():
            raise InterruptedError
        if outer.watch:
            outer.watch()

    def drain() -> None:
        nonlocal taken
        with within(replace(outer, jobs=outer.jobs // threads, watch=watch)):
            while (index := next(indices)) < len(todo):
                checkpoint(stage, index, len(todo))
                early[index] = task(todo[index])
                with lock:
                    while taken in early:
                        take(early.pop(taken))
                        taken += 1

    try:
        aside(drain, threads, "")
    finally:
        stopped.set()


def slices(count: int, work: float) -> list[tuple[int, int]]:
    """Ranges that cover `count` items in pieces of at most about 50 ms, whatever the number of cores."""
    wanted = max(work / SLICE_WORK, min(work / THREADED_WORK, FEWEST_PIECES))
    pieces = max(int(min(count, wanted)), 1)
    return [(count * i // pieces, count * (i + 1) // pieces) for i in range(pieces)]
