"""Asking other processes to compile kernels.

Numba takes seconds and 200 MB, holds locks that a fork would inherit, and cannot be interrupted, so it
never runs in the caller's process. A compiler finishes and stores what it was asked for even if its
caller has ended, so a short job that did without machine code has it next time.
"""

from __future__ import annotations

import os
import pickle
import subprocess
import threading
import time
from collections import deque
from contextlib import suppress
from typing import NamedTuple

from localicl.runtime import pipes
from localicl.runtime.jit.native import Code, Kinds

#: More compilers than this would mostly repeat each other's start-up.
MOST_COMPILERS = 4
#: A compiler that has had nothing to do for this long is dismissed.
IDLE_SECONDS = 3.0


class Request(NamedTuple):
    module: str
    name: str
    kinds: Kinds
    #: The compiler imports the kernel anew, and refuses it unless it arrives at the same key.
    key: str


class Build:
    """Once it is `done`, its `outcome` is the code, or the reason why there is none."""

    def __init__(self) -> None:
        self.start = time.monotonic()
        self.done = threading.Event()
        self.outcome: Code | str = ""

    def finish(self, outcome: Code | str) -> None:
        self.outcome = outcome
        self.done.set()


class _Compiler:
    def __init__(self) -> None:
        self.builds: deque[Build] = deque()
        self._last: Build | None = None
        self._child = subprocess.Popen(
            pipes.server_command("localicl.runtime.jit.server"),
            env=pipes.server_environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
        threading.Thread(target=self._listen, daemon=True).start()

    def ask(self, message: bytes, build: Build) -> None:
        assert self._child.stdin
        self.builds.append(build)
        self._last = build
        with suppress(OSError):  # If it has died, `_listen` says so.
            pipes.send(self._child.stdin, message)

    def _listen(self) -> None:
        assert self._child.stdout
        while reply := pipes.receive(self._child.stdout):
            build = self.builds.popleft()
            build.finish(pickle.loads(reply))
            timer = threading.Timer(IDLE_SECONDS, self._dismiss_if_last, [build])
            timer.daemon = True
            with suppress(RuntimeError):  # The interpreter is shutting down.
                timer.start()
        with _lock:
            self.dismiss()
        self._child.stdout.close()
        ending = f"the compiler ended with status {self._child.wait()}"
        for build in self.builds:
            build.finish(ending)

    def _dismiss_if_last(self, build: Build) -> None:
        with _lock:
            if build is self._last:
                self.dismiss()

    def dismiss(self) -> None:
        """It ends when it has answered the requests so far."""
        assert self._child.stdin
        self._child.stdin.close()
        if self in _compilers:
            _compilers.remove(self)


_compilers: list[_Compiler] = []
_lock = threading.Lock()


def start(request: Request, compilers: int) -> Build:
    """Hands the request to the compiler with least to do, starting one if fewer than these are busy."""
    build = Build()
    try:
        message = pickle.dumps(request)
        with _lock:
            if len(_compilers) < min(compilers, MOST_COMPILERS) and all(each.builds for each in _compilers):
                _compilers.append(_Compiler())
            min(_compilers, key=lambda each: len(each.builds)).ask(message, build)
    except (OSError, pickle.PicklingError, AttributeError) as error:
        build.finish(f"no compiler could be asked: {error}")
    return build


def dismiss_all() -> None:
    with _lock:
        while _compilers:
            _compilers[0].dismiss()


def _disown() -> None:
    """A forked copy of us must not share the parent's compilers, or keep them alive."""
    global _lock
    _lock = threading.Lock()
    dismiss_all()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown)
