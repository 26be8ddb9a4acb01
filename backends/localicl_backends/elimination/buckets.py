"""Bucket elimination. Bits are numbered in the order of their elimination, and bucket v sums out bit v.

A bucket's table is never stored, but made one short row of entries at a time. Its inputs (children's
messages, then functions) are all arrays indexed by a sum of steps. The functions' errors are counted,
which gives the row its first values, and the messages are multiplied into those.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.engine.arithmetic import reduced
from localicl.model.functions import THRESHOLD
from localicl.runtime.kernels import Kernel, helper
from localicl.runtime.words import lowest
from localicl_backends.shared.old_semiring import accumulate, copy, multiply, plus, rescale, times, zero_of
from localicl_backends.shared.rows import add_errors, shifted

ROW_BITS = 8
CONSTANT, CONTIGUOUS, SCATTERED = 0, 1, 2


class Tree(NamedTuple):
    #: The later bits that bucket v's message depends on, latest first, and how many.
    scopes: Array
    widths: Array
    roots: Array
    #: Linked lists of each bucket's children, ended by -1, and where its functions begin.
    first_child: Array
    next_child: Array
    first_function: Array
    #: How many of both it has.
    inputs: Array
    #: The functions, by bucket. The tally starts at `bases[f]`, and gains `steps[j]` if `bits[j]` is 1.
    starts: Array
    bits: Array
    steps: Array
    bases: Array
    kinds: Array
    zeros: Array
    offsets: Array
    values: Array
    is_soft: Array
    #: Where each message stands in the pool. Before them come the bits' weights, then the penalty.
    messages: Array


class Scratch(NamedTuple):
    """The open bucket."""

    #: Its number of children, and the errors that a hard function's failure counts as.
    counts: Array
    #: An entry's weight, by the bucket's own bit and by its errors.
    by_errors: Array
    places: Array
    steps: Array
    bases: Array
    shapes: Array
    #: How far each input's index moves within a row.
    spans: Array
    lows: Array
    errors: Array
    rows: Array


@Kernel
def connect(t: Tree, seen: Array) -> int:
    """Fills in the tree. Returns -1, or the first bucket that is wider than `scopes` has room for."""
    for v in range(len(t.widths)):
        seen[v] = v
        bits, child = (
            t.bits[t.starts[t.first_function[v]] : t.starts[t.first_function[v + 1]]],
            t.first_child[v],
        )
        while True:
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
            if child < 0:
                break
            bits, child = t.scopes[child, : t.widths[child]], t.next_child[child]
        if t.widths[v]:
            parent = t.scopes[v, t.widths[v] - 1]
            t.next_child[v], t.first_child[parent] = t.first_child[parent], v
            t.inputs[parent] += 1
    for v in range(len(t.widths) - 1, -1, -1):
        t.roots[v] = t.roots[t.scopes[v, 0]] if t.widths[v] else v
    return -1


@helper
def _anchor(s: Scratch, i: int, low: int) -> int:
    """Moves input i's base so that its indices within a row can be unsigned. Returns that of entry 0."""
    least, s.spans[i] = 0, 0
    for place in range(low):
        least += min(s.steps[i, place], 0)
        s.spans[i] += abs(s.steps[i, place])
    s.bases[i] += least
    return -least


@helper
def lay(s: Scratch, i: int, low: int, is_contiguous: bool) -> None:
    """Tabulates input i's index over the low places, unless it is constant or may be, and is, contiguous."""
    table = s.lows[i << low : (i + 1) << low]
    table[0] = _anchor(s, i, low)
    for place in range(low):
        is_contiguous &= s.steps[i, place] == 1 << place
    s.shapes[i] = CONSTANT if not s.spans[i] else CONTIGUOUS if is_contiguous else SCATTERED
    for place in range(low if s.shapes[i] == SCATTERED else 0):
        shifted(table[1 << place : 2 << place], table[: 1 << place], s.steps[i, place])


