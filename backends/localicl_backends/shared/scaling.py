"""Turning base-2 logarithms into weights, on a scale at which nothing that matters underflows.

This is for sums whose spread is too wide for plain floats (see `underflow`). The heaviest term is brought to
about 2^HEADROOM. A term that then underflows is a smaller share of the total than a double can hold, even
together with all the others.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from localicl.arrays import Array
from localicl.runtime.kernels import helper, vector

HEADROOM = 128
#: Weights under 2 to this power become 0, as subnormal numbers are slow.
FLUSH = -1000.0
#: The series of 2^x, from its highest term. It is good to a rounding for x between -1/2 and 1/2.
_SERIES = tuple(math.log(2) ** k / math.factorial(k) for k in range(12, -1, -1))
_MANTISSA_BITS = 52
_BIAS = 1023


@helper
def _ordered(pattern: Any) -> Any:
    """Maps a double's bits to an integer that sorts as the double does, and back."""
    return pattern ^ (pattern >> 63 & (1 << 63) - 1)


@vector(lambda row: float(row.max()))
def largest(row: Array) -> float:
    """It compares integers, since a loop that compares doubles does not vectorise."""
    patterns = row.view(np.int64)
    found = _ordered(patterns[0])
    for i in range(len(patterns)):
        found = max(found, _ordered(patterns[i]))
    return float(np.int64(_ordered(found)).view(np.float64))


@helper
def scale_for(logs: Array, top: int) -> float:
    """The unit, as a power of 2, in which the heaviest term is about 2^`top`.

    It is even, so that a change of unit can be made in two exact halves, which stay in range.
    """
    return float(2 * np.ceil((largest(logs) - top) / 2))


def _exponentiate_whole(out: Array, logs: Array, scale: float) -> None:
    np.subtract(logs, scale, out=out)
    is_kept = out > FLUSH
    np.exp2(np.maximum(out, FLUSH, out=out), out=out)
    out *= is_kept


@vector(_exponentiate_whole, sums=True)
def exponentiate(out: Array, logs: Array, scale: float) -> None:
    """Sets `out` to 2^(`logs` - `scale`), which is exact for whole numbers. It may be `logs` itself."""
    for i in range(len(out)):
        out[i] = logs[i] - scale
    for i in range(len(out)):
        power = out[i] if out[i] > FLUSH else FLUSH
        whole = np.rint(power)
        series = 0.0
        for term in _SERIES:
            series = series * (power - whole) + term
        shift = np.int64(np.int64(np.int32(whole)) + _BIAS << _MANTISSA_BITS).view(np.float64)
        out[i] = series * shift if power > FLUSH else 0.0


def subset_sums(pairs: Array) -> Array:
    """For each assignment of some bits, the first of them lowest, the sum of their entries in `pairs`."""
    sums = np.zeros(1, pairs.dtype)
    for pair in pairs:
        sums = np.add.outer(pair, sums).ravel()
    return sums
