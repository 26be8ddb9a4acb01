"""Sums and products of floats, of residues, or of logarithms, as the modulus says."""

from __future__ import annotations

import math

import numpy as np

from localicl.arrays import Array
from localicl.compile.formula import Formula
from localicl.engine.arithmetic import log_numbers, numbers, reduced
from localicl.runtime.kernels import helper

#: A modulus that stands for arithmetic on logarithms, for when floats could underflow.
LOGS = -1.0
#: A table whose entries may span more than this natural logarithm is computed on logarithms.
FLOAT_RANGE = 600


def numbers_in(formula: Formula, modulus: float) -> tuple[Array, Array]:
    """The bits' weights and the penalty."""
    if modulus != LOGS:
        return numbers(formula, modulus)
    weights, penalty, _ = log_numbers(formula)
    return weights * math.log(2), penalty * math.log(2)


@helper
def times(a: float, b: float, modulus: float) -> float:
    return a + b if modulus < 0 else reduced(a * b, modulus)


@helper
def plus(a: float, b: float, modulus: float) -> float:
    if modulus >= 0:
        return a + b
    high = max(a, b)
    return high if high == -np.inf else high + math.log1p(math.exp(min(a, b) - high))


@helper
def zero_of(modulus: float) -> float:
    return -np.inf if modulus < 0 else 0.0


@helper
def multiply(row: Array, source: Array, modulus: float) -> None:
    for j in range(len(row)):
        row[j] = times(row[j], source[j], modulus)


@helper
def accumulate(out: Array, row: Array, modulus: float) -> None:
    for j in range(len(row)):
        out[j] = plus(out[j], row[j], modulus)


@helper
def rescale(message: Array, modulus: float) -> tuple[float, float]:
    """Brings the largest entry near 1. Returns the natural logarithms of the divisor and of the spread."""
    if modulus > 0:
        for j in range(len(message)):
            message[j] = reduced(message[j], modulus)
        return 0.0, 0.0
    if modulus < 0:
        high = -np.inf
        for value in message:
            high = max(high, value)
        for j in range(len(message) if high > -np.inf else 0):
            message[j] -= high
        return high, 0.0
    # Loops over the doubles' exponents vectorise. For the least of them, 0 wraps around to the top.
    patterns, top, bottom = message.view(np.int64), np.int32(0), np.int32(2047)
    for j in range(len(patterns)):
        exponent = np.int32(patterns[j] >> 52)
        top, bottom = max(top, exponent), min(bottom, np.int32(exponent - 1 & 2047))
    if not top:
        return -np.inf, 0.0
    # A power of two scales without rounding. A long message is spared the pass while its top is near 1.
    shift = 0 if len(message) > 1000 and -32 < top - 1022 < 32 else max(int(top) - 1022, -1000)
    if shift:
        factor = 2.0**-shift
        for j in range(len(message)):
            message[j] *= factor
    return shift * math.log(2), (max(int(top), 1022 + shift) - min(int(bottom), 1022 + shift) + 1) * math.log(
        2
    )


@helper
def copy(out: Array, source: Array) -> None:
    for j in range(len(out)):
        out[j] = source[j]
