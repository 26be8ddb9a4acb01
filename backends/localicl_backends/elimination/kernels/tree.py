"""The shape of a bucket tree, and the numbers that one pass puts on it."""

from __future__ import annotations

from typing import NamedTuple

from localicl.arrays import Array
from localicl.engine.arithmetic import Arithmetic
from localicl.model.functions import TABLE
from localicl.runtime.kernels import Kernel, helper
from localicl_backends.shared.semiring import copy

#: Wider buckets would overflow the sums of residues, and take gigabytes each.
MAX_WIDTH = 27
#: Ends a list of children, and is the parent of a root.
NONE = -1
#: The row of `Messages.penalties` for hard functions, which is 0 and 1.
HARD = 0


class BucketTree(NamedTuple):
    """n buckets, and m functions that are sorted by bucket and then by penalty."""

    #: (n + 1,) Bucket v's scope is `scopes[scope_starts[v] : scope_starts[v + 1]]`.
    scope_starts: Array
    scopes: Array
    #: (n,) each. The parent is the earliest bit of the scope.
    parents: Array
    first_child: Array
    next_sibling: Array
    child_counts: Array
    #: (n + 1,) Where each bucket's functions begin.
    first_function: Array
    #: Function f's tally begins at `bases[f]`, and gains `steps[j]` if `bits[j]` is 1, for its j in `starts`.
    starts: Array
    bits: Array
    steps: Array
    bases: Array
    #: As in `Functions`.
    kinds: Array
    zeros: Array
    offsets: Array
    values: Array
    #: (m,) Each function's row of `Messages.penalties`.
    pairs: Array


class Messages(NamedTuple):
    arithmetic: Arithmetic
    #: (n, 2) and (pairs, 2): what each bit and each function weighs, by its value.
    weights: Array
    penalties: Array
    #: (n,) Where each message stands in the pool.
    addresses: Array
    pool: Array
    #: (n,) The exponent that was taken out of each message, and its spread. See `shared/underflow.py`.
    exponents: Array
    spreads: Array


class Piece(NamedTuple):
    """Work between two checkpoints: the items from `first` to before `last`, or a part of one long item."""

    first: int
    last: int
    #: Its loop steps.
    work: float
    part: int = 0
    parts: int = 1


@helper
def rows_of(piece: Piece, rows: int) -> tuple[int, int]:
    """The range of an item's rows that falls to this part."""
    if piece.parts == 1:  # A division takes as long as a narrow bucket does.
        return 0, rows
    return rows * piece.part // piece.parts, rows * (piece.part + 1) // piece.parts


@helper
def is_final(piece: Piece) -> bool:
    return piece.part == piece.parts - 1


@helper
def width_of(tree: BucketTree, v: int) -> int:
    return int(tree.scope_starts[v + 1] - tree.scope_starts[v])


@helper
def inputs_of(tree: BucketTree, v: int) -> int:
    return int(tree.child_counts[v] + tree.first_function[v + 1] - tree.first_function[v])


@Kernel
def copy_functions(
    tree: BucketTree,
    first: int,
    last: int,
    rows: Array,
    ranks: Array,
    starts: Array,
    literals: Array,
    offsets: Array,
    values: Array,
) -> None:
    """Puts the tree's functions from `first` to before `last` in place, as a pass would else wait on memory.

    tree: in, its `kinds`, `starts` and `offsets`; out, its `bits`, `steps`, `values` and `bases`.
    rows: (m,) in, the number that each function has in the last four arrays.
    ranks: (bits,) in, the bucket of each bit.
    starts, literals, offsets, values: in, as in `Functions`.
    """
    for f in range(first, last):
        own = literals[starts[rows[f]] :]
        base = 0
        shift = 0
        for j in range(tree.starts[f + 1] - tree.starts[f]):
            at = tree.starts[f] + j
            tree.bits[at] = ranks[abs(own[j]) - 1]
            tree.steps[at] = (1 if own[j] > 0 else -1) << shift
            base += int(own[j] < 0) << shift
            shift += tree.kinds[f] == TABLE
        tree.bases[f] = base
        copy(tree.values[tree.offsets[f] : tree.offsets[f + 1]], values[offsets[rows[f]] :])


