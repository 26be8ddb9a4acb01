"""Time, memory and core limits, which hold for whatever runs inside `with limits.applied()`."""

from __future__ import annotations

import math
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from threading import Event
from typing import Any

from localicl.errors import InputError, OutOfMemory, OutOfTime, brief
from localicl.runtime.machine import core_count as core_count
from localicl.runtime.machine import total_memory
from localicl.runtime.memory import Meter
from localicl.runtime.progress import ProgressBar

#: Called with a stage's name, the steps done and the steps in all (0 if unknown).
Progress = Callable[[str, int, int], None]

#: The memory of the machine, or of the container.
_TOTAL_MEMORY = total_memory()
#: By default a call may take this share of it, and the whole process the second share.
_CALL_SHARE, _PROCESS_SHARE = 0.75, 0.9
#: A checkpoint lets a call pass its memory limit by this share, as small arrays are not reserved.
_MEMORY_SLACK = 0.1
#: So little is granted without measuring.
_SMALL_BYTES = 1 << 16


@dataclass(frozen=True)
class Budget:
    """What is left to the running call."""

    deadline: float = math.inf
    timeout: float = math.inf
    memory: int = int(_CALL_SHARE * _TOTAL_MEMORY)
    jobs: int = core_count()
    progress: Progress | None = None
    #: Called now and then during long work; it may raise to end that work.
    watch: Callable[[], None] | None = None
    #: Child processes are held still while this is clear, so that work can take turns on one core.
    turn: Event | None = None
    #: The account that `memory` is held against. Outside any call there is none.
    meter: Meter | None = None
    #: Whether `memory` was chosen by the caller.
    is_memory_set: bool = False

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
        """Tightens the current budget, and starts the clock, the count of memory and any progress bar."""
        outer = budget()
        bar = ProgressBar() if outer.meter is None and outer.progress is None else None
        token = _budget.set(self._tightened(outer, bar))
        try:
            yield
        except OutOfMemory:
            raise
        except MemoryError as error:
            raise OutOfMemory("the machine ran out of memory") from error
        finally:
            _budget.reset(token)
            if bar:
                bar.close()

    def _tightened(self, outer: Budget, bar: ProgressBar | None) -> Budget:
        changes: dict[str, Any] = {"progress": bar} if bar else {}
        if self.timeout is not None and self.timeout < outer.seconds:
            changes.update(deadline=time.monotonic() + self.timeout, timeout=self.timeout)
        if self.jobs is not None:
            changes.update(jobs=self.jobs)
        if self.memory is not None and not (outer.is_memory_set and int(self.memory) >= available()):
            changes.update(memory=self.memory, meter=Meter(int(self.memory), math.inf), is_memory_set=True)
        elif outer.meter is None:
            meter = Meter(outer.memory, _PROCESS_SHARE * _TOTAL_MEMORY)
            changes.update(memory=meter.limit, meter=meter)
        if not changes:
            return outer
        # This is `dataclasses.replace`, which would double what every call pays here.
        inner = object.__new__(Budget)
        vars(inner).update(vars(outer), **changes)
        return inner


def _bytes(size: object) -> int:
    match = re.fullmatch(r"(\d{1,18}(?:\.\d+)?) ?(?:([KMGT])I?)?B?", str(size).strip().upper())
    amount = int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " ")) if match else 0
    if amount < 1 << 20:
        raise InputError(f"memory must be a size of at least 1M, such as 500M or 4G, not {brief(size)}")
    return amount


def checkpoint(stage: str = "", done: int = 0, total: int = 0) -> None:
    """Called between slices of long work: reports progress, and raises when time or memory is up."""
    now = budget()
    clock = time.monotonic()
    if clock > now.deadline:
        during = f" ({stage})" if stage else ""
        raise OutOfTime(f"no answer within the time limit of {now.timeout:g} s{during}")
    if now.meter and now.meter.is_due(clock) and not now.meter.has_room(-_MEMORY_SLACK * now.memory):
        raise OutOfMemory(f"{stage or 'the work'} passed the memory limit of {gigabytes(now.memory)}")
    if now.watch:
        now.watch()
    if now.progress and stage:
        now.progress(stage, done, total)


def clear_progress() -> None:
    """Takes the running call's progress bar off the screen, to make way for other output."""
    if isinstance(bar := budget().progress, ProgressBar):
        bar.clear()


def available() -> int:
    """The bytes that are still free under the memory limit."""
    now = budget()
    return max(now.meter.free(), 0) if now.meter else now.memory


def reserve(size: float, what: str) -> None:
    """Refuses, before it is allocated, what would take the call past its memory limit."""
    now = budget()
    if size <= _SMALL_BYTES or (now.meter.has_room(size) if now.meter else size <= now.memory):
        return
    held = f" beside the {gigabytes(now.memory - available())} in use" if size <= now.memory else ""
    raise OutOfMemory(f"{what} needs {gigabytes(size)}{held}, past the limit of {gigabytes(now.memory)}")


def gigabytes(size: float) -> str:
    return f"{size / 2**30:.3g} GB"
