"""A child process tree that obeys the limits and never outlives us."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO, Any

from localicl.errors import BackendUnsuitable, OutOfMemory
from localicl.runtime.limits import budget, checkpoint, gigabytes

POLL_SECONDS = 0.05


def scratch_file() -> IO[bytes]:
    """A file without a name, so that nothing is left behind however we end."""
    if sys.platform == "linux":
        return open(os.memfd_create("localicl"), "w+b")
    import tempfile

    return tempfile.TemporaryFile()


@contextmanager
def named_scratch(text: str) -> Iterator[str]:
    """A path at which other processes can read the text. On Linux it is never on disk."""
    import tempfile

    with scratch_file() if sys.platform == "linux" else tempfile.NamedTemporaryFile(suffix=".cnf") as file:
        file.write(text.encode())
        file.flush()
        yield f"/proc/{os.getpid()}/fd/{file.fileno()}" if sys.platform == "linux" else file.name


class Process:
    """Runs `argv` in a process group of its own, with its standard error kept for messages."""

    def __init__(self, argv: Sequence[str], **streams: Any) -> None:
        if os.name != "posix":
            raise BackendUnsuitable("native solvers need a POSIX system; on Windows use WSL")
        self._errors = scratch_file()
        self.peak_memory = 0
        held, lifeline = os.pipe()
        self._lifeline = open(lifeline, "wb")  # noqa: SIM115 (closed by `release`)
        try:
            self.child = subprocess.Popen(
                argv, stderr=self._errors, pass_fds=[held], start_new_session=True, bufsize=0, **streams
            )
            _kill_on_hangup(held, self.child.pid)
        except OSError:
            self._errors.close()
            self._lifeline.close()
            raise
        finally:
            os.close(held)

    def _tree(self) -> list[Any]:
        import psutil

        with suppress(psutil.Error):
            root = psutil.Process(self.child.pid)
            return [root, *root.children(recursive=True)]
        return []

    def police(self, stage: str, printed: int = 0) -> None:
        """Raise if the time or memory limit is passed. What it has printed is held in memory too."""
        import psutil

        if (turn := budget().turn) and not turn.is_set():
            with self.paused():
                while not turn.wait(POLL_SECONDS):
                    checkpoint()
        checkpoint(stage)
        with suppress(psutil.Error):
            used = sum(member.memory_info().rss for member in self._tree())
            self.peak_memory = max(self.peak_memory, used)
            if used + printed + os.fstat(self._errors.fileno()).st_size > budget().memory:
                raise OutOfMemory(f"{stage} passed the memory limit of {gigabytes(budget().memory)}")

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._signal(signal.SIGCONT)

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.child.pid, number)

    def ending(self) -> str:
        """How the process ended, with the last of its standard error."""
        code = self.child.wait()
        cause = f"was killed by a signal ({signal.strsignal(-code)})" if code < 0 else f"exited with {code}"
        self._errors.seek(max(self._errors.seek(0, os.SEEK_END) - 2000, 0))
        said = self._errors.read().decode(errors="replace").strip()
        return cause + (f"; its standard error ends:\n{said}" if said else "")

    def kill(self, strays: bool = False) -> None:
        """End the whole group; with `strays`, also descendants that left it."""
        members = self._tree() if strays and self.child.returncode is None else []
        self._signal(signal.SIGKILL)
        for member in members:
            with suppress(ProcessLookupError):
                os.kill(member.pid, signal.SIGKILL)
        self.child.wait()
        self.release()

    def release(self) -> None:
        """Close our ends of its files."""
        for stream in (self.child.stdin, self.child.stdout, self._errors, self._lifeline):
            if stream:
                stream.close()


def _kill_on_hangup(pipe: int, group: int) -> None:
    """Have the kernel kill the group when our end of the pipe closes, even if we die by SIGKILL.

    A watchdog thread in the child would not do: solvers hold the GIL while they run.
    """
    if sys.platform == "linux":
        import fcntl

        with suppress(ProcessLookupError):
            fcntl.fcntl(pipe, fcntl.F_SETOWN, -group)
            fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)
