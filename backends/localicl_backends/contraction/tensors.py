"""Products of pairs of tensors, summed over the bits that are not kept."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.compile.propagate import DECIDED, OFFSET, TALLY, Network
from localicl.engine.arithmetic import reduced
from localicl.model.functions import UNSET
from localicl.runtime.kernels import Kernel, helper, vector
from localicl.runtime.words import lowest
from localicl_backends.contraction.trees import costs_of
from localicl_backends.shared.old_semiring import FLOAT_RANGE, plus, rescale, times, zero_of
from localicl_backends.shared.rows import shifted

MAX_RANK, TILE_BITS, LANE_BITS = 64, 8, 7
#: What a bit is to a step: read by the smaller tensor, by the larger, and kept.
SMALL, LARGE, KEPT = 1, 2, 4


class Tensors(NamedTuple):
    """Tensor i's entries are `pool[bases[i] + the sum of steps[i, j] over the bits[i, j] that are 1]`.

    The last two tensors are room for packed copies.
    """

    ranks: Array
    bits: Array
    steps: Array
    bases: Array
    #: Natural logarithms: of a factor that was taken out, and of the entries' spread.
    scales: Array
    spreads: Array
    pool: Array


class Scratch(NamedTuple):
    #: By bit, all 0 between steps: its role, and one more than its place in a loop.
    roles: Array
    places: Array
    #: For the result and the two operands of a loop: each place's step, and each entry's place in a tile.
    steps: Array
    tiles: Array


@helper
def _append(t: Tensors, i: int, bit: int, step: int) -> None:
    t.bits[i, t.ranks[i]], t.steps[i, t.ranks[i]] = bit, step
    t.ranks[i] += 1


@Kernel
def lay_leaves(net: Network, t: Tensors) -> None:
    """The pool begins with the bits' weights, those of the four outcomes, and the functions' cells."""
    n, m = len(net.assignment), len(net.state)
    for f in range(m):
        t.bases[f] = 2 * n + 4 + net.state[f, OFFSET] + net.state[f, TALLY]
        if net.state[f, DECIDED]:
            t.bases[f] = 2 * n + 2 * (f >= net.hard) + net.state[f, DECIDED] - 1
            continue
        for j in range(net.starts[f], net.starts[f + 1]):
            if net.assignment[net.bits[j]] == UNSET:
                _append(t, f, net.bits[j], net.steps[j] if net.signs[j] else -net.steps[j])
                t.bases[f] += 0 if net.signs[j] else net.steps[j]
    for bit in range(n):
        t.bases[m + bit] = 2 * bit + (net.assignment[bit] == 1)
        if net.assignment[bit] == UNSET:
            _append(t, m + bit, bit, 1)


@helper
def _stream(t: Tensors, out: int, x: int, y: int, modulus: float, s: Scratch) -> None:
    """Adds x times y to `out`, or copies x if y is -1. A tile spans the low bits of both x and `out`."""
    count, pool = 0, t.pool
    for source, most in ((out, 4), (x, MAX_RANK), (max(y, 0), MAX_RANK * (y >= 0))):
        for bit in t.bits[source, : min(t.ranks[source], most)]:
            if not s.places[bit]:
                count += 1
                s.places[bit], s.steps[:, count - 1] = count, 0
    low = min(count, TILE_BITS)
    for row, source in enumerate((out, x, y)):
        for j in range(t.ranks[source] if source >= 0 else 0):
            s.steps[row, s.places[t.bits[source, j]] - 1] = t.steps[source, j]
        s.tiles[row, 0] = t.bases[source]
        for place in range(low):
            shifted(s.tiles[row, 1 << place : 2 << place], s.tiles[row, : 1 << place], s.steps[row, place])
        # Counting up sets one place and clears those below it, so from here on a step is that difference.
        cleared = 0
        for place in range(low, count):
            s.steps[row, place], cleared = s.steps[row, place] - cleared, cleared + s.steps[row, place]
    for source in (x, max(y, 0)):
        for bit in t.bits[source, : t.ranks[source]]:
            s.places[bit] = 0
    into, first, second, o, a, b = s.tiles[0, : 1 << low], s.tiles[1], s.tiles[2], 0, 0, 0
    for tile in range(1 << count - low):
        if tile:
            place = low + lowest(tile)
            o, a, b = o + s.steps[0, place], a + s.steps[1, place], b + s.steps[2, place]
        if y < 0:
            for j in range(len(into)):
                pool[np.uint64(o + into[j])] = pool[np.uint64(a + first[j])]
            continue
        for j in range(len(into)):
            term = times(pool[np.uint64(a + first[j])], pool[np.uint64(b + second[j])], modulus)
            pool[np.uint64(o + into[j])] = plus(pool[np.uint64(o + into[j])], term, modulus)


@vector(
    lambda out, row, factor, modulus: np.add(out, reduced(factor * row[: len(out)], modulus), out=out),
    sums=True,
)
def _add_one(out: Array, row: Array, factor: float, modulus: float) -> None:
    for j in range(len(out)):
        out[j] += reduced(factor * row[j], modulus)


def _add_whole(out: Array, rows: Array, factors: Array, modulus: float) -> None:
    out += reduced(factors[:8].reshape(2, 4) @ rows[: 2 * len(out)].reshape(4, -1), modulus).ravel()


@vector(_add_whole, sums=True)
def _add_block(out: Array, rows: Array, factors: Array, modulus: float) -> None:
    """Two rows gain a (2, 4) matrix times four rows, which keeps the processor's multipliers busy."""
    lanes = len(out) // 2
    upper, lower, p, q, r, s = (
        out[:lanes],
        out[lanes:],
        rows,
        rows[lanes:],
        rows[2 * lanes :],
        rows[3 * lanes :],
    )
    a, b, c, d, e, f, g, h = (
        factors[0],
        factors[1],
        factors[2],
        factors[3],
        factors[4],
        factors[5],
        factors[6],
        factors[7],
    )
    for j in range(lanes):
        w, x, y, z = p[j], q[j], r[j], s[j]
        upper[j] += reduced(a * w + b * x + c * y + d * z, modulus)
        lower[j] += reduced(e * w + f * x + g * y + h * z, modulus)


