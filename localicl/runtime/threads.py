"""Work in slices, on all cores, with a checkpoint between slices."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from contextvars import copy_context
from dataclasses import replace
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from localicl.runtime.limits import budget, checkpoint, within

T = TypeVar("T")

#: Below this many steps, starting threads costs more than it saves.
THREADED_WORK = 1e6
#: The steps between checkpoints.
SLICE_WORK = 5e7


def aside(task: Callable[[], None], threads: int, stage: str) -> None:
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
        with suppress(Empty):
            if error := outcomes.get(timeout=0.05):
                raise error
            threads -= 1
            continue
        checkpoint(stage)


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
            aside(drain_aside, threads, "")
        finally:
            stopped.set()
    return results


def slices(count: int, work: float) -> list[tuple[int, int]]:
    """Ranges that cover `count` items in pieces of at most about 50 ms, whatever the number of cores."""
    pieces = max(min(count, int(max(work / SLICE_WORK, min(work / THREADED_WORK, 8)))), 1)
    return [(count * i // pieces, count * (i + 1) // pieces) for i in range(pieces)]
