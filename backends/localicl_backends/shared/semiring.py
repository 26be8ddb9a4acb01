"""Sums and products in any `Arithmetic`, of single numbers and of rows.

A product of residues is reduced. A sum is not, so 2^27 of them may be added before `reduce` is due.
Each row helper runs over the length of its first argument, which is the only one that it changes.
"""

from __future__ import annotations

import math

import numpy as np

from localicl.arrays import Array
from localicl.engine.arithmetic import FLOATS, LOGARITHMS, MAXIMA, RESIDUES, Arithmetic, reduce
from localicl.runtime.kernels import helper, vector

#: Each arithmetic's sum and product in NumPy, before any reduction.
ADD: dict[int, np.ufunc] = {FLOATS: np.add, RESIDUES: np.add, LOGARITHMS: np.logaddexp, MAXIMA: np.maximum}
_MULTIPLY: dict[int, np.ufunc] = {
    FLOATS: np.multiply,
    RESIDUES: np.multiply,
    LOGARITHMS: np.add,
    MAXIMA: np.add,
}
#: A term whose logarithm is this far under another's changes their sum by less than a rounding does.
NEGLIGIBLE_NATS = 40.0


@helper
def is_logarithmic(arithmetic: Arithmetic) -> bool:
    return arithmetic.kind == LOGARITHMS or arithmetic.kind == MAXIMA


@helper
def zero_of(arithmetic: Arithmetic) -> float:
    return -np.inf if is_logarithmic(arithmetic) else 0.0


@helper
def one_of(arithmetic: Arithmetic) -> float:
    return 0.0 if is_logarithmic(arithmetic) else 1.0


@helper
def times(a: float, b: float, arithmetic: Arithmetic) -> float:
    return a + b if is_logarithmic(arithmetic) else reduce(a * b, arithmetic)


@helper
def plus(a: float, b: float, arithmetic: Arithmetic) -> float:
    if not is_logarithmic(arithmetic):
        return a + b
    high = max(a, b)
    low = min(a, b)
    if arithmetic.kind == MAXIMA or low <= high - NEGLIGIBLE_NATS:
        return high
    return high + math.log1p(math.exp(low - high))


def _set_product(out: Array, a: Array, b: Array | float, arithmetic: Arithmetic) -> None:
    _MULTIPLY[arithmetic.kind](a, b, out=out)
    if arithmetic.kind == RESIDUES:
        out[:] = reduce(out, arithmetic)


@vector(lambda out, source: np.copyto(out, source[: len(out)]))
def copy(out: Array, source: Array) -> None:
    """A slice assignment would have numba allocate, in case the two overlap."""
    for j in range(len(out)):
        out[j] = source[j]


@vector(lambda row, factor, arithmetic: _set_product(row, row, factor, arithmetic))
def scale(row: Array, factor: float, arithmetic: Arithmetic) -> None:
    for j in range(len(row)):
        row[j] = times(row[j], factor, arithmetic)


@vector(lambda row, source, arithmetic: _set_product(row, row, source[: len(row)], arithmetic))
def multiply(row: Array, source: Array, arithmetic: Arithmetic) -> None:
    for j in range(len(row)):
        row[j] = times(row[j], source[j], arithmetic)


@vector(lambda row, source, places, arithmetic: _set_product(row, row, source.take(places), arithmetic))
def multiply_gathered(row: Array, source: Array, places: Array, arithmetic: Arithmetic) -> None:
    """Unsigned places spare the test for counting from the end, which would stop the loop vectorising."""
    for j in range(len(row)):
        row[j] = times(row[j], source[np.uint32(places[j])], arithmetic)


@vector(lambda out, row, arithmetic: ADD[arithmetic.kind](out, row[: len(out)], out=out))
def accumulate(out: Array, row: Array, arithmetic: Arithmetic) -> None:
    if is_logarithmic(arithmetic):
        for j in range(len(out)):
            out[j] = plus(out[j], row[j], arithmetic)
    else:
        for j in range(len(out)):
            out[j] += row[j]


def _add_products_whole(out: Array, a: Array, b: Array, arithmetic: Arithmetic) -> None:
    products = _MULTIPLY[arithmetic.kind](a[: len(out)], b[: len(out)])
    ADD[arithmetic.kind](out, reduce(products, arithmetic), out=out)


@vector(_add_products_whole)
def add_products(out: Array, a: Array, b: Array, arithmetic: Arithmetic) -> None:
    if is_logarithmic(arithmetic):
        for j in range(len(out)):
            out[j] = plus(out[j], a[j] + b[j], arithmetic)
    else:
        for j in range(len(out)):
            out[j] += reduce(a[j] * b[j], arithmetic)


@vector(lambda out, row, places, arithmetic: ADD[arithmetic.kind].at(out, places, row))
def scatter(out: Array, row: Array, places: Array, arithmetic: Arithmetic) -> None:
    """Adds each entry of the row to `out` at its place."""
    for j in range(len(row)):
        place = np.uint32(places[j])
        out[place] = plus(out[place], row[j], arithmetic)


@vector(lambda row, arithmetic: float(ADD[arithmetic.kind].reduce(row)), sums=True)
def sum_of(row: Array, arithmetic: Arithmetic) -> float:
    total = zero_of(arithmetic)
    if is_logarithmic(arithmetic):
        for j in range(len(row)):
            total = plus(total, row[j], arithmetic)
    else:
        for j in range(len(row)):
            total += row[j]
    return total
