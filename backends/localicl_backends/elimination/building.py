"""Building the layout for one order of the bits."""

from __future__ import annotations

import numpy as np

from localicl.arrays import Array, row_reductions, sizes_of, stable_order, starts_of
from localicl.runtime.blocks import make_room
from localicl.runtime.limits import checkpoint, reserve
from localicl.runtime.threads import slices, spread
from localicl_backends.elimination.kernels.tree import MAX_WIDTH, NONE, BucketTree, connect, copy_functions
from localicl_backends.elimination.layout import Layout, Terms

#: The bytes that laying out takes, for each literal, function and bucket.
LITERAL_BYTES = 10
FUNCTION_BYTES = 50
BUCKET_BYTES = 100
#: Copying a literal into fresh memory takes as long as so many compiled steps.
COPY_STEPS = 50


def layout_bytes(terms: Terms) -> float:
    literals = len(terms.functions.literals)
    return (
        LITERAL_BYTES * literals + FUNCTION_BYTES * len(terms.rows) + BUCKET_BYTES * len(terms.weights.index)
    )


def homes_of(terms: Terms, ranks: Array) -> Array:
    """The bucket of each function's first bit."""
    functions = terms.functions
    make_room(8 * len(functions.literals) + 8 * len(functions), "laying out the buckets")
    bits = np.append(ranks.astype(np.int32)[functions.bits], np.int32(len(ranks)))
    homes: Array = row_reductions(np.minimum, functions.starts, bits)[terms.rows]
    return homes


def lay_out(terms: Terms, ranks: Array, homes: Array, is_cut: Array | None = None) -> Layout | None:
    """With each function in its home, or None if a bucket would be too wide.

    `ranks` may go on past the formula's bits, with others that no bucket sums out.
    """
    functions = terms.functions
    n = len(terms.weights.index)
    m = len(homes)
    literals = len(functions.literals)
    reserve(layout_bytes(terms), "laying out the buckets")
    order = stable_order(homes)
    rows = terms.rows[order]
    tree = BucketTree(
        scope_starts=np.zeros(n + 1, np.int64),
        scopes=np.empty(n * MAX_WIDTH, np.int32),
        parents=np.full(n, NONE, np.int32),
        first_child=np.full(n, NONE, np.int32),
        next_sibling=np.full(n, NONE, np.int32),
        child_counts=np.zeros(n, np.int32),
        first_function=starts_of(np.bincount(homes, minlength=n)),
        starts=starts_of(functions.widths[rows]),
        bits=np.zeros(literals, np.int32),
        steps=np.zeros(literals, np.int32),
        bases=np.zeros(m, np.int32),
        kinds=functions.kinds[rows],
        zeros=functions.zeros[rows],
        offsets=starts_of(sizes_of(functions.offsets)[rows]),
        values=np.zeros(len(functions.values), np.uint8),
        pairs=terms.pairs[order],
    )
    given = (functions.starts, functions.literals, functions.offsets, functions.values)
    spans = slices(m, COPY_STEPS * literals)

    def copy_span(span: tuple[int, int]) -> None:
        copy_functions(tree, *span, rows, ranks, *given, work=4 * literals / len(spans))

    spread("", copy_span, spans, COPY_STEPS * literals * (len(spans) > 1))
    checkpoint()
    is_cut = np.zeros(n, bool) if is_cut is None else is_cut
    roots = np.empty(n, np.int32)
    if not connect(tree, is_cut, np.full(len(ranks), NONE, np.int32), roots, work=30 * n + 8 * literals):
        return None
    return Layout(terms, ranks[:n], roots, tree)
