"""The number of errors of every description, a cache-sized block at a time.

The bits are split into *low* ones, which index a row of vector lanes; *middle* ones, which index the
rows of a block; and *high* ones, which number the blocks. With its high bits fixed, a function's
error is a polynomial in its middle bits whose coefficients are rows. A block adds these up and
evaluates the sum everywhere by one subset-sum transform.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from localicl.arrays import Array, row_sums, starts_of
from localicl.compile.probes import Probes
from localicl.engine.arithmetic import reduced
from localicl.model.functions import TABLE, THRESHOLD, Functions
from localicl.runtime.kernels import Kernel, helper, vector
from localicl.runtime.limits import reserve
from localicl_backends.shared.rows import add_errors, file, least, shifted

LOW_BITS, BLOCK_BITS = 8, 16


class Blocks(NamedTuple):
    low: int
    bits: int
    #: Function f's high literals are `high_starts[f]` onwards, and add `high_steps` to its variant.
    high_starts: Array
    high_bits: Array
    high_signs: Array
    high_steps: Array
    #: From this variant on it is always 1.
    enough: Array
    #: The mask of its middle bits, how many subsets that has, and the first of its rows.
    middles: Array
    terms: Array
    first_rows: Array
    rows: Array


def blocks_of(
    functions: Functions, n: int, costs: Array, low: int = LOW_BITS, bits: int = BLOCK_BITS
) -> Blocks:
    """Function f adds `costs[f]` to the descriptions on which it is 0. Their type must hold their sum."""
    low, bits = min(n, low), min(n, bits)
    high = functions.bits >= bits
    middle = (functions.bits >= low) & ~high
    is_table = functions.kinds == TABLE
    high_starts = starts_of(row_sums(functions.starts, high))
    rank = np.arange(high_starts[-1]) - high_starts[functions.owners[high]]
    high_steps = 1 << rank * is_table[functions.owners[high]]
    middles = row_sums(functions.starts, middle << np.maximum(functions.bits - low, 0))
    terms = 1 << row_sums(functions.starts, middle)
    variants = row_sums(high_starts, high_steps) + 1
    enough = np.where(functions.kinds == THRESHOLD, functions.zeros, variants)
    first_rows = starts_of(np.minimum(variants, enough + 1) * terms)
    dtype = costs.dtype
    reserve((int(first_rows[-1]) << low) * dtype.itemsize, "the sweep's table")
    rows = np.zeros(first_rows[-1] << low, dtype)
    signs = (functions.literals > 0).astype(np.int64)
    blocks = Blocks(
        low,
        bits,
        high_starts,
        functions.bits[high],
        signs[high],
        high_steps,
        enough,
        middles,
        terms,
        first_rows,
        rows,
    )
    f, work = functions, 30 * first_rows[-1] + 60 * len(functions)
    own = (f.starts, f.bits, signs, f.steps, f.kinds, f.zeros, f.offsets, f.values)
    _tabulate(blocks, *own, costs, np.empty(1 << low, np.int32), work=work)
    return blocks


def block_work(blocks: Blocks) -> float:
    """The vector operations that one block takes."""
    return float(blocks.terms.sum() + 2 * len(blocks.terms) + 4 * (1 << blocks.bits - blocks.low))


@vector(lambda out, row: np.add(out, row, out=out))
def _add(out: Array, row: Array) -> None:
    for i in range(len(out)):
        out[i] += row[i]


@vector(lambda out, row: np.subtract(out, row, out=out))
def _subtract(out: Array, row: Array) -> None:
    for i in range(len(out)):
        out[i] -= row[i]


@vector(lambda out, table, index: table.take(index, out=out))
def _weigh(out: Array, table: Array, index: Array) -> None:
    for i in range(len(out)):
        out[i] = table[index[i]]


@Kernel
def _tabulate(
    b: Blocks,
    starts: Array,
    bits: Array,
    signs: Array,
    steps: Array,
    kinds: Array,
    zeros: Array,
    offsets: Array,
    values: Array,
    costs: Array,
    tallies: Array,
) -> None:
    lanes = 1 << b.low
    for f in range(len(b.terms)):
        tallies[0], is_table, own = 0, kinds[f] == TABLE, values[offsets[f] :]
        for j in range(starts[f], starts[f + 1]):
            tallies[0] += steps[j] * (1 - signs[j]) * (bits[j] < b.bits)
        for bit in range(b.low):
            step = 0
            for j in range(starts[f], starts[f + 1]):
                if bits[j] == bit:
                    step = steps[j] * (2 * signs[j] - 1)
            shifted(tallies[1 << bit : 2 << bit], tallies[: 1 << bit], step)
        for first in range(b.first_rows[f], b.first_rows[f + 1], b.terms[f]):
            variant, subset = (first - b.first_rows[f]) // b.terms[f], 0
            for row in range(first, first + b.terms[f]):
                base, rank = 0 if is_table else variant, 0
                for j in range(starts[f], starts[f + 1]):
                    if bits[j] >= b.bits:
                        base += steps[j] * (variant >> rank & 1) * is_table
                        rank += 1
                    elif bits[j] >= b.low:
                        base += steps[j] * (2 * signs[j] - 1) * (subset >> bits[j] - b.low & 1)
                add_errors(
                    b.rows[row * lanes : (row + 1) * lanes], tallies, base, kinds[f], zeros[f], own, costs[f]
                )
                subset = (subset - b.middles[f]) & b.middles[f]
            # From values to coefficients. They wrap around, and the transform wraps them back.
            half = lanes
            while half < b.terms[f] * lanes:
                for at in range(first * lanes, (first + b.terms[f]) * lanes, 2 * half):
                    _subtract(b.rows[at + half : at + 2 * half], b.rows[at : at + half])
                half *= 2


@helper
def first_row(b: Blocks, f: int, block: int) -> int:
    variant: int = 0
    for j in range(b.high_starts[f], b.high_starts[f + 1]):
        variant += b.high_steps[j] * (block >> b.high_bits[j] - b.bits & 1 == b.high_signs[j])
    return int(b.first_rows[f] + min(variant, b.enough[f]) * b.terms[f])


@helper
def _fill(b: Blocks, block: int, errors: Array) -> None:
    lanes = 1 << b.low
    errors[:] = 0
    for f in range(len(b.terms)):
        first, subset = first_row(b, f, block), 0
        if first == b.first_rows[f] + b.enough[f] * b.terms[f]:
            continue
        for row in range(first, first + b.terms[f]):
            _add(errors[subset * lanes : (subset + 1) * lanes], b.rows[row * lanes : (row + 1) * lanes])
            subset = (subset - b.middles[f]) & b.middles[f]
    half = lanes
    while half < len(errors):
        for at in range(0, len(errors), 2 * half):
            _add(errors[at + half : at + 2 * half], errors[at : at + half])
        half *= 2


@Kernel
def survey(b: Blocks, first: int, minima: Array, histogram: Array, errors: Array) -> None:
    """Each block's fewest errors and, how often none occur or each number does, as `histogram` has room.

    The last block's errors are left in `errors`.
    """
    for i in range(len(minima)):
        _fill(b, first + i, errors)
        minima[i] = least(errors)
        if histogram.shape[1] == 1 and not minima[i]:
            histogram[0, 0] += _zeros(errors)
        elif minima[i] < histogram.shape[1]:
            _count(histogram, errors)


@vector(lambda row: len(row) - np.count_nonzero(row))
def _zeros(errors: Array) -> int:
    count = np.int32(0)
    for i in range(len(errors)):
        count = np.int32(count + (errors[i] == 0))
    return int(count)


@vector(lambda out, row: np.add(out[0], np.bincount(row, minlength=out.shape[1]), out=out[0]))
def _count(histogram: Array, errors: Array) -> None:
    for i in range(len(errors)):
        histogram[i & 3, errors[i]] += 1  # Four rows keep neighbours from waiting on each other.


def products(pairs: Array, modulus: float) -> Array:
    """The weight of each assignment of some bits, the first of them lowest."""
    table = np.ones(1)
    for pair in pairs:
        table = reduced(np.outer(pair, table).ravel(), modulus)
    return table


class Weighing(NamedTuple):
    """A description weighs `by_errors[errors] * by_low[place in block] * by_block[block]`."""

    modulus: float
    by_errors: Array
    by_low: Array
    by_block: Array


class Reading(NamedTuple):
    """The probes in the order of `masks`, the sets of their bits that lie within a block."""

    probes: Probes
    order: Array
    masks: Array


@vector(lambda out, row, modulus: np.copyto(out, reduced(out * row, modulus)))
def _multiply(out: Array, row: Array, modulus: float) -> None:
    for i in range(len(out)):
        out[i] = reduced(out[i] * row[i], modulus)


@vector(
    lambda out, row, x, modulus: np.add(out, reduced(reduced(row[: len(out)], modulus) * x, modulus), out=out)
)
def _add_scaled(out: Array, row: Array, factor: float, modulus: float) -> None:
    for i in range(len(out)):
        out[i] += reduced(reduced(row[i], modulus) * factor, modulus)


@vector(lambda out, table, half: table.reshape(-1, 2, half).sum(axis=1, out=out.reshape(-1, half)))
def _sum_out(out: Array, table: Array, half: int) -> None:
    if half == 1:
        for i in range(len(out)):
            out[i] = table[2 * i] + table[2 * i + 1]
        return
    for at in range(0, len(out), half):
        into, zero, one = (
            out[at : at + half],
            table[2 * at : 2 * at + half],
            table[2 * at + half : 2 * (at + half)],
        )
        for i in range(half):
            into[i] = zero[i] + one[i]


@Kernel
def read(
    b: Blocks,
    blocks: Array,
    w: Weighing,
    r: Reading,
    out: Array,
    errors: Array,
    tables: Array,
    held: Array,
    index: Array,
    bins: Array,
) -> None:
    """Adds the given blocks' weight to each probe's bins.

    Each probe needs the block summed over the bits that it does not read. These are summed out from
    the top down, and probes in sorted order share the partial sums. `held[d]` is the table that is
    current at depth d, and its size.
    """
    p = r.probes
    for block in blocks:
        _fill(b, block, errors)
        _weigh(tables[0], w.by_errors, errors)
        if len(w.by_low):
            _multiply(tables[0], w.by_low, w.modulus)
        held[0, 0], held[0, 1], before = 0, len(errors), -1
        for q in r.order:
            mask, shared = r.masks[q], before >= 0
            for depth in range(b.bits if mask != before else 0):
                bit = b.bits - 1 - depth
                shared = shared and (mask ^ before) >> bit == 0
                if not shared:
                    source, size = held[depth, 0], held[depth, 1]
                    if not mask >> bit & 1:
                        _sum_out(tables[depth + 1, : size // 2], tables[source, :size], 1 << bit)
                        source, size = depth + 1, size // 2
                    held[depth + 1, 0], held[depth + 1, 1] = source, size
            before, index[0], size = mask, 0, 1
            for j in range(p.starts[q], p.starts[q + 1]):
                value = block >> p.bits[j] - b.bits & 1 if p.bits[j] >= b.bits else 0
                index[0] += p.steps[j] * (value == p.signs[j])
            for j in range(p.starts[q], p.starts[q + 1]):
                if p.bits[j] < b.bits:
                    shifted(index[size : 2 * size], index[:size], p.steps[j] * (2 * p.signs[j] - 1))
                    size *= 2
            table, own = tables[held[b.bits, 0], :size], out[p.offsets[q] : p.offsets[q + 1]]
            # Whichever is shorter, the table or its bins, is multiplied by the block's weight.
            if len(own) < size:
                bins[: len(own)] = 0
                file(bins[: len(own)], index[:size], 0, table, p.kinds[q])
                _add_scaled(own, bins, w.by_block[block], w.modulus)
            else:
                bins[:size] = 0
                _add_scaled(bins[:size], table, w.by_block[block], w.modulus)
                file(own, index[:size], 0, bins[:size], p.kinds[q])
