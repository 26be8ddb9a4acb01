"""Loops that are written once, interpreted while jobs are small, and run as machine code after.

Loading that code takes longer than a small job does, and compiling it far longer, so kernels run as
plain Python until the time spent would have paid for either. They allocate nothing, as callers pass
every array, and return an integer or nothing.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from typing import Any, TypeVar, cast

import numpy as np

from localicl.runtime import native
from localicl.runtime.threads import aside

F = TypeVar("F", bound=Callable[..., Any])

#: The loop steps that are interpreted before stored code is loaded, and before missing code is compiled.
LOAD_AFTER, COMPILE_AFTER = 5e4, 1.5e6
#: The loop steps that kernels have been asked for while they had no code.
asked = 0.0

_COMPILING = "compiling kernels, once; `localicl backends --compile` does that ahead"
_helpers: list[tuple[Callable[..., Any], Callable[..., Any], bool]] = []
_loading, _compiling = threading.Lock(), threading.Lock()


def helper(function: F) -> F:
    """Marks a function that kernels call."""
    return vector(function)(function)


def vector(whole: Callable[..., Any], sums: bool = False) -> Callable[[F], F]:
    """Marks a helper that is one loop over arrays. The interpreter runs the NumPy call `whole` for it.

    With `sums`, additions may be regrouped, without which a running sum does not vectorise.
    """

    def mark(loop: F) -> F:
        native.watch(loop.__code__.co_filename)
        _helpers.append((whole, loop, sums))
        return cast(F, whole)

    return mark


class Kernel:
    """Call it with `work`, a rough count of its loop steps."""

    def __init__(self, function: Callable[..., Any]) -> None:
        native.watch(function.__code__.co_filename)
        self.interpreted = function
        self._codes: dict[tuple[Any, ...], Callable[[bytes], int] | None] = {}

    def __call__(self, *arguments: Any, work: float) -> Any:
        global asked
        kinds, frame = native.frame_of(arguments)
        if not (code := self._codes.get(kinds)):
            asked += work
            if asked > LOAD_AFTER and _has_compiler():
                code = self._code(kinds, arguments)
        if code:
            return code(frame)
        with np.errstate(all="ignore"):
            return self.interpreted(*arguments)

    @property
    def is_native(self) -> bool:
        return any(self._codes.values())

    def _code(self, kinds: tuple[Any, ...], arguments: tuple[Any, ...]) -> Callable[[bytes], int] | None:
        if kinds not in self._codes:
            with _loading:
                self._codes[kinds] = self._codes.get(kinds) or native.load(self.interpreted, kinds)
        if not self._codes[kinds] and asked > COMPILE_AFTER:
            aside(lambda: self._compile(kinds, arguments), 1, _COMPILING)
        return self._codes[kinds]

    def _compile(self, kinds: tuple[Any, ...], arguments: tuple[Any, ...]) -> None:
        with _compiling:
            from localicl.runtime import compiler

            while _helpers:
                compiler.register(*_helpers.pop())
            if not self._codes[kinds]:
                self._codes[kinds], code = compiler.compiled(self.interpreted, arguments)
                native.store(self.interpreted, kinds, code)


@cache
def _has_compiler() -> bool:
    return bool(find_spec("numba"))
