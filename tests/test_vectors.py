"""A vector helper is both a loop and a NumPy call. The two must agree."""

import copy
import sys
from collections import defaultdict
from types import FunctionType

import numpy as np

from localicl import warmup
from localicl.runtime import kernels
from test_warmup import import_all, name_of

#: So many calls of each helper are compared, of each combination of types and sizes up to a factor of 4.
CALLS = 2


def kind_of(value):
    if isinstance(value, np.ndarray):
        return value.dtype, value.size.bit_length() // 2
    if isinstance(value, tuple):
        return type(value)
    return np.sign(value) if isinstance(value, float) else min(max(value, -1), 2)


def agree(first, second):
    if isinstance(first, tuple):
        return all(agree(*pair) for pair in zip(first, second, strict=True))
    dtype = np.asarray(first).dtype
    if dtype.kind != "f":
        return np.array_equal(first, second)
    return np.allclose(first, second, rtol=1000 * np.finfo(dtype).resolution, atol=0, equal_nan=True)


def restore(value, earlier):
    """In place, since arguments may be views of one array."""
    if isinstance(value, tuple):
        for pair in zip(value, earlier):
            restore(*pair)
    elif isinstance(value, np.ndarray) and value.flags.writeable:
        value[...] = earlier


def test_each_vector_helpers_loop_agrees_with_its_numpy_form(monkeypatch):
    """Real calls are intercepted, and made first by the loop."""
    import_all()
    loops = {whole: loop for whole, (loop, _) in kernels.helpers.items() if whole is not loop}
    compared = {whole: defaultdict(int) for whole in loops}
    differing = set()

    def checked(whole):
        def call(*arguments):
            kinds = tuple(map(kind_of, arguments))
            compared[whole][kinds] += 1
            if compared[whole][kinds] > CALLS:
                return whole(*arguments)
            before = copy.deepcopy(arguments)
            expected = loops[whole](*arguments)
            after = copy.deepcopy(arguments)
            restore(arguments, before)
            result = whole(*arguments)
            if not (agree(arguments, after) and (expected is None or agree(result, expected))):
                differing.add(name_of(loops[whole]))
            return result

        return call

    for name, module in list(sys.modules.items()):
        for attribute, value in list(vars(module).items()) if name.startswith("localicl") else ():
            if isinstance(value, FunctionType) and value in loops:
                monkeypatch.setattr(module, attribute, checked(value))
    with kernels.tier("interpreted"):
        warmup._rehearse()
    unreached = {name_of(loops[whole]) for whole in loops if not compared[whole]}
    assert not differing | unreached, f"differing: {sorted(differing)}; unreached: {sorted(unreached)}"
