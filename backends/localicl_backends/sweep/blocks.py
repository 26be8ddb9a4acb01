"""The codes of all descriptions, a cache-sized block at a time.

With its high bits fixed, a function's error is a polynomial in its middle bits whose coefficients are rows.
A block adds these up, and evaluates the sum everywhere by one subset-sum transform (Yates, 1937). Dense XORs
have too many terms for that, but each is one entry of the block's Walsh-Hadamard spectrum. Coefficients
wrap around in the codes' small type, and the transforms wrap them back.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from localicl.arrays import Array, owners, row_sums, starts_of
from localicl.compile.probes import Probes, probes_of
from localicl.model.functions import TABLE, THRESHOLD, XOR
from localicl.runtime.kernels import Kernel, helper, vector
from localicl.runtime.limits import checkpoint, reserve
from localicl.runtime.threads import slices
from localicl.runtime.words import lowest, ones
from localicl_backends.shared.rows import add, add_errors, shifted
from localicl_backends.shared.semiring import copy
from localicl_backends.sweep.layout import Layout
from localicl_backends.sweep.spectrum import add_xors

#: The interpreter's steps to tabulate a function, and each of its rows. A compiled row takes ROW_STEPS.
FUNCTION_CALLS = 80
ROW_CALLS = 20
ROW_STEPS = 100
#: The bytes that each literal takes meanwhile.
LITERAL_BYTES = 16


class Blocks(NamedTuple):
    low: int
    bits: int
    #: For each function: its kind, the bits that it reads and that it negates, and its `zeros`.
    kinds: Array
    masks: Array
    negated: Array
    zeros: Array
    #: Variant v of function f has the `terms[f]` rows from `first_rows[f] + v * terms[f]`.
    terms: Array
    first_rows: Array
    rows: Array
    #: The functions with rows, of which layer i has those from `starts[i]`.
    tabled: Array
    starts: Array
    #: (layers, 2^bits): the coefficients of the functions that are the same in every block.
    constants: Array
    #: The spectral XORs, as `add_xors` takes them. Layer i has those from `xor_starts[i]`.
    xor_masks: Array
    xor_strides: Array
    xor_starts: Array


def code_type(layout: Layout, codes: int) -> np.dtype[np.unsignedinteger]:
    """The Walsh-Hadamard transform gives twice the code."""
    return np.min_scalar_type((codes - 1) << bool(np.count_nonzero(layout.is_spectral)))


def tabulated(layout: Layout, starts: Array, strides: Array, codes: int) -> Blocks:
    """Function f adds `strides[f]` to its layer's code where it is 0. No layer has more than `codes`."""
    functions = layout.functions
    dtype = code_type(layout, codes)
    first_rows = starts_of(layout.sizes)
    # Constant functions are made in spare rows at the end.
    cells = int(first_rows[-1]) + layout.block_rows << layout.low
    size = (cells + (len(starts) - 1 << layout.bits)) * dtype.itemsize
    reserve(size + LITERAL_BYTES * len(functions.literals), "the sweep's table")
    negated = row_sums(functions.starts, (functions.literals < 0) << functions.bits)
    tabled = layout.has_rows.nonzero()[0]
    xors = layout.is_spectral.nonzero()[0]
    xor_strides = strides[xors]
    if len(xors):
        is_one = functions.values[functions.offsets[xors] + np.bitwise_count(negated[xors])]
        xor_strides[is_one == 1] *= -1
    blocks = Blocks(
        low=layout.low,
        bits=layout.bits,
        kinds=functions.kinds,
        masks=layout.masks,
        negated=negated,
        zeros=functions.zeros,
        terms=layout.terms,
        first_rows=first_rows,
        rows=np.zeros(cells, dtype),
        tabled=tabled,
        starts=tabled.searchsorted(starts),
        constants=np.zeros((len(starts) - 1, 1 << layout.bits), dtype),
        xor_masks=layout.masks[xors],
        xor_strides=xor_strides,
        xor_starts=xors.searchsorted(starts),
    )
    todo = (~layout.is_spectral).nonzero()[0]
    if not len(todo):
        return blocks
    rows = int(layout.variants[todo] @ layout.terms[todo])
    calls = FUNCTION_CALLS * len(todo) + ROW_CALLS * rows
    given = (probes_of(functions), functions.offsets, functions.values, strides, owners(starts))
    scratch = (np.empty(layout.n, np.int64), np.empty(1 << layout.low, np.int32))
    spans = slices(len(todo), rows * (ROW_STEPS + (1 << layout.low) / 4))
    for first, last in spans:
        checkpoint("tabulating", first, len(todo))
        _tabulate(blocks, todo[first:last], *given, *scratch, work=calls / len(spans))
    return blocks


@helper
def find_rises(rises: Array, probes: Probes, probe: int) -> int:
    """Sets what each bit adds to a probe's tally by turning to 1, and returns the tally of all zeros."""
    rises[:] = 0
    tally = 0
    for j in range(probes.starts[probe], probes.starts[probe + 1]):
        if probes.signs[j]:
            rises[probes.bits[j]] = probes.steps[j]
        else:
            rises[probes.bits[j]] = -probes.steps[j]
            tally += probes.steps[j]
    return tally


@helper
def rise(rises: Array, bits: int) -> int:
    """What these bits add together."""
    total = 0
    while bits:
        total += rises[lowest(bits)]
        bits &= bits - 1
    return total


