"""Kernels as machine code, which loads through llvmlite in a tenth of the time that numba takes.

The code takes one *frame* of 64-bit words: a number, or the address of an array object, for each
of the kernel's arguments, with tuples flattened.
"""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Callable
from functools import cache
from itertools import count
from typing import Any, NamedTuple

import numpy as np

#: Numba's calling convention: a status comes back, and the result and any exception go to the first two.
_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p)
_libraries = count()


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
            kinds.append((type(value), len(value)))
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
def _linker() -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.create_lljit_compiler(suppress_errors=True)


def link(code: Code) -> Callable[[bytes], int]:
    """The code as a function of a frame. Calls release the GIL."""
    from llvmlite.binding import JITLibraryBuilder

    parts = JITLibraryBuilder().add_current_process().export_symbol(code.symbol)
    for image in code.images:
        parts.add_object_img(image)
    library = parts.link(_linker(), f"kernel {next(_libraries)}")
    return callable_at(library[code.symbol], library)
