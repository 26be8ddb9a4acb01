"""Reusable worker processes, in which native solvers can crash, chatter and be killed.

Workers are plain subprocesses, so they start from notebooks, from scripts with no `__main__` guard
and from daemon processes, none of which `multiprocessing` allows.
"""

from __future__ import annotations

import atexit
import os
import pickle
import select
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Generic, TypeVar

from localicl.errors import BackendBroken, BackendFailed, LocalICLError, OutOfMemory
from localicl.runtime import pipes
from localicl.runtime.forks import may_fork
from localicl.runtime.limits import budget, checkpoint
from localicl.runtime.process import BARE_BYTES, POLL_SECONDS, Process

T = TypeVar("T")

#: A worker that grew past this is retired, as solvers seldom give memory back.
_RETIRE_BYTES = 1 << 30
#: So is one whose earlier jobs may have left it holding more than this share of the next call's limit.
_LEFTOVER_SHARE = 0.25

_idle: list[Process] = []
_alive: set[Process] = set()


class Job(Generic[T]):
    """`function(*arguments)`, started in a worker. Use it in `with`, which kills it if unfinished."""

    def __init__(self, name: str, function: Callable[..., T], *arguments: Any) -> None:
        checkpoint()
        self.name = name
        self._finished = True
        self.worker = _acquire()
        try:
            self.send(function, *arguments)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Job[T]:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def send(self, function: Callable[..., T], *arguments: Any) -> None:
        """Starts another call in the same worker, after the result of the last."""
        assert self.worker.child.stdin
        try:
            request = pickle.dumps((function, arguments), pickle.HIGHEST_PROTOCOL)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise BackendBroken(
                f"{self.name} must be defined in a module that workers can import: {error}"
            ) from None
        self._finished = False
        try:
            pipes.send(self.worker.child.stdin, request)
        except BrokenPipeError:
            raise self._death() from None

    def _death(self) -> LocalICLError:
        ending = self.worker.ending()
        if self.worker.child.returncode == -signal.SIGKILL or "bad_alloc" in ending:
            return OutOfMemory(f"{self.name}, most likely out of memory, {ending}")
        return BackendFailed(f"{self.name} {ending}")

    def ready(self, seconds: float = 0) -> bool:
        assert self.worker.child.stdout
        poll = select.poll()
        poll.register(self.worker.child.stdout, select.POLLIN)
        return bool(poll.poll(1000 * seconds))

    def result(self) -> T:
        while not self.ready(max(min(POLL_SECONDS, budget().seconds), 0)):
            self.worker.police(self.name)
        assert self.worker.child.stdout
        reply = pipes.receive(self.worker.child.stdout)
        if reply is None:
            raise self._death()
        value: T
        value, error = pickle.loads(reply)
        self._finished = True
        if error:
            kind, message = error
            raise kind(message if kind not in (BackendBroken, BackendFailed) else f"{self.name}: {message}")
        return value

    def close(self) -> None:
        if self._finished and self.worker.peak_memory < _RETIRE_BYTES:
            self.worker.discharge()
            _idle.append(self.worker)
        else:
            _alive.discard(self.worker)
            self.worker.kill()


def isolated(name: str, function: Callable[..., T], *arguments: Any) -> T:
    """The result of an importable function, run in a worker under the current limits."""
    with Job(name, function, *arguments) as job:
        return job.result()


def start_ahead(count: int) -> None:
    """Forks so many workers, if that is safe, so that the first jobs need not wait for Python to load."""
    with suppress(OSError):  # A job that needs a worker will report it.
        for _ in range(count if may_fork() else 0):
            worker = Process(_serve_forked)
            _alive.add(worker)
            _idle.append(worker)


def _serve_forked() -> None:
    os.environ.update(pipes.server_environment())
    serve()


def _start() -> Process:
    from subprocess import PIPE

    worker = Process(pipes.server_command(__name__), stdin=PIPE, stdout=PIPE, env=pipes.server_environment())
    _alive.add(worker)
    return worker


def _acquire() -> Process:
    while True:
        try:
            worker = _idle.pop()
        except IndexError:
            return _start()
        is_lean = worker.peak_memory - BARE_BYTES <= _LEFTOVER_SHARE * budget().memory
        if worker.child.poll() is None and is_lean:
            return worker
        _alive.discard(worker)
        if worker.child.returncode is None:
            worker.kill()
        else:
            worker.release()


def serve() -> None:
    """A worker's main loop."""
    sys.set_int_max_str_digits(0)
    with pipes.server_streams() as (requests, replies):
        while request := pipes.receive(requests):
            pipes.send(replies, pickle.dumps(_answer(request), pickle.HIGHEST_PROTOCOL))


def _answer(request: bytearray) -> tuple[Any, tuple[type[LocalICLError], str] | None]:
    try:
        function, arguments = pickle.loads(request)
    except (AttributeError, ImportError) as error:
        return None, (BackendBroken, f"it must be defined in a module that workers can import: {error}")
    try:
        return function(*arguments), None
    except LocalICLError as error:
        return None, (type(error), str(error))
    except MemoryError:
        return None, (OutOfMemory, "the solver ran out of memory")
    except ImportError as error:
        return None, (BackendBroken, f"it does not load: {error}")
    except Exception as error:
        return None, (BackendFailed, f"{type(error).__name__}: {error}")


@atexit.register
def shutdown() -> None:
    """Ends every worker. Later calls start new ones."""
    _idle.clear()
    for worker in _alive.copy():
        _alive.discard(worker)
        worker.kill()


def _disown() -> None:
    """A forked copy of us must not share the parent's workers or hold their lifelines."""
    _idle.clear()
    while _alive:
        _alive.pop().release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown)
