"""Loops that are written once, and run either interpreted or as machine code.

Loading stored code takes longer than a small job does, and compiling takes longer than a medium one. So a
kernel is interpreted until the time spent would have paid for loading it. If nothing is stored, another
process compiles it, and only a call that would outlast the compiler waits.

Kernels allocate nothing, as callers pass every array, and return an integer or nothing. They, their
helpers and their named tuples stand at the top level of a module, where the compiler can import them.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import cache, partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast, get_args

import numpy as np

from localicl.caching import cached_property
from localicl.runtime.jit.native import Kinds, Linked, frame_of
from localicl.runtime.limits import budget, within
from localicl.runtime.threads import interruptible

if TYPE_CHECKING:
    from localicl.runtime.jit.supply import Supply

F = TypeVar("F", bound=Callable[..., Any])
#: On the tier "ahead", every kernel that is called gets compiled, but short calls do not wait for that.
Tier = Literal["interpreted", "compiled", "ahead"]

#: The seconds that the interpreter takes for one step of a scalar loop.
SCALAR_PACE = 5e-7
#: The seconds that a process interprets before it loads stored code, and before it has missing code made.
LOAD_AFTER, COMPILE_AFTER = 0.025, 0.1
#: A kernel that accounts for fewer seconds than this is not worth compiling.
NEGLIGIBLE = 0.01
#: A call that would be interpreted for longer than this waits for the compiler.
WAIT_AFTER = 1.5
#: A job is better off with every route compiled if it takes over the first time, and over the second
#: even as machine code.
LONG_JOB, LONG_NATIVE_JOB = 5.0, 2.0
#: An interpreted call that may be longer than this runs where the time limit can stop it.
WATCH_AFTER = 0.2

#: Every kernel that has been imported.
defined: list[Kernel] = []
#: For each function that kernels may call, the loop that is compiled for it, and whether it is a sum.
helpers: dict[Callable[..., Any], tuple[Callable[..., Any], bool]] = {}

_tier: Tier | None = None
#: How long this process has interpreted kernels.
_interpreted = 0.0
#: Whether it has met a long job, and so waits for any kernel that it spends time in.
_is_patient = False


@contextmanager
def tier(name: Tier) -> Iterator[None]:
    """Runs every kernel, in every thread, on this tier. On "compiled", a failure to compile is raised."""
    global _tier
    if name not in get_args(Tier):
        raise ValueError(f"no tier is called {name!r}")
    outer = _tier
    _tier = name
    try:
        yield
    finally:
        _tier = outer


def expect(seconds: float, estimate: Callable[[], float]) -> bool:
    """Notes how long a job will take. True if that ends the delays, so that routes should be judged anew.

    Otherwise a route that is passed over for its delay would never be compiled, however much faster it is.
    `estimate` is asked for the job's time without its delays, as other routes have their own.
    """
    global _is_patient
    if _is_patient or seconds < LONG_JOB or _tier or not _may_compile():
        return False
    _is_patient = True
    try:
        is_long = estimate() >= LONG_NATIVE_JOB
    finally:
        _is_patient = False
    _is_patient = is_long
    return is_long


def helper(function: F) -> F:
    """Marks a function that kernels call."""
    return vector(function)(function)


def vector(whole: Callable[..., Any], sums: bool = False) -> Callable[[F], F]:
    """Marks a helper that is one loop over arrays. The interpreter runs the NumPy call `whole` for it.

    With `sums`, additions may be regrouped, without which a running sum does not vectorise.
    """

    def mark(loop: F) -> F:
        helpers[whole] = loop, sums
        return cast(F, whole)

    return mark


class Kernel:
    """Call it with `work`, a rough count of its loop steps, and the `pace` of one step if interpreted."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.interpreted = function
        self.codes: dict[Kinds, Linked] = {}
        self._seconds = 0.0
        defined.append(self)

    def __call__(self, *arguments: Any, work: float, pace: float = SCALAR_PACE) -> Any:
        if _tier != "interpreted":
            kinds, frame = frame_of(arguments)
            if code := self.codes.get(kinds) or self._obtain(kinds, work * pace):
                return code(frame)
        if work * pace > WATCH_AFTER:
            return interruptible(partial(self._interpret, arguments))
        return self._interpret(arguments)

    @property
    def is_native(self) -> bool:
        """Whether a long call would run as machine code, with no wait that is worth avoiding."""
        if _tier == "interpreted" or not _has_llvm():
            return False
        if self.codes:
            return True
        will_wait = (_tier == "compiled" or _is_patient) and _may_compile() and not self.supply.failure
        return will_wait or self.supply.is_ready

    def will_interpret(self, work: float, pace: float) -> bool:
        """Whether this work may run without machine code, as short work does even if some is stored."""
        return not ((self.codes or work * pace >= LOAD_AFTER) and self.is_native)

    def delay(self, work: float, pace: float = SCALAR_PACE) -> float:
        """The seconds that this work would lose for lack of machine code. Routes add it to their estimate."""
        seconds = work * pace
        if seconds < LOAD_AFTER or self.is_native:
            return 0.0
        will_compile = _tier != "interpreted" and _may_compile() and not self.supply.failure
        return min(seconds, self.supply.compile_seconds) if will_compile else seconds

    def on_useful_cores(self, work: float) -> AbstractContextManager[None]:
        """Just one, for scalar work that ends before any code comes, as threads would only take turns."""
        stays_interpreted = 0 < work * SCALAR_PACE <= self.delay(work)
        return within(replace(budget(), jobs=1)) if stays_interpreted else nullcontext()

    @cached_property
    def supply(self) -> Supply:
        from localicl.runtime.jit.supply import Supply

        return Supply(self.interpreted, helpers, self.codes)

    def _interpret(self, arguments: tuple[Any, ...]) -> Any:
        global _interpreted
        start = time.perf_counter()
        with np.errstate(all="ignore"):
            result = self.interpreted(*arguments)
        seconds = time.perf_counter() - start
        self._seconds += seconds
        _interpreted += seconds
        return result

    def _obtain(self, kinds: Kinds, seconds: float) -> Linked | None:
        """Machine code, if that is worth having for a call that would be interpreted for so long."""
        global _interpreted
        if not (_tier or _interpreted + seconds >= LOAD_AFTER) or not _has_llvm():
            return None
        _interpreted = max(_interpreted, LOAD_AFTER)  # LLVM is loaded now, so more code costs little.
        self.supply.load(kinds)
        is_needed = _tier == "compiled" or seconds > WAIT_AFTER
        is_needed |= _is_patient and not _tier and self._seconds + seconds > COMPILE_AFTER
        is_useful = _interpreted + seconds > COMPILE_AFTER and self._seconds + seconds > NEGLIGIBLE
        if (_tier or is_needed or is_useful) and _may_compile():
            self.supply.order(kinds, _compiler_count(is_needed))
        self.supply.collect(kinds, wait=is_needed, is_expected=bool(_tier))
        if _tier == "compiled" and self.supply.failure:
            raise RuntimeError(self.supply.failure)
        return self.codes.get(kinds)


def _compiler_count(is_waiting: bool) -> int:
    jobs = budget().jobs
    if is_waiting:
        return max(jobs, 2)  # The call must not queue behind code that is only for next time.
    return jobs if _tier else max(jobs - 1, 1)  # A core is left to the interpreter.


@cache
def _has_llvm() -> bool:
    return bool(find_spec("numba") and find_spec("llvmlite"))


def _may_compile() -> bool:
    """Numba's switch stops the compiler. Code that is stored is still used."""
    return _has_llvm() and os.environ.get("NUMBA_DISABLE_JIT", "0") in ("0", "")
