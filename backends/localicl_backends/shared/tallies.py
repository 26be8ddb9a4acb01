"""The tally of a probe over two independent parts, from that over each.

A part's *reach* is the highest bin that it can hit. A table probe hits only the subsets of its reach, and
`previous` steps through just the bins that can be hit.
"""

from __future__ import annotations

import numpy as np

from localicl.arrays import Array, sizes_of
from localicl.compile.probes import Probes, merged, previous, widened
from localicl.engine.arithmetic import RESIDUES, Arithmetic
from localicl.model.functions import TABLE
from localicl.runtime.kernels import helper
from localicl.runtime.words import ones
from localicl_backends.shared.semiring import add_products, plus, times, zero_of
from localicl_backends.shared.underflow import reduce_all


@helper
def last_bin(probes: Probes, q: int) -> int:
    last: int = probes.offsets[q + 1] - probes.offsets[q] - 1
    return last


@helper
def position(tally: int, reach: int, kind: int) -> int:
    """How many of the bins that can be hit lie below this one."""
    if kind != TABLE:
        return tally
    found = 0
    while tally:
        lowest_one = tally & -tally
        found |= 1 << ones(reach & (lowest_one - 1))
        tally ^= lowest_one
    return found


@helper
def convolve(
    out: Array,
    left: Array,
    left_reach: int,
    right: Array,
    right_reach: int,
    kind: int,
    last: int,
    lanes: int,
    arithmetic: Arithmetic,
) -> int:
    """Sets `out` to the tally of both parts, and returns its reach.

    Each array is (bins, lanes) but flat, with a tally in each lane. Bins that cannot be hit are not touched.
    """
    reach = widened(left_reach, right_reach, kind, last)
    zero = zero_of(arithmetic)
    at = reach
    while at >= 0:
        out[at * lanes : (at + 1) * lanes] = zero
        at = previous(at, reach, kind)
    b = right_reach
    while b >= 0:
        a = left_reach if lanes > 1 or right[b] != zero else -1
        while a >= 0:
            at = merged(a + b, kind, last)
            if lanes == 1:
                out[at] = plus(out[at], times(left[a], right[b], arithmetic), arithmetic)
            else:
                sums = out[at * lanes : (at + 1) * lanes]
                add_products(sums, left[a * lanes :], right[b * lanes :], arithmetic)
            a = previous(a, left_reach, kind)
        b = previous(b, right_reach, kind)
    at = reach if arithmetic.kind == RESIDUES else -1
    while at >= 0:
        reduce_all(out[at * lanes : (at + 1) * lanes], arithmetic)
        at = previous(at, reach, kind)
    return reach


def convolution_roundings(probes: Probes) -> float:
    """The most roundings that `convolve` adds to a term of any of these probes, however it is split up.

    Joining parts of a and b bins adds at most min(a, b)^2 terms to one bin, or none at all for a table.
    """
    if not len(probes.bits):
        return 0.0
    steps = np.add.reduceat(np.append(probes.steps, 0), probes.starts[:-1])
    additions = 2.0 * steps * sizes_of(probes.offsets) * (probes.kinds != TABLE)
    return float((additions + sizes_of(probes.starts)).max())
