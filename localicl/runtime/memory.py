"""Measuring the memory that a call holds: what the process has grown by, and its child processes."""

from __future__ import annotations

import gc
import mmap
import os
import sys
import time
from contextlib import suppress

#: Under any limit a call may grow by this much, as the modules and the code that it loads count too.
LEAST_GROWTH = 32 << 20
#: Checkpoints measure at most this often.
LOOK_SECONDS = 1e-3
#: With so many bytes free, a measure stays good for that long, as no call can fill much of them so soon.
AMPLE_BYTES = 1 << 30

#: The process that opened its own `statm`, and the descriptor. Opening costs more than reading.
_statm = (0, -1)


class Meter:
    """The account of one call, which may hold `limit` bytes."""

    __slots__ = ("_free", "_good_until", "_next_look", "_start", "children", "limit")

    def __init__(self, limit: int, ceiling: float) -> None:
        """The whole process, with what it held before the call, must stay under `ceiling`."""
        self._start = own_bytes()
        self._next_look = 0.0
        self.limit = int(min(limit, max(ceiling - self._start, LEAST_GROWTH)))
        #: What each child process that works for the call held when it was last seen.
        self.children: dict[object, int] = {}
        self._note(self.limit)

    def _note(self, free: int) -> None:
        self._free = free
        self._good_until = time.monotonic() + LOOK_SECONDS if free > AMPLE_BYTES else 0.0

    def is_due(self, clock: float) -> bool:
        """Whether it is time to measure again."""
        if clock < self._next_look:
            return False
        self._next_look = clock + LOOK_SECONDS
        return True

    def free(self) -> int:
        """The bytes that are left, which is negative once the limit is passed."""
        return self._free if time.monotonic() < self._good_until else self._measured()

    def _measured(self) -> int:
        used = own_bytes() - self._start + sum(self.children.copy().values())
        free = min(self.limit, max(self.limit, LEAST_GROWTH) - used)
        self._note(free)
        return free

    def has_room(self, size: float) -> bool:
        """Before it says no, it hands back to the system what is held but no longer used."""
        if size <= self.free():
            return True
        if size > self.limit:
            return False
        _release()
        return size <= self._measured()


def own_bytes() -> int:
    """This process's resident memory, without the files that it maps. It takes a microsecond or two."""
    global _statm
    if sys.platform != "linux":
        return held_by(os.getpid())
    try:
        if _statm[0] != os.getpid():
            _statm = os.getpid(), os.open("/proc/self/statm", os.O_RDONLY)
        return _unmapped(os.pread(_statm[1], 128, 0))
    except (OSError, ValueError):  # There is no /proc, or the host program closed our descriptor.
        _statm = (0, -1)
        return held_by(os.getpid())


def _unmapped(statm: bytes) -> int:
    _, resident, mapped, _ = statm.split(None, 3)
    return (int(resident) - int(mapped)) * mmap.PAGESIZE


def held_by(pid: int) -> int:
    """The same for any process, and 0 for one that has ended."""
    with suppress(OSError, ValueError), open(f"/proc/{pid}/statm", "rb", 0) as file:
        return _unmapped(file.read())  # Importing psutil takes as long as a small count.
    import psutil

    with suppress(psutil.Error, OSError):
        sizes = psutil.Process(pid).memory_info()
        return sizes.rss - getattr(sizes, "shared", 0)
    return 0


def _release() -> None:
    gc.collect()
    if sys.platform == "linux":
        import ctypes

        with suppress(AttributeError):  # Only glibc has it.
            ctypes.CDLL(None).malloc_trim(0)