@helper
def list_tallies(out: Array, start: int, rises: Array, bits: int) -> int:
    """Writes the tally of each assignment of these bits, from `start` for all zeros. Returns their number."""
    out[0] = start
    size = 1
    while bits:
        shifted(out[size : 2 * size], out[:size], rises[lowest(bits)])
        size *= 2
        bits &= bits - 1
    return size


@helper
def _next_subset(subset: int, mask: int) -> int:
    """The subsets of a mask come in increasing order, and then 0 again."""
    return (subset - mask) & mask


def _transform_whole(table: Array, half: int, is_inverse: bool) -> None:
    pairs = table.reshape(-1, 2, half)
    (np.subtract if is_inverse else np.add)(pairs[:, 1], pairs[:, 0], out=pairs[:, 1])


@vector(_transform_whole)
def _transform_bit(table: Array, half: int, is_inverse: bool) -> None:
    """One bit's part in the subset-sum transform, or in its inverse."""
    for at in range(0, len(table), 2 * half):
        without = table[at : at + half]
        within = table[at + half : at + 2 * half]
        for i in range(half):
            within[i] = within[i] - without[i] if is_inverse else within[i] + without[i]


@helper
def _transform(table: Array, lanes: int, is_inverse: bool) -> None:
    half = lanes
    while half < len(table):
        _transform_bit(table, half, is_inverse)
        half *= 2


@helper
def _add_terms(coefficients: Array, blocks: Blocks, f: int, first: int) -> None:
    """Adds the rows from `first`, which are a variant of function f, to a block's coefficients."""
    lanes = 1 << blocks.low
    middle = (blocks.masks[f] & (1 << blocks.bits) - 1) >> blocks.low
    subset = 0
    for row in range(first, first + blocks.terms[f]):
        add(coefficients[subset * lanes : (subset + 1) * lanes], blocks.rows[row * lanes : (row + 1) * lanes])
        subset = _next_subset(subset, middle)


@Kernel
def _tabulate(
    blocks: Blocks,
    chosen: Array,
    probes: Probes,
    offsets: Array,
    values: Array,
    strides: Array,
    layers: Array,
    rises: Array,
    tallies: Array,
) -> None:
    """Writes the chosen functions' coefficients to their rows or, if they have none, adds to the constants.

    probes, offsets, values  in       All the functions, as probes and as in `Functions`.
    strides, layers          in       One for each function.
    rises    (n,)            scratch
    tallies  (lanes,)        scratch
    """
    lanes = 1 << blocks.low
    for f in chosen:
        kind = blocks.kinds[f]
        truths = values[offsets[f] :]
        high = blocks.masks[f] >> blocks.bits << blocks.bits
        middle = (blocks.masks[f] ^ high) >> blocks.low << blocks.low
        variants = (blocks.first_rows[f + 1] - blocks.first_rows[f]) // blocks.terms[f]
        first = blocks.first_rows[f] if variants else blocks.first_rows[-1]
        list_tallies(tallies, find_rises(rises, probes, f), rises, lanes - 1)
        high_ones = 0
        for variant in range(max(variants, 1)):
            high_rise = rise(rises, high_ones) if kind == TABLE else variant - ones(blocks.negated[f] & high)
            high_ones = _next_subset(high_ones, high)
            own = blocks.rows[(first + variant * blocks.terms[f]) * lanes :][: blocks.terms[f] * lanes]
            own[:] = 0
            middle_ones = 0
            for at in range(0, len(own), lanes):
                shift = high_rise + rise(rises, middle_ones)
                add_errors(own[at : at + lanes], tallies, shift, kind, blocks.zeros[f], truths, strides[f])
                middle_ones = _next_subset(middle_ones, middle)
            _transform(own, lanes, True)
        if not variants:
            _add_terms(blocks.constants[layers[f]], blocks, f, first)


@helper
def variant_of(blocks: Blocks, f: int, block: int) -> int:
    """A table's is the values of its high bits. The others count their high literals that are true."""
    high = blocks.masks[f] >> blocks.bits
    true = ones((block ^ blocks.negated[f] >> blocks.bits) & high)
    if blocks.kinds[f] == THRESHOLD:
        return int(min(true, blocks.zeros[f]))
    if blocks.kinds[f] == XOR:
        return true & 1
    variant = 0
    for place in range(ones(high)):
        variant |= (block >> lowest(high) & 1) << place
        high &= high - 1
    return variant


@helper
def fill(blocks: Blocks, layer: int, block: int, codes: Array, spectra: Array) -> None:
    """Sets `codes` to those of a block's descriptions in one layer. `spectra` is (2, 2^bits) scratch."""
    copy(codes, blocks.constants[layer])
    for f in blocks.tabled[blocks.starts[layer] : blocks.starts[layer + 1]]:
        variant = variant_of(blocks, f, block)
        if blocks.kinds[f] != THRESHOLD or variant < blocks.zeros[f]:
            _add_terms(codes, blocks, f, blocks.first_rows[f] + variant * blocks.terms[f])
    _transform(codes, 1 << blocks.low, False)
    first = blocks.xor_starts[layer]
    last = blocks.xor_starts[layer + 1]
    if first < last:
        add_xors(
            codes, blocks.xor_masks[first:last], blocks.xor_strides[first:last], block << blocks.bits, spectra
        )
