"""Threads that wait a moment for their next task, as starting one takes as long as a small job does.

They are daemons, unlike a `ThreadPoolExecutor`'s, so that work which a limit cut short cannot delay the exit.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from queue import Empty, SimpleQueue

#: An idle thread ends after so many seconds, and so is seldom there when the host program forks.
LINGER_SECONDS = 0.1

Task = Callable[[], None]

#: The inbox of each idle thread. Whoever takes one off this list owns that thread.
_idle: list[SimpleQueue[Task]] = []


def in_background(task: Task) -> None:
    """Starts a task that raises nothing, under the current limits."""
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        threading.Thread(target=_serve, args=(inbox,), daemon=True).start()
    inbox.put(partial(copy_context().run, task))


def _serve(inbox: SimpleQueue[Task]) -> None:
    while True:
        try:
            inbox.get(timeout=LINGER_SECONDS)()
            _idle.append(inbox)
        except Empty:
            with suppress(ValueError):  # If it is off the list, a task is on its way.
                _idle.remove(inbox)
                return


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)
