"""Bucket elimination. Bits are numbered in the order of their elimination, and bucket v sums out bit v.

A bucket's table is never stored. Its inputs (children's messages, functions, the bit's weights) are
all arrays indexed by a sum of steps, and are multiplied together one short row of entries at a time.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.engine.arithmetic import reduced
from localicl.runtime.kernels import Kernel, helper

#: A modulus that stands for arithmetic on logarithms, for when floats could underflow.
LOGS = -1.0
ROW_BITS = 8
CONSTANT, CONTIGUOUS, SCATTERED = 0, 1, 2


class Tree(NamedTuple):
    #: The later bits that bucket v's message depends on, latest first, and how many.
    scopes: Array
    widths: Array
    roots: Array
    #: Linked lists of each bucket's children and functions, ended by -1.
    first_child: Array
    next_child: Array
    first_function: Array
    next_function: Array
    inputs: Array
    #: The functions: entry j adds `steps[j]` to the index when bit `bits[j]` is 1.
    starts: Array
    bits: Array
    steps: Array
    bases: Array
    #: Where each message stands in the pool. Before them come the bits' weights, then the functions.
    messages: Array


class Scratch(NamedTuple):
    places: Array
    steps: Array
    bases: Array
    shapes: Array
    lows: Array
    rows: Array


@Kernel
def connect(t: Tree, seen: Array) -> int:
    """Fills in the tree. Returns -1, or the first bucket that is wider than `scopes` has room for."""
    for f in range(len(t.bases)):
        v = t.bits[t.starts[f]]
        for j in range(t.starts[f], t.starts[f + 1]):
            v = min(v, t.bits[j])
        t.next_function[f], t.first_function[v] = t.first_function[v], f
        t.inputs[v] += 1
    for v in range(len(t.widths)):
        seen[v] = v
        f, child = t.first_function[v], t.first_child[v]
        while f >= 0 or child >= 0:
            if f >= 0:
                bits, f = t.bits[t.starts[f] : t.starts[f + 1]], t.next_function[f]
            else:
                bits, child = t.scopes[child, : t.widths[child]], t.next_child[child]
            for bit in bits:
                if seen[bit] != v:
                    seen[bit], at = v, t.widths[v]
                    if at == t.scopes.shape[1]:
                        return v
                    t.widths[v] += 1
                    while at and t.scopes[v, at - 1] < bit:
                        t.scopes[v, at] = t.scopes[v, at - 1]
                        at -= 1
                    t.scopes[v, at] = bit
        if t.widths[v]:
            parent = t.scopes[v, t.widths[v] - 1]
            t.next_child[v], t.first_child[parent] = t.first_child[parent], v
            t.inputs[parent] += 1
    for v in range(len(t.widths) - 1, -1, -1):
        t.roots[v] = t.roots[t.scopes[v, 0]] if t.widths[v] else v
    return -1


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
def lay(s: Scratch, i: int, low: int) -> None:
    """Tabulates input i's index over the low places of the bucket."""
    is_constant, is_contiguous = True, True
    for place in range(low):
        is_constant &= s.steps[i, place] == 0
        is_contiguous &= s.steps[i, place] == 1 << place
    s.shapes[i] = CONSTANT if is_constant else CONTIGUOUS if is_contiguous else SCATTERED
    if s.shapes[i] == SCATTERED:
        # Indices are kept from going negative, so that they can be unsigned.
        table, lowest = s.lows[i << low : (i + 1) << low], 0
        for place in range(low):
            lowest += min(s.steps[i, place], 0)
        table[0] = -lowest
        s.bases[i] += lowest
        for place in range(low):
            below, above, step = table[: 1 << place], table[1 << place : 2 << place], s.steps[i, place]
            for j in range(1 << place):
                above[j] = below[j] + step


@helper
def open_bucket(t: Tree, v: int, s: Scratch, low: int) -> int:
    """Describes bucket v's inputs: its children, its functions, then its weights. Returns the children."""
    width = t.widths[v]
    for place in range(width):
        s.places[t.scopes[v, place]] = place
    s.places[v] = width
    i, child, f = 0, t.first_child[v], t.first_function[v]
    while child >= 0:
        s.steps[i, : width + 1] = 0
        for place in range(t.widths[child]):
            s.steps[i, s.places[t.scopes[child, place]]] = 1 << place
        s.bases[i], child = t.messages[child], t.next_child[child]
        i += 1
    children = i
    while f >= 0:
        s.steps[i, : width + 1] = 0
        for j in range(t.starts[f], t.starts[f + 1]):
            s.steps[i, s.places[t.bits[j]]] = t.steps[j]
        s.bases[i], f = t.bases[f], t.next_function[f]
        i += 1
    s.steps[i, :width] = 0
    s.steps[i, width], s.bases[i] = 1, 2 * v
    for j in range(i + 1):
        lay(s, j, low)
    return children


@helper
def index_of(s: Scratch, i: int, entry: int, low: int) -> int:
    """Where input i's values for the row that starts at this entry of the bucket begin."""
    at: int = s.bases[i]
    while entry >> low:
        at += s.steps[i, low] * (entry >> low & 1)
        low += 1
    return at


@helper
def absorb(row: Array, source: Array, s: Scratch, i: int, modulus: float) -> None:
    """Multiplies the row by input i, whose values begin at `source`."""
    size = len(row)
    if s.shapes[i] == CONSTANT:
        value = source[0]
        for j in range(size):
            row[j] = times(row[j], value, modulus)
    elif s.shapes[i] == CONTIGUOUS:
        for j in range(size):
            row[j] = times(row[j], source[j], modulus)
    else:
        table = s.lows[i * size : (i + 1) * size]
        for j in range(size):
            row[j] = times(row[j], source[np.uint32(table[j])], modulus)


