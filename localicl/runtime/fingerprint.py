"""A digest of everything that a kernel's machine code depends on, and of nothing else.

Paths, line numbers, comments and file times are left out, so an edit changes the digests of just
the kernels that read what was edited.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from importlib.util import find_spec
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

#: For each function that kernels may call, the loop that is compiled for it, and whether it is a sum.
Helpers = Mapping[Callable[..., Any], tuple[Callable[..., Any], bool]]

#: These packages are known by their versions, so their functions are known by name.
_VERSIONED = {"builtins", "math", "numpy", "operator"}
#: Numba's other settings may change the code that it emits.
_HARMLESS_SETTINGS = {"NUMBA_CACHE_DIR", "NUMBA_DISABLE_JIT", "NUMBA_NUM_THREADS", "NUMBA_THREADING_LAYER"}


def digest(*facts: object) -> str:
    from hashlib import blake2b

    return blake2b(repr(facts).encode(), digest_size=20).hexdigest()


def toolchain() -> str:
    """The digest of Python, the libraries, our compiler and the processor. It imports no numba."""
    import llvmlite
    import llvmlite.binding as llvm

    numba: Any = find_spec("numba")
    glue: Any = find_spec("localicl.runtime.compiler")
    with open(os.path.join(os.path.dirname(numba.origin), "_version.py"), "rb") as file:
        numba_version = file.read()
    settings = {name for name in os.environ if name.startswith("NUMBA_")} - _HARMLESS_SETTINGS
    return digest(
        (sys.version, getattr(sys, "abiflags", ""), object.__basicsize__),
        (numba_version, llvmlite.__version__, llvm.llvm_version_info, np.__version__),
        [(name, os.environ[name]) for name in sorted(settings)],
        _instructions(glue.loader.get_code(glue.name)),
        (llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()),
    )


def fingerprint(function: Callable[..., Any], kinds: tuple[Any, ...], helpers: Helpers) -> str:
    """The digest of a kernel, of all that it names, and of the kinds of its arguments."""
    return digest(_Reader(helpers).content((function, kinds), []))


class _Reader:
    def __init__(self, helpers: Helpers) -> None:
        self._helpers = helpers
        self._seen: dict[object, int] = {}

    def content(self, value: Any, names: list[str]) -> object:
        """The value as plain data. Of a module or a class, only the attributes in `names` are read."""
        if isinstance(value, np.ndarray):
            return repr(value.dtype), value.shape, value.strides, value.tobytes()
        if isinstance(value, tuple):
            return getattr(value, "_fields", None), [self.content(member, names) for member in value]
        if isinstance(value, type) and hasattr(value, "_fields"):
            return value._fields, self.content(value.__new__.__defaults__, names)
        if isinstance(value, FunctionType) and value in self._helpers:
            loop, is_sum = self._helpers[value]
            return self._function(loop), is_sum
        if not isinstance(value, FunctionType | ModuleType | type):
            return repr(value)
        home = value.__name__ if isinstance(value, ModuleType) else value.__module__
        if home.partition(".")[0] in _VERSIONED:
            return home, value.__name__
        if isinstance(value, FunctionType):
            return self._function(value)
        return self._repeat((value, *names)) or self._named(vars(value), names)

    def _repeat(self, item: object) -> int:
        """0 when an item is first met, and its number after that, which ends any cycle."""
        if item in self._seen:
            return self._seen[item]
        self._seen[item] = len(self._seen) + 1
        return 0

    def _named(self, space: Mapping[str, Any], names: list[str]) -> object:
        return [(name, self.content(space[name], names)) for name in names if name in space]

    def _function(self, function: Any) -> object:
        if number := self._repeat(function):
            return number
        names = sorted(set(_names(function.__code__)))
        cells = tuple(cell.cell_contents for cell in function.__closure__ or ())
        return (
            _instructions(function.__code__),
            self.content((function.__defaults__, function.__kwdefaults__, cells), names),
            self._named(function.__globals__, names),
        )


def _names(code: CodeType) -> Iterator[str]:
    """The globals and attributes that the code names."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _instructions(code: CodeType) -> object:
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    constants = [_constant(constant) for constant in code.co_consts]
    return code.co_code, code.co_exceptiontable, code.co_flags, code.co_names, parameters, constants


def _constant(value: object) -> object:
    if isinstance(value, CodeType):
        return _instructions(value)
    # A set's order changes from one process to the next.
    return sorted(map(repr, value)) if isinstance(value, frozenset) else value
