"""The weight of each bin of a probe, by the visits that `paths.py` has planned."""

from __future__ import annotations

from typing import NamedTuple

from localicl.arrays import Array
from localicl.compile.probes import Probes, bins_within, merged, previous
from localicl.engine.arithmetic import RESIDUES, Arithmetic
from localicl.model.functions import TABLE
from localicl.runtime.kernels import Kernel, helper
from localicl_backends.elimination.kernels.paths import (
    ADDRESS,
    BUCKET,
    IS_TOP,
    PROBE,
    REACH,
    Plan,
    literal_of,
    note_literals,
    visit_before,
)
from localicl_backends.elimination.kernels.rows import (
    CONSTANT,
    OpenBucket,
    absorb,
    begin_row,
    index_of,
    lay_input,
    open_bucket,
)
from localicl_backends.elimination.kernels.tree import (
    NONE,
    BucketTree,
    Messages,
    Piece,
    inputs_of,
    is_final,
    rows_of,
    width_of,
)
from localicl_backends.shared.rows import file
from localicl_backends.shared.semiring import (
    accumulate,
    copy,
    is_logarithmic,
    multiply,
    one_of,
    plus,
    scale,
    sum_of,
    zero_of,
)
from localicl_backends.shared.tallies import convolve, last_bin, position
from localicl_backends.shared.underflow import power_of_two, reduce_all, rescale

#: The first two of `Carry.rows` take turns to hold the product so far. Then come a child's, and a top's sums.
_CHILD = 2
_SUMS = 3


class Carry(NamedTuple):
    """Scratch for the probe that is being worked on."""

    #: The messages that carry its tally. Each is one table for each bin that can be hit, lowest first.
    tables: Array
    #: (4, bins * lanes) A row of the bucket for each bin.
    rows: Array
    #: (2, bins) The tally over one tree, and room to add it to that of the trees before.
    bins: Array
    #: (1,) The reach of those trees.
    reach: Array


@helper
def _lay_literals(tree: BucketTree, probes: Probes, plan: Plan, visit: int, low: int, s: OpenBucket) -> None:
    """Adds an input whose index is the tally of the probe's bits that this bucket sums out."""
    v, q = plan.visits[visit, BUCKET], plan.visits[visit, PROBE]
    scope = tree.scopes[tree.scope_starts[v] : tree.scope_starts[v + 1]]
    width = len(scope)
    extra = inputs_of(tree, v)
    s.steps[extra, : width + 1] = 0
    s.bases[extra] = 0
    for place in range(0 if plan.visits[visit, IS_TOP] else width, width + 1):
        j = literal_of(plan, probes, q, scope[place] if place < width else v)
        if j == NONE:
            continue
        if probes.signs[j]:
            s.steps[extra, place] = probes.steps[j]
        else:
            s.steps[extra, place] = -probes.steps[j]
            s.bases[extra] += probes.steps[j]
    lay_input(s, extra, low, False)


@helper
def _multiply_children(
    tree: BucketTree,
    messages: Messages,
    probes: Probes,
    plan: Plan,
    visit: int,
    entry: int,
    lanes: int,
    carry: Carry,
    s: OpenBucket,
) -> tuple[int, int]:
    """Takes the children into the row in `carry.rows[0]`. Returns where that ends up, and its reach."""
    v, q = plan.visits[visit, BUCKET], plan.visits[visit, PROBE]
    kind = probes.kinds[q]
    arithmetic = messages.arithmetic
    base = carry.rows[0, :lanes]
    child = tree.first_child[v]
    for i in range(tree.child_counts[v]):
        if visit_before(plan, visit, child) == NONE:
            absorb(base, messages.pool[index_of(s, i, entry) :], s, i, arithmetic)
        child = tree.next_sibling[child]
    side = 0
    reach = 0
    child = tree.first_child[v]
    for i in range(tree.child_counts[v]):
        earlier = visit_before(plan, visit, child)
        if earlier != NONE:
            # While the product has one bin, it multiplies the child's bins as they are gathered.
            gathered = carry.rows[_CHILD if reach else 1 - side]
            more = plan.visits[earlier, REACH]
            size = 1 << width_of(tree, child)
            at = plan.visits[earlier, ADDRESS] + index_of(s, i, entry) - messages.addresses[child]
            at += bins_within(more, kind) * size
            tally = more
            while tally >= 0:
                at -= size
                row = gathered[tally * lanes : (tally + 1) * lanes]
                if reach:
                    row[:] = one_of(arithmetic)
                else:
                    copy(row, carry.rows[side])
                absorb(row, carry.tables[at:], s, i, arithmetic)
                tally = previous(tally, more, kind)
            if reach:
                out = carry.rows[1 - side]
                last = last_bin(probes, q)
                more = convolve(out, carry.rows[side], reach, gathered, more, kind, last, lanes, arithmetic)
            reach = more
            side = 1 - side
        child = tree.next_sibling[child]
    return side, reach


@helper
def _rows_reach(reach: int, kind: int, extra: int, s: OpenBucket) -> int:
    """That of a whole row's tally. At a top, a table's lanes add bits that the rows do not have."""
    return int(reach - s.spans[extra]) if kind == TABLE else reach


