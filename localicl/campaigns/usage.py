"""What a worker and its descendants use, read from outside so that it is known even if they are killed."""

from __future__ import annotations

from contextlib import suppress

import psutil

from localicl.runtime.process import Process


class Usage:
    """The CPU seconds since it was made, and the peak memory of the processes that have worked since."""

    def __init__(self, worker: Process) -> None:
        self._worker = worker
        self.peak_memory = 0
        #: Each process's own CPU seconds, at the start and when it was last seen.
        self._first: dict[int, float] = {}
        self._last: dict[int, float] = {}
        self._start = self._read()[0]
        self._first = dict(self._last)
        self.cpu = 0.0

    def sample(self) -> None:
        total, memory = self._read()
        self.peak_memory = max(self.peak_memory, memory)
        # The total misses a process that died with no parent to wait for it; the samples miss brief ones.
        sampled = sum(self._last.values()) - sum(self._first.values())
        self.cpu = max(self.cpu, total - self._start, sampled)

    def _read(self) -> tuple[float, int]:
        """The CPU seconds of the living and of those they waited for, and the memory of the busy."""
        total = 0.0
        memory = 0
        for process in self._worker.tree():
            with suppress(psutil.Error):
                times = process.cpu_times()
                own = self._last[process.pid] = times.user + times.system
                total += own + times.children_user + times.children_system
                if process.pid == self._worker.child.pid or own != self._first.get(process.pid):
                    memory += process.memory_info().rss
        return total, memory
