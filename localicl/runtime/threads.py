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
from localicl.runtime.pool import in_background

T = TypeVar("T")

#: Below this many steps, waking another thread costs more than it saves.
THREADED_WORK = 5e5
#: The steps between checkpoints, which take about 50 ms.
SLICE_WORK = 5e7
#: Longer work than this is left to other threads, so that one long piece cannot outlast the time limit.
WATCHED_WORK = 20 * SLICE_WORK
#: Work that is worth threads is cut into at least this many pieces, so that they end together.
FEWEST_PIECES = 8
#: How often a thread that waits comes to a checkpoint.
WAIT_SECONDS = 0.05


#: Gets None when some work is done, or else what it raised.
Outcome = SimpleQueue[BaseException | None]


def _await(outcome: Outcome) -> None:
    """Waits for other threads, while this one heeds Ctrl-C and the limits."""
    while True:
        try:
            error = outcome.get(timeout=WAIT_SECONDS)
        except Empty:
            checkpoint()
            continue
        if error:
            raise error
        return


def interruptible(task: Callable[[], T]) -> T:
    """Runs Python code that has no checkpoints and takes no locks, and stops it when a limit is passed."""
    import ctypes

    results: list[T] = []
    running: list[int] = []
    lock = threading.Lock()
    abandoned = threading.Event()
    outcome: Outcome = SimpleQueue()

    def run() -> None:
        try:
            running.append(threading.get_ident())
            try:
                if not abandoned.is_set():
                    results.append(task())
            finally:
                with lock:
                    running.clear()
            outcome.put(None)
        except BaseException as error:
            outcome.put(error)

    try:
        # The thread is not the pool's, as the exception that stops it may arrive late.
        threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
        _await(outcome)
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
    if not todo or work < (THREADED_WORK if threads > 1 else WATCHED_WORK):
        for index, piece in enumerate(todo):
            checkpoint(stage, index, len(todo))
            take(task(piece))
        return

    indices = itertools.count()
    early: dict[int, T] = {}
    taken = 0
    lock = threading.Lock()
    outcome: Outcome = SimpleQueue()
    is_stopped = False

    def watch() -> None:
        if is_stopped:
            raise InterruptedError
        if outer.watch:
            outer.watch()

    def drain() -> None:
        nonlocal taken, is_stopped
        try:
            with within(inner):
                while (index := next(indices)) < len(todo):
                    checkpoint(stage, index, len(todo))
                    early[index] = task(todo[index])
                    with lock:
                        while taken in early:
                            take(early.pop(taken))
                            taken += 1
                        if taken == len(todo):
                            outcome.put(None)
        except BaseException as error:
            outcome.put(error)
            is_stopped = True

    inner = replace(outer, jobs=outer.jobs // threads, watch=watch)
    # Short work begins here at once, and may be over before another thread wakes.
    takes_part = work < WATCHED_WORK
    try:
        for _ in range(threads - takes_part):
            in_background(drain)
        if takes_part:
            drain()
        _await(outcome)
    finally:
        is_stopped = True


def slices(count: int, work: float) -> list[tuple[int, int]]:
    """Ranges that cover `count` items in pieces of at most about 50 ms, whatever the number of cores."""
    wanted = max(work / SLICE_WORK, min(work / THREADED_WORK, FEWEST_PIECES))
    pieces = max(int(min(count, wanted)), 1)
    return [(count * i // pieces, count * (i + 1) // pieces) for i in range(pieces)]
