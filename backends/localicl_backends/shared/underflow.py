"""How floats are kept from underflowing.

Each table of weights has a whole exponent of 2 taken out of it, which rounds nothing. Its *spread* is the
number of binary places that its entries other than 0 span, together with 1. While the spreads of some tables
sum to at most `FLOAT_RANGE`, no product of their entries can underflow. Past that, the pass is made again in
logarithms. A single number has no spread, so a mantissa and an exponent always do for it.
"""

from __future__ import annotations

import math

import numpy as np

from localicl.arrays import Array
from localicl.engine.arithmetic import FLOATS, RESIDUES, Arithmetic, reduce
from localicl.model.prior import Weights
from localicl.numbers import log2_ratio
from localicl.runtime.kernels import helper, vector
from localicl_backends.shared.semiring import is_logarithmic, scale

#: Doubles reach down to 2^-1022. The rest is left for the sums, and for rare bins of a tally.
FLOAT_RANGE = 865
#: A sum or product of logarithms is off by at most so many unit roundoffs for each place of their spread.
LOG_ROUNDINGS = 3
LN2 = math.log(2)
#: A table of more entries than this is not rescaled while its exponent is within the second number of 0.
_LONG_TABLE = 1000
_NEAR_ONE = 32
#: So a table's spread may pass the ratio of its entries by this many places.
TABLE_SPREAD = _NEAR_ONE + 2
#: A double's bits hold its exponent plus the bias, in a field above its fraction.
_FRACTION_BITS = 52
_BIAS = 1022
_FIELD = 2047


def spreads_of(weights: Weights) -> Array:
    """The spread of each item's pair."""
    return np.array([-log2_ratio(min(pair), max(pair)) for pair in weights.pairs]).take(weights.index)


def scaled_product(numbers: Array) -> tuple[float, int]:
    """The product of any number of floats, as a mantissa and an exponent."""
    exponent = 0
    while True:
        numbers, exponents = np.frexp(numbers)
        exponent += int(exponents.sum(dtype=np.int64))
        if len(numbers) <= FLOAT_RANGE:
            return float(numbers.prod()), exponent
        numbers = np.multiply.reduceat(numbers, np.arange(0, len(numbers), FLOAT_RANGE))


@helper
def power_of_two(exponent: int, arithmetic: Arithmetic) -> float:
    """In residues no exponent is ever taken out, so there it is 0."""
    return exponent * LN2 if is_logarithmic(arithmetic) else float(np.exp2(float(exponent)))


def _fields_whole(table: Array) -> tuple[int, int]:
    fields = table.view(np.int64) >> _FRACTION_BITS
    return int(fields.max()), int(((fields - 1) & _FIELD).min())


@vector(_fields_whole)
def _exponent_fields(table: Array) -> tuple[int, int]:
    """The highest, and the lowest less 1, in which a zero wraps around to the top.

    Loops over these vectorise, as loops that compare the doubles do not.
    """
    patterns = table.view(np.int64)
    highest = np.int32(0)
    lowest = np.int32(_FIELD)
    for j in range(len(patterns)):
        field = np.int32(patterns[j] >> _FRACTION_BITS)
        highest = max(highest, field)
        lowest = min(lowest, np.int32((field - 1) & _FIELD))
    return int(highest), int(lowest)


@vector(lambda table: (float(table.max()), float(table.min(where=table > -np.inf, initial=np.inf))))
def _finite_range(table: Array) -> tuple[float, float]:
    highest = -np.inf
    lowest = np.inf
    for value in table:
        highest = max(highest, value)
        lowest = min(lowest, value if value > -np.inf else np.inf)
    return highest, lowest


@helper
def exponent_range(table: Array, arithmetic: Arithmetic) -> tuple[int, int]:
    """Powers of two above and below all of the weights but 0. Both are 0 if there is no other weight."""
    if is_logarithmic(arithmetic):
        highest, lowest = _finite_range(table)
        if highest == -np.inf:
            return 0, 0
        return int(np.floor(highest / LN2)) + 1, int(np.floor(lowest / LN2))
    top, bottom = _exponent_fields(table)
    if not top:
        return 0, 0
    return top - _BIAS, bottom - _BIAS


@vector(lambda table, arithmetic: np.copyto(table, reduce(table, arithmetic)))
def reduce_all(table: Array, arithmetic: Arithmetic) -> None:
    for j in range(len(table)):
        table[j] = reduce(table[j], arithmetic)


@helper
def rescale(table: Array, arithmetic: Arithmetic) -> tuple[int, int]:
    """Brings the largest weight near 1, or reduces residues. Returns the exponent taken and the spread."""
    if arithmetic.kind == RESIDUES:
        reduce_all(table, arithmetic)
        return 0, 0
    top, bottom = exponent_range(table, arithmetic)
    if arithmetic.kind == FLOATS and len(table) > _LONG_TABLE and abs(top) < _NEAR_ONE:
        return 0, max(top, 0) - min(bottom, 0)
    if top:
        scale(table, power_of_two(-top, arithmetic), arithmetic)
    return top, top - bottom
