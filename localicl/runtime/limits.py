"""Time, memory and core limits, which hold for whatever runs inside `with limits.applied()`."""

from __future__ import annotations

import math
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from threading import Event

from localicl.errors import InputError, OutOfMemory, OutOfTime, brief

#: Called with a stage's name, the steps done and the steps in all (0 if unknown).
Progress = Callable[[str, int, int], None]

_MACHINE_MEMORY = (
    os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else 8 << 30
)


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Budget:
    """What is left to the running call."""

    deadline: float = math.inf
    timeout: float = math.inf
    memory: int = _MACHINE_MEMORY * 3 // 4
    jobs: int = core_count()
    progress: Progress | None = None
    #: Called now and then during long work; it may raise to end that work.
    watch: Callable[[], None] | None = None
    #: Child processes are held still while this is clear, so that work can take turns on one core.
    turn: Event | None = None

    @property
    def seconds(self) -> float:
        return self.deadline - time.monotonic()


_budget: ContextVar[Budget] = ContextVar("budget", default=Budget())  # noqa: B039 (it is immutable)
budget = _budget.get


@contextmanager
def within(given: Budget) -> Iterator[None]:
    token = _budget.set(given)
    try:
        yield
    finally:
        _budget.reset(token)


@dataclass(frozen=True)
class Limits:
    """`timeout` is in seconds for each call. `memory` is in bytes, or text such as "4G"."""

    timeout: float | None = None
    memory: int | str | None = None
    jobs: int | None = None

    def __post_init__(self) -> None:
        if self.timeout is not None and not (isinstance(self.timeout, int | float) and self.timeout > 0):
            raise InputError(f"timeout must be a positive number of seconds, not {brief(self.timeout)}")
        if self.jobs is not None and not (isinstance(self.jobs, int) and self.jobs > 0):
            raise InputError(f"jobs must be a positive whole number, not {brief(self.jobs)}")
        if self.memory is not None:
            object.__setattr__(self, "memory", _bytes(self.memory))

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Tighten the current budget, and start the clock."""
        now = budget()
        if self.timeout is not None and self.timeout < now.seconds:
            now = replace(now, deadline=time.monotonic() + self.timeout, timeout=self.timeout)
        if self.memory is not None or self.jobs is not None:
            now = replace(now, memory=int(self.memory or now.memory), jobs=self.jobs or now.jobs)
        with within(now):
            try:
                yield
            except OutOfMemory:
                raise
            except MemoryError as error:
                raise OutOfMemory("the machine ran out of memory") from error


def _bytes(size: object) -> int:
    match = re.fullmatch(r"(\d{1,18}(?:\.\d+)?) ?(?:([KMGT])I?)?B?", str(size).strip().upper())
    amount = int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " ")) if match else 0
    if amount < 1 << 20:
        raise InputError(f"memory must be a size of at least 1M, such as 500M or 4G, not {brief(size)}")
    return amount


def checkpoint(stage: str = "", done: int = 0, total: int = 0) -> None:
    """Called between slices of long work: reports progress, and raises when time is up."""
    now = budget()
    if now.seconds < 0:
        raise OutOfTime(f"no answer within the time limit of {now.timeout:g} s" + f" ({stage})" * bool(stage))
    if now.watch:
        now.watch()
    if now.progress and stage:
        now.progress(stage, done, total)


def reserve(size: float, what: str) -> None:
    """Refuse, before allocating, what would pass the memory limit."""
    if size > budget().memory:
        raise OutOfMemory(f"{what} needs {gigabytes(size)}, past the limit of {gigabytes(budget().memory)}")


def gigabytes(size: float) -> str:
    return f"{size / 2**30:.3g} GB"
