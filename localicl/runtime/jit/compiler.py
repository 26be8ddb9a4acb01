"""From a kernel to machine code that takes a frame, by numba. Only a compiler's process imports this."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import numba
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from localicl.runtime.jit.fingerprint import Helpers
from localicl.runtime.jit.native import Code, Kinds

#: Without numba's runtime and wrappers, the code needs nothing but the C library.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
#: What lets a running sum be vectorised.
_REGROUPING = {"reassoc", "nsz", "contract"}
#: The words of NumPy's `PyArrayObject` that hold `data`, `dimensions` and `strides`.
_DATA, _SHAPE, _STRIDES = (object.__basicsize__ // 8 + place for place in (0, 2, 3))

_registered: set[Callable[..., Any]] = set()


def compiled(function: Callable[..., Any], kinds: Kinds, helpers: Helpers) -> Code:
    for called in helpers.keys() - _registered:
        _register(called, *helpers[called])
    entries = iter(kinds)
    signature = tuple(_type_of(entry, entries) for entry in entries)
    (kernel,) = numba.njit(signature, **_OPTIONS)(function).overloads.values()

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        """Calls the kernel by name. Linking it in, as a plain call does, would optimise it all over again."""
        places = count()
        given = [_unpacked(context, builder, kind, values[0], places) for kind in signature]
        return context.call_internal(builder, kernel.fndesc, kernel.signature, given)

    call = intrinsic(lambda _, frame: (kernel.signature.return_type(types.int64), emit))
    (entry,) = numba.njit((types.int64,), **_OPTIONS)(lambda frame: call(frame)).overloads.values()
    images = [part.library.serialize_using_object_code()[2][0] for part in (kernel, entry)]
    return Code(entry.fndesc.mangled_name, images)


def _register(called: Callable[..., Any], loop: Callable[..., Any], is_sum: bool) -> None:
    """Kernels that call `called` get `loop`."""
    options: dict[str, Any] = _OPTIONS | {"forceinline": True}
    if is_sum:
        options["fastmath"] = _REGROUPING
    overload(called, jit_options=options, strict=False)(lambda *_: loop)
    _registered.add(called)


def _type_of(entry: Any, rest: Iterator[Any]) -> Any:
    """Numba's type for an entry of the kinds. A tuple's members are taken from the `rest` of them."""
    match entry:
        case (dtype, dimensions, is_contiguous):
            return types.Array(numba.from_dtype(dtype), dimensions, "C" if is_contiguous else "A")
        case (tuple_class, length):
            members = [_type_of(next(rest), rest) for _ in range(length)]
            return types.BaseTuple.from_types(members, tuple_class)
    return types.float64 if entry is float else types.int64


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
    context.populate_array(
        array,
        data=builder.inttoptr(word(own, _DATA), array.data.type),
        shape=[word(word(own, _SHAPE), axis) for axis in range(kind.ndim)],
        strides=[word(word(own, _STRIDES), axis) for axis in range(kind.ndim)],
        itemsize=context.get_abi_sizeof(array.data.type.pointee),
        meminfo=None,
    )
    return array._getvalue()
