"""From a kernel to machine code that takes a frame, by numba. Only a kernel's first use imports this."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from localicl.runtime import native

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
#: The words of NumPy's `PyArrayObject` that hold `data`, `dimensions` and `strides`.
_DATA, _SHAPE, _STRIDES = (object.__basicsize__ // 8 + place for place in (0, 2, 3))


def register(called: Callable[..., Any], loop: Callable[..., Any], sums: bool) -> None:
    """Kernels that call `called` get `loop`."""
    options = (
        _OPTIONS | {"forceinline": True} | ({"fastmath": {"reassoc", "nsz", "contract"}} if sums else {})
    )
    overload(called, jit_options=options, strict=False)(lambda *_: loop)


def _type_of(value: Any) -> Any:
    """As `native.frame_of` tells values apart."""
    if isinstance(value, tuple):
        return types.BaseTuple.from_types(list(map(_type_of, value)), type(value))
    if isinstance(value, np.ndarray):
        return types.Array(
            numba.from_dtype(value.dtype), value.ndim, "C" if value.flags.c_contiguous else "A"
        )
    return types.float64 if isinstance(value, float) else types.int64


def _unpacked(context: Any, builder: Any, kind: Any, frame: Any, places: Iterator[int]) -> Any:
    """Emits the reading of a value from the next words of the frame."""

    def word(address: Any, place: int) -> Any:
        return builder.load(cgutils.gep(builder, builder.inttoptr(address, address.type.as_pointer()), place))

    if isinstance(kind, types.BaseTuple):
        members = [_unpacked(context, builder, member, frame, places) for member in kind]
        return context.make_tuple(builder, kind, members)
    own = word(frame, next(places))
    if not isinstance(kind, types.Array):
        return builder.bitcast(own, context.get_value_type(kind))
    array = context.make_array(kind)(context, builder)
    shape, strides = ([word(word(own, at), axis) for axis in range(kind.ndim)] for at in (_SHAPE, _STRIDES))
    data, size = (
        builder.inttoptr(word(own, _DATA), array.data.type),
        context.get_abi_sizeof(array.data.type.pointee),
    )
    context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None)
    return array._getvalue()


def compiled(
    function: Callable[..., Any], arguments: tuple[Any, ...]
) -> tuple[Callable[[bytes], int], native.Code]:
    """The kernel for arguments like these, ready to call and ready to store."""
    kinds = tuple(map(_type_of, arguments))
    (kernel,) = numba.njit(kinds, **_OPTIONS)(function).overloads.values()

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        """Calls the kernel by name. Linking it in, as a plain call does, would optimise it all over again."""
        places = count()
        given = [_unpacked(context, builder, kind, values[0], places) for kind in kinds]
        return context.call_internal(builder, kernel.fndesc, kernel.signature, given)

    call = intrinsic(lambda _, frame: (kernel.signature.return_type(types.int64), emit))
    (entry,) = numba.njit((types.int64,), **_OPTIONS)(lambda frame: call(frame)).overloads.values()
    images = [part.library.serialize_using_object_code()[2][0] for part in (kernel, entry)]
    code = native.Code(entry.fndesc.mangled_name, images)
    return native.callable_at(entry.library.get_pointer_to_function(code.symbol), (kernel, entry)), code