@helper
def _insert(scope: Array, width: int, bit: int) -> None:
    """Adds a bit to the first `width` of a scope, which stay in descending order."""
    while width and scope[width - 1] < bit:
        scope[width] = scope[width - 1]
        width -= 1
    scope[width] = bit


@Kernel
def connect(tree: BucketTree, is_cut: Array, seen: Array, roots: Array) -> int:
    """Fills in the scopes and the links. Returns False if a bucket would be wider than `MAX_WIDTH`.

    tree: in and out; the links begin as NONE, the counts as 0, and `scopes` has room for any widths.
    is_cut: (n,) in, the buckets that are to have no parent.
    seen: (bits,) scratch, all NONE.
    roots: (n,) out, the root above each bucket.
    """
    n = len(roots)
    for v in range(n):
        seen[v] = v
        scope = tree.scopes[tree.scope_starts[v] :]
        width = 0
        bits = tree.bits[tree.starts[tree.first_function[v]] : tree.starts[tree.first_function[v + 1]]]
        child = tree.first_child[v]
        for _ in range(tree.child_counts[v] + 1):
            for bit in bits:
                if seen[bit] != v:
                    if width == MAX_WIDTH:
                        return False
                    seen[bit] = v
                    _insert(scope, width, bit)
                    width += 1
            if child != NONE:
                bits = tree.scopes[tree.scope_starts[child] : tree.scope_starts[child + 1]]
                child = tree.next_sibling[child]
        tree.scope_starts[v + 1] = tree.scope_starts[v] + width
        if width and scope[width - 1] < n and not is_cut[v]:
            parent = scope[width - 1]
            tree.parents[v] = parent
            tree.next_sibling[v] = tree.first_child[parent]
            tree.first_child[parent] = v
            tree.child_counts[parent] += 1
    for v in range(n - 1, -1, -1):
        roots[v] = v if tree.parents[v] == NONE else roots[tree.parents[v]]
    return True


@Kernel
def add_down(parents: Array, values: Array) -> None:
    """Turns each bucket's value into the sum of those from its root down to it.

    parents: (n,) in.
    values: (n,) in and out.
    """
    for v in range(len(values) - 1, -1, -1):
        if parents[v] != NONE:
            values[v] += values[parents[v]]


@Kernel
def mark_above(parents: Array, is_marked: Array) -> None:
    """Marks every bucket that stands above a marked one.

    parents: (n,) in.
    is_marked: (n,) in and out.
    """
    for v in range(len(parents)):
        if is_marked[v] and parents[v] != NONE:
            is_marked[parents[v]] = True


@Kernel
def cut(parents: Array, widths: Array, spacing: int, is_cut: Array, blocks: Array) -> None:
    """Cuts the tree into blocks, above a bucket whose block has `spacing` buckets for each bit of its scope.

    So a narrow scope ends a block early, and a wide one only where there is no other. A block also ends where
    two cuts meet, as in a bushy tree each bucket would otherwise bring in more.

    parents, widths: (n,) in.
    is_cut: (n,) out.
    blocks: (3, n) out, all 0 at first. For the part of its block at or under each bucket: the buckets, the
        cuts that enter, and their widths.
    """
    sizes, cuts, open_bits = blocks[0], blocks[1], blocks[2]
    for v in range(len(parents)):
        sizes[v] += 1
        parent = parents[v]
        is_cut[v] = parent != NONE and (sizes[v] >= spacing * widths[v] or cuts[v] > 1)
        if is_cut[v]:
            cuts[parent] += 1
            open_bits[parent] += widths[v]
        elif parent != NONE:
            sizes[parent] += sizes[v]
            cuts[parent] += cuts[v]
            open_bits[parent] += open_bits[v]
