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

#: What code is specialised on. There is an entry for each argument: `int`, `float`, an array's
#: (dtype, dimensions, whether contiguous), or a tuple's (class, length) and then its members' entries.
Kinds = tuple[Any, ...]
Linked = Callable[[bytes], int]

#: Numba's calling convention: a status comes back, and the result and any exception go to the first two.
_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p)
_Outcome = ctypes.c_int64 * 2
_libraries = count()


class Code(NamedTuple):
    """Object files, and the name of the function in them that takes a frame."""

    symbol: str
    images: list[bytes]


def frame_of(arguments: tuple[Any, ...]) -> tuple[Kinds, bytes]:
    """The caller keeps the arguments alive for as long as the frame is used."""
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
        elif isinstance(value, (float, np.floating)):
            kinds.append(float)
            words += struct.unpack("q", struct.pack("d", value))
        else:
            kinds.append(int)
            words.append(int(value))


def link(code: Code) -> Linked:
    """The code as a function of a frame. Calls release the GIL."""
    from llvmlite.binding import JITLibraryBuilder

    parts = JITLibraryBuilder().add_current_process().export_symbol(code.symbol)
    for image in code.images:
        parts.add_object_img(image)
    library = parts.link(_linker(), f"kernel {next(_libraries)}")
    entry = _ENTRY(library[code.symbol])

    def call(frame: bytes, _kept_alive: object = library) -> int:
        outcome = _Outcome()
        if entry(outcome, ctypes.byref(outcome, 8), frame) > 0:
            raise RuntimeError("a kernel failed")
        return int(outcome[0])

    return call


@cache
def _linker() -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.create_lljit_compiler(suppress_errors=True)