@helper
def _describe(t: Tree, v: int, pool: Array, modulus: float, s: Scratch) -> int:
    """Finds bucket v's weights and the steps of its inputs. Returns how many of those are children."""
    width = t.widths[v]
    for place in range(width):
        s.places[t.scopes[v, place]] = place
    s.places[v] = width
    i, child = 0, t.first_child[v]
    while child >= 0:
        s.steps[i, : width + 1] = 0
        for place in range(t.widths[child]):
            s.steps[i, s.places[t.scopes[child, place]]] = 1 << place
        s.bases[i], child = t.messages[child], t.next_child[child]
        i += 1
    children, soft = i, 0
    for f in range(t.first_function[v], t.first_function[v + 1]):
        s.steps[i, : width + 1] = 0
        for j in range(t.starts[f], t.starts[f + 1]):
            s.steps[i, s.places[t.bits[j]]] = t.steps[j]
        s.bases[i], i, soft = t.bases[f], i + 1, soft + t.is_soft[f]
    s.counts[0], s.counts[1], bad, good = children, soft + 1, pool[t.messages[0] - 2], pool[t.messages[0] - 1]
    for value in range(2):
        weights, rest = s.by_errors[value], pool[2 * v + value]
        weights[0], weights[soft + 1] = 0.0 if modulus < 0 else 1.0, zero_of(modulus)
        for errors in range(soft):
            weights[errors + 1] = times(weights[errors], bad, modulus)
        for errors in range(soft, -1, -1):
            weights[errors], rest = times(weights[errors], rest, modulus), times(rest, good, modulus)
    return children


@helper
def open_bucket(t: Tree, v: int, low: int, pool: Array, modulus: float, s: Scratch) -> int:
    children = _describe(t, v, pool, modulus, s)
    for i in range(t.inputs[v]):
        lay(s, i, low, i < children)
    return children


@helper
def index_of(s: Scratch, i: int, entry: int, low: int) -> int:
    """Where input i's values for the row that starts at this entry of the bucket begin."""
    at: int = s.bases[i]
    while entry >> low:
        at, entry = at + s.steps[i, lowest(entry)], entry & entry - 1
    return at


@helper
def _is_dead(errors: Array, fatal: int) -> bool:
    """Also caps the errors, so that they cannot overflow."""
    cap = fewest = np.int32(fatal)
    for j in range(len(errors)):
        errors[j] = min(errors[j], cap)
        fewest = min(fewest, errors[j])
    return bool(fewest == cap)


@helper
def begin_row(row: Array, t: Tree, v: int, entry: int, low: int, s: Scratch) -> bool:
    """Sets the row to the weight of bit v and of the functions. Returns False instead if that is all 0."""
    size, fatal, common, varies = len(row), s.counts[1], 0, False
    errors = s.errors[:size]
    for i in range(s.counts[0], t.inputs[v]):
        f, tally = t.first_function[v] + i - s.counts[0], index_of(s, i, entry, low)
        cost, values = 1 if t.is_soft[f] else fatal, t.values[t.offsets[f] :]
        if not s.spans[i] or (t.kinds[f] == THRESHOLD and values[tally] == values[tally + s.spans[i]]):
            common += cost * (not values[tally])
        else:
            if not varies:
                errors[:], varies = 0, True
            add_errors(errors, s.lows[i * size : (i + 1) * size], tally, t.kinds[f], t.zeros[f], values, cost)
            common += fatal * (not t.is_soft[f] and _is_dead(errors, fatal))
        if common >= fatal:
            return False
    by_errors, most = s.by_errors[entry >> t.widths[v], common:], np.int32(fatal - common)
    if not varies:
        row[:] = by_errors[0]
    elif most <= 2:
        none, one, two = by_errors[0], by_errors[1], by_errors[most]
        for j in range(size):
            row[j] = none if not errors[j] else one if errors[j] == 1 else two
    else:
        for j in range(size):
            row[j] = by_errors[np.uint32(min(errors[j], most))]
    return True


