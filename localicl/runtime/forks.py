"""A copy of this process, which starts far sooner than a new Python does."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO, NoReturn


def may_fork() -> bool:
    """Only a small process with one thread, as its copy would hold the locks of any others."""
    threads = "/proc/self/task"
    return "numpy" not in sys.modules and os.path.isdir(threads) and len(os.listdir(threads)) == 1


class Fork:
    """Runs `main` in a process group of its own, and looks to us like a `subprocess.Popen` with two pipes."""

    def __init__(self, main: Callable[[], None], stderr: IO[bytes], kept: int) -> None:
        """Of our other files the copy has only the descriptor `kept`."""
        self.returncode: int | None = None
        self._reaping = threading.Lock()
        its_input, our_output = os.pipe()
        our_input, its_output = os.pipe()
        self.stdin = open(our_output, "wb", 0)  # noqa: SIM115 (its owner closes it)
        self.stdout = open(our_input, "rb", 0)  # noqa: SIM115
        try:
            self.pid = os.fork()
            if not self.pid:
                _run(main, (its_input, its_output, stderr.fileno()), kept)
            os.setpgid(self.pid, self.pid)
        finally:
            os.close(its_input)
            os.close(its_output)

    def poll(self) -> int | None:
        return self._reap(os.WNOHANG)

    def wait(self) -> int:
        code = self._reap(0)
        assert code is not None
        return code

    def _reap(self, options: int) -> int | None:
        with self._reaping:
            if self.returncode is None:
                pid, status = self.pid, 0
                with suppress(ChildProcessError):  # If SIGCHLD is ignored, no status is kept.
                    pid, status = os.waitpid(self.pid, options)
                self.returncode = os.waitstatus_to_exitcode(status) if pid else None
            return self.returncode


def _run(main: Callable[[], None], streams: tuple[int, int, int], kept: int) -> NoReturn:
    code = 1
    try:
        for standard, stream in enumerate(streams):
            os.dup2(stream, standard)
        for descriptor in map(int, os.listdir("/proc/self/fd")):
            if descriptor >= len(streams) and descriptor != kept:
                with suppress(OSError):  # One was the listing's own.
                    os.close(descriptor)
        main()
        code = 0
    finally:
        os._exit(code)