@helper
def _take(t: Tensors, out: int, source: int, role: int, first: int, last: int, s: Scratch) -> int:
    """Gives `out` those of the source's bits with this role, from the first to before the last of them."""
    seen = 0
    for bit in t.bits[source, : t.ranks[source]]:
        if s.roles[bit] == role:
            if first <= seen < last:
                _append(t, out, bit, 1 << t.ranks[out])
            seen += 1
    return max(min(seen, last) - first, 0)


@helper
def _as_matrices(t: Tensors, out: int, small: int, large: int, modulus: float, s: Scratch) -> None:
    """Packs both operands, so that the result is a batch of products whose rows are short and contiguous."""
    a, b, shared = len(t.ranks) - 2, len(t.ranks) - 1, SMALL | LARGE
    t.ranks[a] = t.ranks[b] = 0
    lanes = 1 << _take(t, b, large, LARGE | KEPT, 0, LANE_BITS, s)
    depth = 1 << _take(t, b, large, shared, 0, MAX_RANK, s)
    panels = 1 << _take(t, b, large, LARGE | KEPT, LANE_BITS, MAX_RANK, s)
    batches = 1 << _take(t, b, large, shared | KEPT, 0, MAX_RANK, s)
    _take(t, out, large, LARGE | KEPT, 0, LANE_BITS, s)
    height = 1 << _take(t, out, small, SMALL | KEPT, 0, MAX_RANK, s)
    _take(t, out, large, LARGE | KEPT, LANE_BITS, MAX_RANK, s)
    _take(t, out, large, shared | KEPT, 0, MAX_RANK, s)
    deep = 1 << _take(t, a, large, shared, 0, 2, s)
    high = 1 << _take(t, a, small, SMALL | KEPT, 0, 1, s)
    _take(t, a, large, shared, 2, MAX_RANK, s)
    _take(t, a, small, SMALL | KEPT, 1, MAX_RANK, s)
    _take(t, a, large, shared | KEPT, 0, MAX_RANK, s)
    for packed, source in ((a, small), (b, large)):
        _stream(t, packed, source, -1, modulus, s)
    for panel in range(batches * panels):
        rows, factors = (
            t.pool[t.bases[b] + panel * depth * lanes :],
            t.pool[t.bases[a] + panel // panels * height * depth :],
        )
        for i in range(0, height, high):
            at = t.bases[out] + (panel * height + i) * lanes
            sums = t.pool[at : at + high * lanes]
            sums[:] = 0
            for k in range(0, depth, deep):
                block, is_empty = factors[i * depth + k * high :], True
                for j in range(high * deep):
                    is_empty &= block[j] == 0
                if is_empty:
                    continue
                if high * deep == 8:
                    _add_block(sums, rows[k * lanes :], block, modulus)
                    continue
                for j in range(high * deep):
                    row = sums[j // deep * lanes : (j // deep + 1) * lanes]
                    _add_one(row, rows[(k + j % deep) * lanes :], block[j], modulus)


@Kernel
def contract(t: Tensors, first: int, pairs: Array, keeps: Array, modulus: float, s: Scratch) -> int:
    """Tensor `first + i` is the product of `pairs[i]` on the bits in `keeps[i]`.

    Returns False if floats could underflow.
    """
    for step in range(len(pairs)):
        out, small, large = first + step, pairs[step, 0], pairs[step, 1]
        if t.ranks[small] > t.ranks[large]:
            small, large = large, small
        if not modulus and t.spreads[small] + t.spreads[large] > FLOAT_RANGE:
            return False
        union, kept, is_matrix = 0, 0, modulus >= 0
        for source, role in ((small, SMALL), (large, LARGE)):
            for bit in t.bits[source, : t.ranks[source]]:
                is_kept, is_new = keeps[step, bit >> 6] >> (bit & 63) & 1, not s.roles[bit]
                union, kept = union + is_new, kept + is_new * is_kept
                s.roles[bit] |= role | KEPT * is_kept
        for source in (small, large):
            for bit in t.bits[source, : t.ranks[source]]:
                is_matrix &= s.roles[bit] > LARGE
        direct, matrix = costs_of(union, t.ranks[small], t.ranks[large], kept)
        result = t.pool[t.bases[out] : t.bases[out] + (1 << kept)]
        if is_matrix and matrix < direct:
            _as_matrices(t, out, small, large, modulus, s)
        else:
            for bit in t.bits[large, : t.ranks[large]]:
                if s.roles[bit] & KEPT:
                    _append(t, out, bit, 1 << t.ranks[out])
            _take(t, out, small, SMALL | KEPT, 0, MAX_RANK, s)
            result[:] = zero_of(modulus)
            _stream(t, out, large, small, modulus, s)
        for source in (small, large):
            for bit in t.bits[source, : t.ranks[source]]:
                s.roles[bit] = 0
        scale, t.spreads[out] = rescale(result, modulus)
        t.scales[out] = scale + t.scales[small] + t.scales[large]
    return True