@helper
def _file_sums(
    reach: int, kind: int, extra: int, lanes: int, carry: Carry, s: OpenBucket, arithmetic: Arithmetic
) -> None:
    """Adds each lane of a top's sums to its bin. The `extra` input has the lanes' own tallies."""
    bins = carry.bins[0, : reach + 1]
    tallies = s.indices[extra * lanes : (extra + 1) * lanes]
    shift = rows_reach = _rows_reach(reach, kind, extra, s)
    while shift >= 0:
        start = position(shift, rows_reach, kind) * lanes
        row = carry.rows[_SUMS, start : start + lanes]
        if s.shapes[extra] == CONSTANT:
            bins[shift] = plus(bins[shift], sum_of(row, arithmetic), arithmetic)
        elif not is_logarithmic(arithmetic):
            file(bins, tallies, shift, row, kind)
        else:
            for j in range(lanes):
                at = merged(shift + tallies[j], kind, reach)
                bins[at] = plus(bins[at], row[j], arithmetic)
        shift = previous(shift, rows_reach, kind)
    if arithmetic.kind == RESIDUES:
        reduce_all(bins, arithmetic)


@helper
def _add_tree(result: Array, reach: int, kind: int, carry: Carry, arithmetic: Arithmetic) -> None:
    """Adds the tally of one more tree to a probe's result."""
    own, sums = carry.bins[0], carry.bins[1]
    rescale(own[: reach + 1], arithmetic)
    reach = convolve(sums, result, carry.reach[0], own, reach, kind, len(result) - 1, 1, arithmetic)
    carry.reach[0] = reach
    tally = reach
    while tally >= 0:
        result[tally] = sums[tally]
        tally = previous(tally, reach, kind)
    rescale(result[: reach + 1], arithmetic)


@Kernel
def visit_buckets(
    tree: BucketTree,
    messages: Messages,
    outsides: Array,
    probes: Probes,
    plan: Plan,
    piece: Piece,
    results: Array,
    carry: Carry,
    s: OpenBucket,
) -> None:
    """Makes the visits of a piece. Pieces must be taken in order, with the same scratch.

    tree, messages, outsides: in, after a pass up and a pass down.
    probes: in, with the buckets' numbers for their bits.
    plan: in, but for its scratch.
    results: (bins of all probes,) in and out. Each probe begins with 1 in its first bin, and 0 in the others.
    carry, s: scratch.
    """
    arithmetic = messages.arithmetic
    for visit in range(piece.first, piece.last):
        v, q = plan.visits[visit, BUCKET], plan.visits[visit, PROBE]
        kind = probes.kinds[q]
        last = last_bin(probes, q)
        reach = plan.visits[visit, REACH]
        is_top = plan.visits[visit, IS_TOP]
        if not visit or plan.visits[visit - 1, PROBE] != q:
            note_literals(plan, probes, q)
            carry.reach[0] = 0
        plan.last_visits[v] = visit
        low = open_bucket(tree, v, messages, s)
        _lay_literals(tree, probes, plan, visit, low, s)
        lanes = 1 << low
        size = 1 << width_of(tree, v)
        extra = inputs_of(tree, v)
        # A message has a table for each bin. A top sums all of its rows into one row for each bin.
        rows_reach = _rows_reach(reach, kind, extra, s)
        tables = bins_within(rows_reach, kind)
        stride = lanes if is_top else size
        first_row, last_row = rows_of(piece, size >> low)
        for at in range(first_row << low, last_row << low, lanes):
            sums = carry.rows[_SUMS] if is_top else carry.tables[plan.visits[visit, ADDRESS] + at :]
            if not is_top or at == first_row << low:
                for start in range(0, tables * stride, stride):
                    sums[start : start + lanes] = zero_of(arithmetic)
            for entry in range(at, 2 * size, size):
                base = carry.rows[0, :lanes]
                if not begin_row(base, tree, v, entry, messages, s):
                    continue
                if is_top:
                    multiply(base, outsides[messages.addresses[v] + at :], arithmetic)
                elif messages.exponents[v]:
                    scale(base, power_of_two(-messages.exponents[v], arithmetic), arithmetic)
                side, carried = _multiply_children(
                    tree, messages, probes, plan, visit, entry, lanes, carry, s
                )
                shift = index_of(s, extra, entry)
                tally = carried
                while tally >= 0:
                    start = position(merged(tally + shift, kind, last), rows_reach, kind) * stride
                    accumulate(sums[start : start + lanes], carry.rows[side, tally * lanes :], arithmetic)
                    tally = previous(tally, carried, kind)
            if arithmetic.kind == RESIDUES:
                for start in range(0, tables * stride, stride):
                    reduce_all(sums[start : start + lanes], arithmetic)
        if not is_top:
            continue
        if not piece.part:
            carry.bins[0, : reach + 1] = zero_of(arithmetic)
        if first_row < last_row:
            _file_sums(reach, kind, extra, lanes, carry, s, arithmetic)
        if is_final(piece):
            _add_tree(results[probes.offsets[q] : probes.offsets[q + 1]], reach, kind, carry, arithmetic)
