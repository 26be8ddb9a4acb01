"""A step as a batch of matrix products, on packed copies of its tensors.

The packing and blocking follow Goto and van de Geijn, "Anatomy of high-performance matrix multiplication"
(2008). Blocks of zeros, which hard functions make common, are skipped.
"""

from __future__ import annotations

import numpy as np

from localicl.arrays import Array
from localicl.engine.arithmetic import Arithmetic, reduce
from localicl.runtime.kernels import helper, vector
from localicl_backends.contraction.kernels.tensors import (
    KEPT,
    LARGE,
    NO_TENSOR,
    SMALL,
    Loop,
    Tensors,
    stream,
    take_legs,
)
from localicl_backends.contraction.kernels.trees import LANE_BITS

#: The roles of the bits that number the rows, the columns, the terms of each sum and the batches.
ROW = SMALL | KEPT
COLUMN = LARGE | KEPT
SUMMED = SMALL | LARGE
BATCH = SMALL | LARGE | KEPT
#: A whole block of the smaller matrix has 2 rows and 4 columns.
BLOCK_ROW_BITS = 1
BLOCK_DEPTH_BITS = 2
WHOLE_BLOCK = 1 << (BLOCK_ROW_BITS + BLOCK_DEPTH_BITS)
#: More legs than any tensor has.
ALL = 64


def _add_row_whole(out: Array, row: Array, factor: float, arithmetic: Arithmetic) -> None:
    out += reduce(factor * row[: len(out)], arithmetic)


@vector(_add_row_whole, sums=True)
def _add_row(out: Array, row: Array, factor: float, arithmetic: Arithmetic) -> None:
    for j in range(len(out)):
        out[j] += reduce(factor * row[j], arithmetic)


def _add_block_whole(out: Array, rows: Array, block: Array, arithmetic: Arithmetic) -> None:
    out += reduce(np.dot(block[:8].reshape(2, 4), rows[: 2 * len(out)].reshape(4, -1)), arithmetic).ravel()


@vector(_add_block_whole, sums=True)
def _add_block(out: Array, rows: Array, block: Array, arithmetic: Arithmetic) -> None:
    """Two rows gain a (2, 4) block times four rows, which keeps the processor's multipliers busy."""
    lanes = len(out) // 2
    upper, lower = out[:lanes], out[lanes:]
    p, q, r, s = rows, rows[lanes:], rows[2 * lanes :], rows[3 * lanes :]
    a, b, c, d = block[0], block[1], block[2], block[3]
    e, f, g, h = block[4], block[5], block[6], block[7]
    for j in range(lanes):
        w, x, y, z = p[j], q[j], r[j], s[j]
        upper[j] += reduce(a * w + b * x + c * y + d * z, arithmetic)
        lower[j] += reduce(e * w + f * x + g * y + h * z, arithmetic)


@helper
def _add_product(sums: Array, rows: Array, block: Array, lanes: int, arithmetic: Arithmetic) -> None:
    """Of a block, which may be less than whole, and as many rows as it has columns."""
    is_empty = True
    for j in range(len(block)):
        is_empty &= block[j] == 0
    if is_empty:
        return
    if len(block) == WHOLE_BLOCK:
        _add_block(sums, rows, block, arithmetic)
        return
    height = 1 if len(sums) == lanes else 2
    depth = len(block) // height
    for i in range(height):
        for k in range(depth):
            _add_row(sums[i * lanes : (i + 1) * lanes], rows[k * lanes :], block[i * depth + k], arithmetic)


@helper
def multiply_matrices(t: Tensors, out: int, small: int, large: int, s: Loop) -> None:
    """The columns are cut into panels of a few lanes, so that rows are short and contiguous."""
    # From the lowest bits up, the larger is packed by lane, depth, panel and batch,
    right = len(t.ranks) - 1
    t.ranks[right] = 0
    lanes = take_legs(t, right, large, COLUMN, 0, LANE_BITS, s)
    depth = take_legs(t, right, large, SUMMED, 0, ALL, s)
    panels = take_legs(t, right, large, COLUMN, LANE_BITS, ALL, s)
    batches = take_legs(t, right, large, BATCH, 0, ALL, s)
    # the result is by lane, row, panel and batch,
    take_legs(t, out, large, COLUMN, 0, LANE_BITS, s)
    height = take_legs(t, out, small, ROW, 0, ALL, s)
    take_legs(t, out, large, COLUMN, LANE_BITS, ALL, s)
    take_legs(t, out, large, BATCH, 0, ALL, s)
    # and the smaller is packed by depth and row within a block, by those of the blocks, and by batch.
    left = right - 1
    t.ranks[left] = 0
    block_depth = take_legs(t, left, large, SUMMED, 0, BLOCK_DEPTH_BITS, s)
    block_height = take_legs(t, left, small, ROW, 0, BLOCK_ROW_BITS, s)
    take_legs(t, left, large, SUMMED, BLOCK_DEPTH_BITS, ALL, s)
    take_legs(t, left, small, ROW, BLOCK_ROW_BITS, ALL, s)
    take_legs(t, left, large, BATCH, 0, ALL, s)
    for packed, source in ((left, small), (right, large)):
        stream(t, packed, source, NO_TENSOR, s)

    for panel in range(batches * panels):
        rows = t.pool[t.bases[right] + panel * depth * lanes :]
        blocks = t.pool[t.bases[left] + panel // panels * height * depth :]
        for i in range(0, height, block_height):
            at = t.bases[out] + (panel * height + i) * lanes
            sums = t.pool[at : at + block_height * lanes]
            sums[:] = 0
            for k in range(0, depth, block_depth):
                start = i * depth + k * block_height
                block = blocks[start : start + block_height * block_depth]
                _add_product(sums, rows[k * lanes :], block, lanes, t.arithmetic)
