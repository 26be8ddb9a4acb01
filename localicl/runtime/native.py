"""Kernels as stored machine code, which loads through llvmlite in a tenth of the time that numba takes.

The code takes one *frame* of 64-bit words: a number, or the address of an array object, for each
of the kernel's arguments, with tuples flattened.
"""

from __future__ import annotations

import ctypes
import marshal
import os
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from itertools import count
from typing import Any, NamedTuple

import numpy as np

#: Numba's calling convention: a status comes back, and the result and any exception go to the first two.
_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p)
_libraries = count()
_sources: dict[str, tuple[int, int] | None] = {}


class Code(NamedTuple):
    symbol: str
    images: list[bytes]


def frame_of(arguments: tuple[Any, ...]) -> tuple[tuple[Any, ...], bytes]:
    """What the code is specialised on, and the frame. The caller keeps the arguments alive."""
    kinds: list[Any] = []
    words: list[int] = []
    _flatten(arguments, kinds, words)
    return tuple(kinds), struct.pack(f"{len(words)}q", *words)


def _flatten(values: tuple[Any, ...], kinds: list[Any], words: list[int]) -> None:
    for value in values:
        if isinstance(value, np.ndarray):
            kinds.append((value.dtype, value.ndim, value.flags.c_contiguous))
            words.append(id(value))
        elif isinstance(value, tuple):
            _flatten(value, kinds, words)
        elif isinstance(value, float):
            kinds.append(float)
            words += struct.unpack("q", struct.pack("d", value))
        else:
            kinds.append(int)
            words.append(int(value))


def callable_at(address: int, owner: object) -> Callable[[bytes], int]:
    """Calls release the GIL. The code lives as long as `owner` does."""
    entry = _ENTRY(address)

    def call(frame: bytes, _: object = owner) -> int:
        result = (ctypes.c_int64 * 2)()
        if entry(result, ctypes.byref(result, 8), frame) > 0:
            raise RuntimeError("a kernel failed")
        return int(result[0])

    return call


@cache
def _processor() -> tuple[str, str]:
    import llvmlite.binding as llvm

    with suppress(RuntimeError):
        return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    return "", ""


@cache
def _linker() -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.create_lljit_compiler(suppress_errors=True)


def _stamp(path: str) -> tuple[int, int] | None:
    with suppress(OSError):
        stat = os.stat(path)
        return stat.st_mtime_ns, stat.st_size
    return None


def watch(path: str) -> None:
    """Notes a source file as it is when imported, since it may be replaced before anything is compiled."""
    if path not in _sources:
        _sources[path] = _stamp(path)


def _places(function: Callable[..., Any], kinds: tuple[Any, ...]) -> Iterator[tuple[str, str]]:
    """Where the code may be stored, beside its source or else in the user's cache, and its full key."""
    source = function.__code__.co_filename
    key = repr((source, function.__name__, kinds, _processor()))
    name = f"{function.__module__}.{function.__name__}.{zlib.crc32(key.encode()):08x}.kernel"
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    for folder in (os.path.join(os.path.dirname(source), "__pycache__"), os.path.join(home, "localicl")):
        if os.path.isabs(folder):  # Code is never taken from the working directory.
            yield os.path.join(folder, name), key


def load(function: Callable[..., Any], kinds: tuple[Any, ...]) -> Callable[[bytes], int] | None:
    """None unless code is stored, whole, and as new as its sources."""
    from llvmlite.binding import JITLibraryBuilder

    for path, key in _places(function, kinds):
        with suppress(OSError, zlib.error, ValueError, RuntimeError), open(path, "rb") as file:
            own, stamps, symbol, images = marshal.loads(zlib.decompress(file.read()))
            if own == key and all((_sources.get(name) or _stamp(name)) == at for name, at in stamps.items()):
                parts = JITLibraryBuilder().add_current_process().export_symbol(symbol)
                for image in images:
                    parts.add_object_img(image)
                library = parts.link(_linker(), f"kernel {next(_libraries)}")
                return callable_at(library[symbol], library)
    return None


def store(function: Callable[..., Any], kinds: tuple[Any, ...], code: Code) -> None:
    """With nowhere to write, nothing is stored."""
    for path, key in _places(function, kinds):
        with suppress(OSError):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(draft := f"{path}.{os.getpid()}", "wb") as file:
                file.write(zlib.compress(marshal.dumps((key, dict(_sources), *code))))
            return os.replace(draft, path)
    return None
