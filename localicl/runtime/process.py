"""A child process tree that obeys the limits and never outlives us."""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO, TYPE_CHECKING, Any

from localicl.errors import BackendUnsuitable, OutOfMemory
from localicl.runtime.forks import Fork
from localicl.runtime.limits import budget, checkpoint, gigabytes
from localicl.runtime.memory import Meter, held_by

if TYPE_CHECKING:
    from subprocess import Popen

#: How often a running process is checked against the limits.
POLL_SECONDS = 0.02
#: What a process holds before it does any work. That is not charged to the call.
BARE_BYTES = 16 << 20


def scratch_file() -> IO[bytes]:
    """A file without a name, so that nothing is left behind however we end."""
    if sys.platform == "linux":
        # conda-forge's Python is built for a C library so old that `os` has no `memfd_create`.
        with suppress(AttributeError, OSError):
            return open(os.memfd_create("localicl"), "w+b")
    import tempfile

    return tempfile.TemporaryFile()


@contextmanager
def named_scratch(text: str) -> Iterator[str]:
    """A path at which other processes can read the text."""
    import tempfile

    with scratch_file() if sys.platform == "linux" else tempfile.NamedTemporaryFile(suffix=".cnf") as file:
        file.write(text.encode())
        file.flush()
        yield f"/proc/{os.getpid()}/fd/{file.fileno()}" if sys.platform == "linux" else file.name


class Process:
    """Runs a command or a function in a process group of its own, and keeps its standard error."""

    def __init__(self, program: Sequence[str] | Callable[[], None], **streams: Any) -> None:
        if os.name != "posix":
            raise BackendUnsuitable("native solvers need a POSIX system; on Windows use WSL")
        self._errors = scratch_file()
        self.peak_memory = 0
        self._meter: Meter | None = None
        #: A thread that was cancelled may kill it just as the program's end does.
        self._killing = threading.Lock()
        held, lifeline = os.pipe()
        self._lifeline = open(lifeline, "wb")  # noqa: SIM115 (closed by `release`)
        try:
            self.child = _launched(program, self._errors, held, streams)
            _kill_on_hangup(held, self.child.pid)
        except OSError:
            self._errors.close()
            self._lifeline.close()
            raise
        finally:
            os.close(held)

    def tree(self) -> list[Any]:
        """The process and then its descendants, as psutil's objects."""
        import psutil

        members = []
        for pid in _family(self.child.pid):
            with suppress(psutil.Error):
                members.append(psutil.Process(pid))
        return members

    def police(self, stage: str, printed: int = 0) -> None:
        """Raises if the time or memory limit is passed. What it has printed is held in memory too."""
        now = budget()
        if now.turn and not now.turn.is_set():
            with self.paused():
                while not now.turn.wait(POLL_SECONDS):
                    checkpoint()
        held = sum(map(held_by, _family(self.child.pid)))
        self.peak_memory = max(self.peak_memory, held)
        held += printed + os.fstat(self._errors.fileno()).st_size - BARE_BYTES
        if now.meter is not self._meter:
            self.discharge()
        if now.meter:
            self._meter = now.meter
            now.meter.children[self] = max(held, 0)
        if held > now.memory:
            raise OutOfMemory(f"{stage} passed the memory limit of {gigabytes(now.memory)}")
        checkpoint(stage)

    def discharge(self) -> None:
        """Takes its memory off the account of the call that it worked for."""
        if self._meter:
            self._meter.children.pop(self, None)
        self._meter = None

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
        """Ends the whole group; with `strays`, also descendants that left it."""
        members = _family(self.child.pid) if strays and self.child.returncode is None else []
        self._signal(signal.SIGKILL)
        for pid in members:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        with self._killing:
            self.child.wait()
            self.release()

    def release(self) -> None:
        """Closes our ends of its files."""
        self.discharge()
        for stream in (self.child.stdin, self.child.stdout, self._errors, self._lifeline):
            if stream:
                stream.close()


def _launched(
    program: Sequence[str] | Callable[[], None], errors: IO[bytes], held: int, streams: dict[str, Any]
) -> Fork | Popen[bytes]:
    if callable(program):
        return Fork(program, errors, held)
    from subprocess import Popen

    return Popen(program, stderr=errors, pass_fds=[held], start_new_session=True, bufsize=0, **streams)


def _family(pid: int) -> list[int]:
    """A process and its descendants."""
    if not os.path.exists("/proc/thread-self/children"):
        import psutil

        with suppress(psutil.Error):  # This reads the entry of every process on the machine.
            return [pid, *(child.pid for child in psutil.Process(pid).children(recursive=True))]
        return []
    members = [pid]
    for member in members:
        with suppress(OSError):
            for thread in os.listdir(f"/proc/{member}/task"):
                with suppress(OSError), open(f"/proc/{member}/task/{thread}/children") as file:
                    members.extend(map(int, file.read().split()))
    return members


def _kill_on_hangup(pipe: int, group: int) -> None:
    """Has the kernel kill the group when our end of the pipe closes, even if we die by SIGKILL.

    A watchdog thread in the child would not do: solvers hold the GIL while they run.
    """
    if sys.platform == "linux":
        import fcntl

        with suppress(ProcessLookupError):
            fcntl.fcntl(pipe, fcntl.F_SETOWN, -group)
            fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)
