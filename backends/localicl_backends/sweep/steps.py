"""Kernels that take blocks of one row through the steps of an episode."""

from __future__ import annotations

import numpy as np

from localicl.arrays import Array
from localicl.runtime.kernels import Kernel, helper, vector
from localicl.runtime.words import ones
from localicl_backends.shared.carrying import Curve, carry
from localicl_backends.shared.rows import shifted
from localicl_backends.sweep.blocks import Blocks, variant_of


@helper
def _block_log(outer: Array, block: int) -> float:
    total = 0.0
    for bit in range(len(outer)):
        total += outer[bit, block >> bit & 1]
    return total


def _drop_whole(alive: Array, wrong: Array, weights: Array) -> tuple[float, float]:
    lost = np.bitwise_count((alive & wrong).view(np.uint64)) @ weights
    alive &= ~wrong
    return float(lost), float(np.bitwise_count(alive.view(np.uint64)) @ weights)


@vector(_drop_whole, sums=True)
def _drop(alive: Array, wrong: Array, weights: Array) -> tuple[float, float]:
    """Drops those that are wrong, and returns their weight and that of the others."""
    lost = 0.0
    kept = 0.0
    for i in range(len(alive)):
        lost += np.int32(ones(alive[i] & wrong[i])) * weights[i]
        alive[i] &= ~wrong[i]
        kept += np.int32(ones(alive[i])) * weights[i]
    return lost, kept


@Kernel
def filter_blocks(
    blocks: Blocks,
    rows: Array,
    functions: Array,
    first: int,
    last: int,
    outer: Array,
    present: Array,
    weights: Array,
    odds: Array,
    alive: Array,
) -> None:
    """Adds the blocks from `first` to `last` to a noiseless curve. A block is left once none of it survives.

    rows       (any, words)     in          `blocks.rows`, with a bit for each lane.
    functions  (steps,)         in          Each step's function.
    outer      (high bits, 2)   in          Their weights, as base-2 logarithms.
    present    (words,)         in          The places that hold a description.
    weights    (words,)         in          The weight of each description in a word.
    odds       (steps, 2)       in and out  The weight that gets each label wrong, and right.
    alive      (words,)         scratch
    """
    for block in range(first, last):
        factor = 2.0 ** _block_log(outer, block)
        for i in range(len(alive)):
            alive[i] = present[i]
        for step in range(len(functions)):
            f = functions[step]
            lost, kept = _drop(alive, rows[blocks.first_rows[f] + variant_of(blocks, f, block)], weights)
            odds[step, 0] += lost * factor
            odds[step, 1] += kept * factor
            if not kept:
                break


@Kernel
def reweigh_blocks(
    blocks: Blocks,
    rows: Array,
    functions: Array,
    first: int,
    last: int,
    outer: Array,
    inner: Array,
    curve: Curve,
    order: Array,
    scratch: Array,
) -> None:
    """Adds the blocks from `first` to `last` to a curve, under any likelihoods.

    rows       (any, lanes)    in       `blocks.rows`.
    functions  (steps,)        in       Each step's function.
    outer      (high bits, 2)  in       Their weights, as base-2 logarithms.
    inner      (lanes,)        in       The same for each assignment of the other bits.
    order      (steps,)        scratch
    scratch    (2, lanes)      scratch
    """
    for block in range(first, last):
        for step in range(len(functions)):
            order[step] = blocks.first_rows[functions[step]] + variant_of(blocks, functions[step], block)
        shifted(scratch[0], inner, _block_log(outer, block))
        carry(curve, rows, order, scratch[0], scratch[1])
