"""Tensors as strided views of one pool, and the loop that multiplies any two of them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.compile.propagate import DECIDED, OFFSET, ONE, TALLY, Network
from localicl.engine.arithmetic import Arithmetic
from localicl.model.functions import UNSET
from localicl.runtime.kernels import Kernel, helper, vector
from localicl.runtime.words import lowest
from localicl_backends.shared.rows import shifted
from localicl_backends.shared.semiring import ADD, plus, times

#: A loop goes through tiles that span so many bits, among them so many of the result's lowest.
TILE_BITS = 8
RESULT_TILE_BITS = 4
#: What a bit is to a step, as flags: read by the smaller tensor, read by the larger, and kept.
SMALL = 1
LARGE = 2
KEPT = 4
NO_TENSOR = -1


class Tensors(NamedTuple):
    """Tensor i's entries are `pool[bases[i] + the sum of steps[i, j] over the bits[i, j] that are 1]`.

    The last two tensors are room for packed copies.
    """

    arithmetic: Arithmetic
    #: (tensors,)
    ranks: Array
    bases: Array
    #: (tensors, the highest rank)
    bits: Array
    steps: Array
    #: (tensors,) See `shared/underflow.py`.
    exponents: Array
    spreads: Array
    #: (tensors,) The most unit roundoffs by which an entry is off.
    roundings: Array
    pool: Array


class Loop(NamedTuple):
    """Scratch for one step."""

    #: (n,) Each bit's role, and one more than its place in the loop. Both are all 0 between steps.
    roles: Array
    places: Array
    #: For the result and both operands: (3, 64) the step of each place, and (3, tile) each entry's address.
    steps: Array
    tiles: Array


@helper
def append_leg(t: Tensors, i: int, bit: int, step: int) -> None:
    t.bits[i, t.ranks[i]] = bit
    t.steps[i, t.ranks[i]] = step
    t.ranks[i] += 1


@helper
def take_legs(t: Tensors, out: int, source: int, role: int, first: int, last: int, s: Loop) -> int:
    """Packs into `out` a range of those of the source's legs that have this role. Returns their entries."""
    before = t.ranks[out]
    seen = 0
    for bit in t.bits[source, : t.ranks[source]]:
        if s.roles[bit] == role:
            if first <= seen < last:
                append_leg(t, out, bit, 1 << t.ranks[out])
            seen += 1
    return 1 << int(t.ranks[out] - before)


@Kernel
def lay_leaves(net: Network, t: Tensors) -> None:
    """Describes the leaves under the network's assignment.

    net: in.
    t: out, the leaves' legs and bases, where the ranks were 0. The pool begins with a pair of weights for
        each function and for each bit. Then come the number 1, and the weights of the functions' values.
    """
    m = len(net.state)
    n = len(net.assignment)
    one = 2 * (m + n)
    t.bases[m + n] = one
    for f in range(m):
        if net.state[f, DECIDED]:
            t.bases[f] = 2 * f + (net.state[f, DECIDED] == ONE)
            continue
        t.bases[f] = one + 1 + net.state[f, OFFSET] + net.state[f, TALLY]
        for j in range(net.starts[f], net.starts[f + 1]):
            if net.assignment[net.bits[j]] == UNSET:
                append_leg(t, f, net.bits[j], net.steps[j] if net.signs[j] else -net.steps[j])
                t.bases[f] += 0 if net.signs[j] else net.steps[j]
    for bit in range(n):
        t.bases[m + bit] = 2 * (m + bit) + (net.assignment[bit] == 1)
        if net.assignment[bit] == UNSET:
            append_leg(t, m + bit, bit, 1)


@helper
def _give_places(t: Tensors, i: int, legs: int, count: int, s: Loop) -> int:
    """To those of tensor i's first legs that have none. Returns how many places there are now."""
    for bit in t.bits[i, :legs]:
        if not s.places[bit]:
            s.steps[:, count] = 0
            count += 1
            s.places[bit] = count
    return count


@helper
def _lay_operand(t: Tensors, i: int, row: int, low: int, count: int, s: Loop) -> None:
    """Tabulates its addresses over a tile, and makes each higher step the move from one tile to the next."""
    steps = s.steps[row]
    tile = s.tiles[row]
    for j in range(t.ranks[i]):
        steps[s.places[t.bits[i, j]] - 1] = t.steps[i, j]
    tile[0] = t.bases[i]
    for place in range(low):
        shifted(tile[1 << place : 2 << place], tile[: 1 << place], steps[place])
    cleared = 0  # Counting up sets one place, and clears those below it.
    for place in range(low, count):
        step = steps[place]
        steps[place] -= cleared
        cleared += step


def _copy_whole(pool: Array, tiles: Array, size: int, out: int, x: int) -> None:
    pool[out + tiles[0, :size]] = pool[x + tiles[1, :size]]


@vector(_copy_whole)
def _copy_tile(pool: Array, tiles: Array, size: int, out: int, x: int) -> None:
    into, source = tiles[0], tiles[1]
    for j in range(size):
        pool[np.uint64(out + into[j])] = pool[np.uint64(x + source[j])]


def _add_whole(
    pool: Array, tiles: Array, size: int, out: int, x: int, y: int, arithmetic: Arithmetic
) -> None:
    terms = times(pool[x + tiles[1, :size]], pool[y + tiles[2, :size]], arithmetic)
    ADD[arithmetic.kind].at(pool, out + tiles[0, :size], terms)


@vector(_add_whole)
def _add_tile(pool: Array, tiles: Array, size: int, out: int, x: int, y: int, arithmetic: Arithmetic) -> None:
    into, first, second = tiles[0], tiles[1], tiles[2]
    for j in range(size):
        term = times(pool[np.uint64(x + first[j])], pool[np.uint64(y + second[j])], arithmetic)
        at = np.uint64(out + into[j])
        pool[at] = plus(pool[at], term, arithmetic)


@helper
def stream(t: Tensors, out: int, x: int, y: int, s: Loop) -> None:
    """Adds x times y to `out`, or copies x if y is NO_TENSOR. A tile spans the low bits of x and of `out`."""
    count = _give_places(t, out, min(t.ranks[out], RESULT_TILE_BITS), 0, s)
    count = _give_places(t, x, t.ranks[x], count, s)
    if y != NO_TENSOR:
        count = _give_places(t, y, t.ranks[y], count, s)
    low = min(count, TILE_BITS)
    operands = (out, x, x if y == NO_TENSOR else y)
    for row in range(3):
        _lay_operand(t, operands[row], row, low, count, s)
    for i in operands:
        for bit in t.bits[i, : t.ranks[i]]:
            s.places[bit] = 0
    at_out = at_x = at_y = 0
    for tile in range(1 << (count - low)):
        if tile:
            place = low + lowest(tile)
            at_out += s.steps[0, place]
            at_x += s.steps[1, place]
            at_y += s.steps[2, place]
        if y == NO_TENSOR:
            _copy_tile(t.pool, s.tiles, 1 << low, at_out, at_x)
        else:
            _add_tile(t.pool, s.tiles, 1 << low, at_out, at_x, at_y, t.arithmetic)