@helper
def absorb(row: Array, source: Array, s: Scratch, i: int, modulus: float) -> None:
    """Multiplies the row by input i, whose values begin at `source`."""
    size = len(row)
    if s.shapes[i] == CONSTANT:
        value = source[0]
        for j in range(size):
            row[j] = times(row[j], value, modulus)
    elif s.shapes[i] == CONTIGUOUS:
        multiply(row, source, modulus)
    else:
        table = s.lows[i * size : (i + 1) * size]
        for j in range(size):
            row[j] = times(row[j], source[np.uint32(table[j])], modulus)


@Kernel
def upward(
    t: Tree, first: int, last: int, pool: Array, modulus: float, scales: Array, spreads: Array, s: Scratch
) -> None:
    for v in range(first, last):
        size, low = 1 << t.widths[v], min(t.widths[v], ROW_BITS)
        children = open_bucket(t, v, low, pool, modulus, s)
        message, row = pool[t.messages[v] : t.messages[v] + size], s.rows[: 1 << low]
        for at in range(0, size, len(row)):
            message[at : at + len(row)] = zero_of(modulus)
            for entry in range(at, 2 * size, size):
                if begin_row(row, t, v, entry, low, s):
                    for i in range(children):
                        absorb(row, pool[index_of(s, i, entry, low) :], s, i, modulus)
                    accumulate(message[at:], row, modulus)
        scales[v], spreads[v] = rescale(message, modulus)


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
        children, lanes = open_bucket(t, v, low, pool, modulus, s), 1 << low
        own, suffix = down[t.messages[v] : t.messages[v] + size], s.rows[:lanes]
        if size == 1:
            own[0] = one
        spreads[v] = rescale(own, modulus)[1]
        sums = s.rows[lanes : 3 * lanes]
        sums[:] = zero_of(modulus)
        for entry in range(0, 2 * size, lanes):
            prefix = s.rows[3 * lanes : 4 * lanes]
            if not begin_row(prefix, t, v, entry, low, s):
                continue
            multiply(prefix, own[entry & size - 1 :], modulus)
            for i in range(children):
                before, prefix = prefix, s.rows[(4 + i) * lanes : (5 + i) * lanes]
                copy(prefix, before)
                absorb(prefix, pool[index_of(s, i, entry, low) :], s, i, modulus)
            accumulate(sums[lanes * (entry >= size) :], prefix, modulus)
            suffix[:] = one
            for i in range(children - 1, -1, -1):
                others, at = s.rows[(3 + i) * lanes : (4 + i) * lanes], index_of(s, i, entry, low)
                if i < children - 1:
                    multiply(others, suffix, modulus)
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
    """Draws the bits last to first, each given the later ones. The arrays are (bits, draws).

    The draws take the place of a row's entries.
    """
    lanes = draws.shape[1]
    for v in range(len(t.widths) - 1, -1, -1):
        width, children = t.widths[v], _describe(t, v, pool, modulus, s)
        for i in range(t.inputs[v]):
            table, s.shapes[i] = s.lows[i * lanes : (i + 1) * lanes], SCATTERED
            table[:] = _anchor(s, i, width)
            for place in range(width):
                step, bits = np.int32(s.steps[i, place]), draws[t.scopes[v, place]]
                for d in range(lanes if step else 0):
                    table[d] += step if bits[d] else np.int32(0)
        for value in range(2):
            row = s.rows[value * lanes : (value + 1) * lanes]
            if not begin_row(row, t, v, value << width, width, s):
                row[:] = zero_of(modulus)
            for i in range(children):
                absorb(row, pool[index_of(s, i, value << width, width) :], s, i, modulus)
        zeros, ones, own = s.rows[:lanes], s.rows[lanes : 2 * lanes], chances[v]
        for d in range(lanes if modulus < 0 else 0):
            high = max(zeros[d], ones[d])
            zeros[d], ones[d] = math.exp(zeros[d] - high), math.exp(ones[d] - high)
        for d in range(lanes):
            draws[v, d] = own[d] * (zeros[d] + ones[d]) < ones[d]
