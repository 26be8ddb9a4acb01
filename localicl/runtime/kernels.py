"""Loops that are written once, interpreted while jobs are small, and run as machine code after.

Loading that code takes longer than a small job does, and compiling it far longer, so kernels run as
plain Python until the time spent would have paid for either. They allocate nothing, as callers pass
every array, and return an integer or nothing.
"""

from __future__ import annotations

import os
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import find_spec
from typing import Any, Literal, TypeVar, cast

import numpy as np

from localicl.runtime import native
from localicl.runtime.threads import aside

F = TypeVar("F", bound=Callable[..., Any])
Tier = Literal["interpreted", "compiled"]

#: The loop steps that are interpreted before stored code is loaded, and before missing code is compiled.
LOAD_AFTER, COMPILE_AFTER = 5e4, 1.5e6
#: The loop steps that kernels have been asked for while they had no code.
asked = 0.0

_COMPILING = "compiling kernels, once; `localicl backends --compile` does that ahead"
_helpers: dict[Callable[..., Any], tuple[Callable[..., Any], bool]] = {}
_registered: set[Callable[..., Any]] = set()
_loading, _compiling = threading.Lock(), threading.Lock()
_tier: Tier | None = None


@contextmanager
def tier(name: Tier) -> Iterator[None]:
    """Runs every kernel, in every thread, on this tier. On "compiled", a failure to compile is raised."""
    global _tier
    if name not in ("interpreted", "compiled"):
        raise ValueError(f"no tier is called {name!r}")
    outer = _tier
    _tier = name
    try:
        yield
    finally:
        _tier = outer


def helper(function: F) -> F:
    """Marks a function that kernels call."""
    return vector(function)(function)


def vector(whole: Callable[..., Any], sums: bool = False) -> Callable[[F], F]:
    """Marks a helper that is one loop over arrays. The interpreter runs the NumPy call `whole` for it.

    With `sums`, additions may be regrouped, without which a running sum does not vectorise.
    """

    def mark(loop: F) -> F:
        _helpers[whole] = loop, sums
        return cast(F, whole)

    return mark


class Kernel:
    """Call it with `work`, a rough count of its loop steps."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.interpreted = function
        self._codes: dict[tuple[Any, ...], Callable[[bytes], int] | None] = {}
        self._has_failed = False

    def __call__(self, *arguments: Any, work: float) -> Any:
        global asked
        if _tier != "interpreted":
            kinds, frame = native.frame_of(arguments)
            if not (code := self._codes.get(kinds)):
                asked += work
                if (_tier or asked > LOAD_AFTER) and _has_compiler():
                    code = self._code(kinds, arguments)
            if code:
                return code(frame)
        with np.errstate(all="ignore"):
            return self.interpreted(*arguments)

    @property
    def is_native(self) -> bool:
        return _tier != "interpreted" and any(self._codes.values())

    def _key(self, kinds: tuple[Any, ...]) -> str:
        from localicl.runtime.fingerprint import digest, fingerprint

        return digest(_toolchain(), fingerprint(self.interpreted, kinds, _helpers))

    def _code(self, kinds: tuple[Any, ...], arguments: tuple[Any, ...]) -> Callable[[bytes], int] | None:
        if kinds not in self._codes:
            with _loading:
                self._codes[kinds] = self._codes.get(kinds) or self._stored(kinds)
        is_due = _tier or (asked > COMPILE_AFTER and not self._has_failed)
        if not self._codes[kinds] and is_due and os.environ.get("NUMBA_DISABLE_JIT", "0") == "0":
            aside(lambda: self._compile(kinds, arguments), 1, _COMPILING)
        return self._codes[kinds]

    def _stored(self, kinds: tuple[Any, ...]) -> Callable[[bytes], int] | None:
        from localicl.runtime import store

        with suppress(Exception):
            if code := store.read(self._key(kinds)):
                return native.link(code)
        return None

    def _compile(self, kinds: tuple[Any, ...], arguments: tuple[Any, ...]) -> None:
        with _compiling:
            try:
                from localicl.runtime import compiler, store

                for called in _helpers.keys() - _registered:
                    compiler.register(called, *_helpers[called])
                    _registered.add(called)
                if not self._codes[kinds]:
                    self._codes[kinds], code = compiler.compiled(self.interpreted, arguments)
                    store.write(self._key(kinds), code)
            except Exception as error:
                if _tier:
                    raise
                self._has_failed = True
                name = self.interpreted.__name__
                warnings.warn(f"the kernel {name} runs slowly, as it did not compile: {error}", stacklevel=1)


@cache
def _has_compiler() -> bool:
    return bool(find_spec("numba"))


@cache
def _toolchain() -> str:
    from localicl.runtime.fingerprint import toolchain

    return toolchain()
