"""The pass up the tree, which gives the total, and the pass down, which gives the marginals."""

from __future__ import annotations

from localicl.arrays import Array
from localicl.engine.arithmetic import reduce
from localicl.runtime.kernels import Kernel
from localicl_backends.elimination.kernels.rows import (
    CONSTANT,
    CONTIGUOUS,
    OpenBucket,
    absorb,
    begin_row,
    index_of,
    make_row,
    open_bucket,
)
from localicl_backends.elimination.kernels.tree import (
    BucketTree,
    Messages,
    Piece,
    is_final,
    rows_of,
    width_of,
)
from localicl_backends.shared.semiring import (
    accumulate,
    copy,
    multiply,
    one_of,
    plus,
    scatter,
    sum_of,
    zero_of,
)
from localicl_backends.shared.underflow import rescale


@Kernel
def upward(tree: BucketTree, piece: Piece, messages: Messages, s: OpenBucket) -> None:
    """Makes the messages of a piece's buckets. The parts of a bucket may run at once, but for the final one.

    tree: in.
    messages: in, with those of the children; out, their `pool`, `exponents` and `spreads`.
    s: scratch.
    """
    arithmetic = messages.arithmetic
    for v in range(piece.first, piece.last):
        low = open_bucket(tree, v, messages, s)
        lanes = 1 << low
        size = 1 << width_of(tree, v)
        message = messages.pool[messages.addresses[v] : messages.addresses[v] + size]
        first_row, last_row = rows_of(piece, size >> low)
        for at in range(first_row << low, last_row << low, lanes):
            sums = message[at : at + lanes]
            is_begun = False
            for entry in range(at, 2 * size, size):
                row = s.rows[:lanes] if is_begun else sums
                if make_row(row, tree, v, entry, messages, s):
                    if is_begun:
                        accumulate(sums, row, arithmetic)
                    is_begun = True
            if not is_begun:
                sums[:] = zero_of(arithmetic)
        if is_final(piece):
            messages.exponents[v], messages.spreads[v] = rescale(message, arithmetic)


@Kernel
def downward(
    tree: BucketTree,
    piece: Piece,
    messages: Messages,
    outsides: Array,
    spreads: Array,
    marginals: Array,
    is_wanted: Array,
    s: OpenBucket,
) -> None:
    """Gives each child of a piece's buckets its *outside*: the weight of the rest of its tree, by its scope.

    That is the product of all of the parent's inputs but the child, made from prefix and suffix products
    so that nothing is divided (Shafer and Shenoy, "Probability propagation", 1990).

    tree, messages: in.
    outsides: in and out, laid out like the pool, and all 0 at first. Each is right only up to a factor.
    spreads: (n,) out, of the outsides.
    marginals: (n, 2) in and out, all 0 at first: the weight of each bit being 0 and 1.
    is_wanted: (n,) in, the buckets to work on. It has all that stand above any of them.
    s: scratch.
    """
    arithmetic = messages.arithmetic
    for v in range(piece.last - 1, piece.first - 1, -1):
        if not is_wanted[v]:
            continue
        low = open_bucket(tree, v, messages, s)
        lanes = 1 << low
        width = width_of(tree, v)
        size = 1 << width
        children = tree.child_counts[v]
        outside = outsides[messages.addresses[v] : messages.addresses[v] + size]
        if not piece.part:
            if not width:
                outside[0] = one_of(arithmetic)
            spreads[v] = rescale(outside, arithmetic)[1]
        suffix = s.rows[(children + 1) * lanes : (children + 2) * lanes]
        first_row, last_row = rows_of(piece, 2 * size >> low)
        for entry in range(first_row << low, last_row << low, lanes):
            # Row i is the product of all but the children from i on.
            prefix = s.rows[:lanes]
            if not begin_row(prefix, tree, v, entry, messages, s):
                continue
            multiply(prefix, outside[entry & (size - 1) :], arithmetic)
            for i in range(children):
                longer = s.rows[(i + 1) * lanes : (i + 2) * lanes]
                copy(longer, prefix)
                absorb(longer, messages.pool[index_of(s, i, entry) :], s, i, arithmetic)
                prefix = longer
            value = entry >> width
            total = plus(marginals[v, value], sum_of(prefix, arithmetic), arithmetic)
            marginals[v, value] = reduce(total, arithmetic)

            if children > 1:
                suffix[:] = one_of(arithmetic)
            for i in range(children - 1, -1, -1):
                others = s.rows[i * lanes : (i + 1) * lanes]
                at = index_of(s, i, entry)
                if i < children - 1:
                    multiply(others, suffix, arithmetic)
                if s.shapes[i] == CONSTANT:
                    outsides[at] = plus(outsides[at], sum_of(others, arithmetic), arithmetic)
                elif s.shapes[i] == CONTIGUOUS:
                    accumulate(outsides[at : at + lanes], others, arithmetic)
                else:
                    scatter(outsides[at:], others, s.indices[i * lanes : (i + 1) * lanes], arithmetic)
                if i:
                    absorb(suffix, messages.pool[at:], s, i, arithmetic)