@helper
def accumulate(out: Array, row: Array, modulus: float) -> None:
    for j in range(len(row)):
        out[j] = plus(out[j], row[j], modulus)


@helper
def rescale(message: Array, modulus: float) -> tuple[float, float]:
    """Makes the largest entry one. Returns the natural logarithms of that entry and of the spread."""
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
    # The bit patterns of non-negative doubles sort as the doubles do, and integer loops vectorise.
    patterns, top, bottom = message.view(np.int64), 0, 1 << 62 | 1 << 61
    for j in range(len(patterns)):
        top, bottom = max(top, patterns[j]), min(bottom, patterns[j] if patterns[j] else 1 << 62 | 1 << 61)
    if not top:
        return -np.inf, 0.0
    # A power of two scales without rounding.
    exponent = max(int(top >> 52) - 1022, -1000)
    factor = 2.0**-exponent
    for j in range(len(message)):
        message[j] *= factor
    return exponent * math.log(2), float((top >> 52) - (bottom >> 52) + 2) * math.log(2)


@Kernel
def upward(
    t: Tree, first: int, last: int, pool: Array, modulus: float, scales: Array, spreads: Array, s: Scratch
) -> None:
    for v in range(first, last):
        size, low = 1 << t.widths[v], min(t.widths[v], ROW_BITS)
        open_bucket(t, v, s, low)
        message, row = pool[t.messages[v] : t.messages[v] + size], s.rows[: 1 << low]
        message[:] = zero_of(modulus)
        for entry in range(0, 2 * size, len(row)):
            row[:] = pool[2 * v + (entry >= size)]
            for i in range(t.inputs[v] - 1):
                absorb(row, pool[index_of(s, i, entry, low) :], s, i, modulus)
            accumulate(message[entry & size - 1 :], row, modulus)
        scales[v], spreads[v] = rescale(message, modulus)


@helper
def copy(out: Array, source: Array) -> None:
    for j in range(len(out)):
        out[j] = source[j]


@Kernel
def downward(
    t: Tree,
    first: int,
    last: int,
    pool: Array,
    down: Array,
    modulus: float,
    marginals: Array,
    spreads: Array,
    s: Scratch,
) -> None:
    """Gives each child the product of all else, by prefix and suffix products, and each bit its marginal."""
    one = 0.0 if modulus < 0 else 1.0
    for v in range(last - 1, first - 1, -1):
        size, low = 1 << t.widths[v], min(t.widths[v], ROW_BITS)
        children, lanes = open_bucket(t, v, s, low), 1 << low
        own, suffix = down[t.messages[v] : t.messages[v] + size], s.rows[:lanes]
        if size == 1:
            own[0] = one
        spreads[v] = rescale(own, modulus)[1]
        sums = s.rows[lanes : 3 * lanes]
        sums[:] = zero_of(modulus)
        for entry in range(0, 2 * size, lanes):
            prefix = s.rows[3 * lanes : 4 * lanes]
            copy(prefix, own[entry & size - 1 :])
            for i in range(children, t.inputs[v]):
                absorb(prefix, pool[index_of(s, i, entry, low) :], s, i, modulus)
            for i in range(children):
                before, prefix = prefix, s.rows[(4 + i) * lanes : (5 + i) * lanes]
                copy(prefix, before)
                absorb(prefix, pool[index_of(s, i, entry, low) :], s, i, modulus)
            accumulate(sums[lanes * (entry >= size) :], prefix, modulus)
            suffix[:] = one
            for i in range(children - 1, -1, -1):
                others, at = s.rows[(3 + i) * lanes : (4 + i) * lanes], index_of(s, i, entry, low)
                if i < children - 1:
                    for j in range(lanes):
                        others[j] = times(others[j], suffix[j], modulus)
                out, table = down[at:], s.lows[i * lanes : (i + 1) * lanes]
                if s.shapes[i] == CONTIGUOUS:
                    accumulate(out, others, modulus)
                else:
                    for j in range(lanes):
                        place = np.uint32(table[j] if s.shapes[i] == SCATTERED else 0)
                        out[place] = plus(out[place], others[j], modulus)
                if i:
                    absorb(suffix, pool[at:], s, i, modulus)
        for value in range(2):
            total = zero_of(modulus)
            for j in range(lanes):
                total = plus(total, reduced(sums[value * lanes + j], modulus), modulus)
            marginals[v, value] = reduced(total, modulus)


@Kernel
def draw(t: Tree, pool: Array, modulus: float, chances: Array, draws: Array, s: Scratch) -> None:
    """Draws the bits last to first, each given the later ones. The arrays are (bits, draws)."""
    for v in range(len(t.widths) - 1, -1, -1):
        width = t.widths[v]
        open_bucket(t, v, s, 0)
        for d in range(draws.shape[1]):
            entry, zero, one = 0, pool[2 * v], pool[2 * v + 1]
            for place in range(width):
                entry |= int(draws[t.scopes[v, place], d]) << place
            for i in range(t.inputs[v] - 1):
                at = index_of(s, i, entry, 0)
                zero, one = (
                    times(zero, pool[at], modulus),
                    times(one, pool[at + s.steps[i, width]], modulus),
                )
            if modulus < 0:
                zero, one = math.exp(zero - max(zero, one)), math.exp(one - max(zero, one))
            draws[v, d] = chances[v, d] * (zero + one) < one
