"""A digest of everything that a kernel's machine code depends on, and of nothing else.

Paths, line numbers, comments, docstrings and file times are left out, so an edit changes the
digests of just the kernels that read what was edited.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from hashlib import blake2b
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


def source_digest(function: Callable[..., Any], helpers: Helpers) -> str:
    """Of a kernel, of all that it names, and of what compiles it. It loads neither numba nor LLVM."""
    return _digest(_toolchain(), _Reader(helpers).content(function, []))


def function_count(function: Callable[..., Any], helpers: Helpers) -> int:
    """The kernel, and the helpers that are compiled with it."""
    reader = _Reader(helpers)
    reader.content(function, [])
    return sum(isinstance(item, FunctionType) for item in reader.seen)


def target_digest(kinds: tuple[Any, ...]) -> str:
    """Of the kinds of a kernel's arguments, and of the processor."""
    return _digest(_processor(), _Reader({}).content(kinds, []))


def _digest(*facts: object) -> str:
    return blake2b(repr(facts).encode(), digest_size=16).hexdigest()


@cache
def _toolchain() -> str:
    glue = [_code_of(f"{__package__}.{name}") for name in ("compiler", "native")]
    settings = {name for name in os.environ if name.startswith("NUMBA_")} - _HARMLESS_SETTINGS
    return _digest(
        (sys.version, getattr(sys, "abiflags", ""), object.__basicsize__),
        (_version_file("numba"), _version_file("llvmlite"), np.__version__),
        [(name, os.environ[name]) for name in sorted(settings)],
        list(map(_instructions, glue)),
    )


@cache
def _processor() -> tuple[object, ...]:
    import llvmlite.binding as llvm

    features = ""
    with suppress(RuntimeError):  # Then numba does without them too.
        features = llvm.get_host_cpu_features().flatten()
    return llvm.llvm_version_info, llvm.get_process_triple(), llvm.get_host_cpu_name(), features


def _code_of(module: str) -> Any:
    spec: Any = find_spec(module)
    return spec.loader.get_code(module)


def _version_file(package: str) -> bytes:
    """The file that holds a package's version. Importing it, or its metadata, takes far longer."""
    spec: Any = find_spec(package)
    with open(os.path.join(os.path.dirname(spec.origin), "_version.py"), "rb") as file:
        return file.read()


class _Reader:
    def __init__(self, helpers: Helpers) -> None:
        self._helpers = helpers
        self.seen: dict[object, int] = {}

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
        if item in self.seen:
            return self.seen[item]
        self.seen[item] = len(self.seen) + 1
        return 0

    def _named(self, space: Mapping[str, Any], names: list[str]) -> object:
        return [(name, self.content(space[name], names)) for name in names if name in space]

    def _function(self, function: Any) -> object:
        if number := self._repeat(function):
            return number
        names = sorted(set(_names(function.__code__)))
        cells = tuple(cell.cell_contents for cell in function.__closure__ or ())
        return (
            _instructions(function.__code__, function.__doc__),
            self.content((function.__defaults__, function.__kwdefaults__, cells), names),
            self._named(function.__globals__, names),
        )


def _names(code: CodeType) -> Iterator[str]:
    """The globals and attributes that the code names."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _instructions(code: CodeType, docstring: str | None = None) -> object:
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    constants = [None if constant is docstring else _constant(constant) for constant in code.co_consts]
    return code.co_code, code.co_exceptiontable, code.co_flags, code.co_names, parameters, constants


def _constant(value: object) -> object:
    if isinstance(value, CodeType):
        return _instructions(value)
    # A set's order changes from one process to the next.
    return sorted(map(repr, value)) if isinstance(value, frozenset) else value
