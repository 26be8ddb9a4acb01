"""One row of a bucket's table. The table is never stored, but made a row at a time.

A row's entries, or *lanes*, differ in the `low` lowest places of the index. The bucket's own bit has the
highest place. Each input is an array whose index gains a fixed step for each place that is 1.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.engine.arithmetic import Arithmetic
from localicl.model.functions import THRESHOLD
from localicl.runtime.kernels import helper, vector
from localicl.runtime.words import lowest
from localicl_backends.elimination.kernels.tree import (
    HARD,
    BucketTree,
    Messages,
    inputs_of,
    width_of,
)
from localicl_backends.shared.rows import add_errors, shifted
from localicl_backends.shared.semiring import (
    is_logarithmic,
    multiply,
    multiply_gathered,
    scale,
    times,
)

#: How an input's index moves along a row.
CONSTANT, CONTIGUOUS, SCATTERED = range(3)
#: The rows that a bucket needs room for, besides one for each input.
SPARE_ROWS = 2


class OpenBucket(NamedTuple):
    """Scratch for the bucket that is being worked on. Its children come first among its inputs."""

    #: Rows have at most 2 to this power lanes.
    row_bits: int
    #: (bits,) The place of each bit that the bucket reads.
    places: Array
    #: (inputs, places) The steps of each input.
    steps: Array
    #: (inputs,) Each input's least index in the first row, how far that moves within a row, and in what way.
    bases: Array
    spans: Array
    shapes: Array
    #: (inputs * lanes,) For a SCATTERED input, each lane's index less the least.
    indices: Array
    #: (2 * functions,) For each run of functions with the same penalty, its weight by its number of errors.
    by_errors: Array
    #: (lanes,) Each lane's errors in one run.
    errors: Array
    #: ((children + SPARE_ROWS) * lanes,) Room for rows.
    rows: Array


@helper
def _run_end(tree: BucketTree, first: int, last: int) -> int:
    end = first + 1
    while end < last and tree.pairs[end] == tree.pairs[first]:
        end += 1
    return end


@helper
def _tabulate_run(table: Array, count: int, wrong: float, right: float, arithmetic: Arithmetic) -> None:
    """Entry e becomes the weight of `count` functions of which e are 0."""
    if is_logarithmic(arithmetic):  # Repeated sums would lose precision.
        for errors in range(count + 1):
            table[errors] = errors * wrong + (count - errors) * right
        return
    table[0] = 1.0
    for errors in range(count):
        table[errors + 1] = times(table[errors], wrong, arithmetic)
    others = 1.0
    for errors in range(count - 1, -1, -1):
        others = times(others, right, arithmetic)
        table[errors] = times(table[errors], others, arithmetic)


@helper
def describe(tree: BucketTree, v: int, messages: Messages, s: OpenBucket) -> None:
    """Finds the places, the steps and bases of bucket v's inputs, and the weights of its runs."""
    scope = tree.scopes[tree.scope_starts[v] : tree.scope_starts[v + 1]]
    width = len(scope)
    for place in range(width):
        s.places[scope[place]] = place
    s.places[v] = width
    child = tree.first_child[v]
    for i in range(tree.child_counts[v]):
        s.steps[i, : width + 1] = 0
        bits = tree.scopes[tree.scope_starts[child] : tree.scope_starts[child + 1]]
        for place in range(len(bits)):
            s.steps[i, s.places[bits[place]]] = 1 << place
        s.bases[i] = messages.addresses[child]
        child = tree.next_sibling[child]
    first, last = tree.first_function[v], tree.first_function[v + 1]
    for f in range(first, last):
        i = tree.child_counts[v] + f - first
        s.steps[i, : width + 1] = 0
        for j in range(tree.starts[f], tree.starts[f + 1]):
            s.steps[i, s.places[tree.bits[j]]] = tree.steps[j]
        s.bases[i] = tree.bases[f]
    f = first
    while f < last:
        end = _run_end(tree, f, last)
        table = s.by_errors[2 * (f - first) :]
        pair = messages.penalties[tree.pairs[f]]
        if tree.pairs[f] == HARD:
            table[0] = pair[1]
            table[1] = pair[0]
        else:
            _tabulate_run(table, end - f, pair[0], pair[1], messages.arithmetic)
        f = end


@helper
def anchor(s: OpenBucket, i: int, low: int) -> int:
    """Moves input i's base to its least index within a row. Returns how far lane 0 is above that."""
    least = 0
    span = 0
    for place in range(low):
        least += min(s.steps[i, place], 0)
        span += abs(s.steps[i, place])
    s.bases[i] += least
    s.spans[i] = span
    return -least


@helper
def lay_input(s: OpenBucket, i: int, low: int, is_message: bool) -> None:
    """Finds input i's shape, and its indices if it needs them. Only a message may be CONTIGUOUS."""
    indices = s.indices[i << low : (i + 1) << low]
    indices[0] = anchor(s, i, low)
    is_contiguous = is_message
    for place in range(low):
        is_contiguous &= s.steps[i, place] == 1 << place
    if not s.spans[i]:
        s.shapes[i] = CONSTANT
    elif is_contiguous:
        s.shapes[i] = CONTIGUOUS
    else:
        s.shapes[i] = SCATTERED
        for place in range(low):
            shifted(indices[1 << place : 2 << place], indices[: 1 << place], s.steps[i, place])


@helper
def open_bucket(tree: BucketTree, v: int, messages: Messages, s: OpenBucket) -> int:
    """Readies bucket v for its rows, which are as long as there is room for. Returns their `low`."""
    describe(tree, v, messages, s)
    inputs = inputs_of(tree, v)
    low = min(width_of(tree, v), s.row_bits)
    while (inputs + SPARE_ROWS) << low > len(s.indices):
        low -= 1
    for i in range(inputs):
        lay_input(s, i, low, i < tree.child_counts[v])
    return low


@helper
def index_of(s: OpenBucket, i: int, entry: int) -> int:
    """Input i's least index in the row that begins at this entry of the table."""
    index: int = s.bases[i]
    while entry:
        index += s.steps[i, lowest(entry)]
        entry &= entry - 1
    return index


@vector(lambda errors: bool(errors.all()))
def _has_no_zero(errors: Array) -> bool:
    fewest = errors[0]
    for j in range(len(errors)):
        fewest = min(fewest, errors[j])
    return bool(fewest)


def _weigh_whole(row: Array, errors: Array, by_errors: Array, most: int, arithmetic: Arithmetic) -> None:
    multiply(row, by_errors[: most + 1].take(errors, mode="clip"), arithmetic)


@vector(_weigh_whole)
def _weigh_errors(row: Array, errors: Array, by_errors: Array, most: int, arithmetic: Arithmetic) -> None:
    """Multiplies each lane by the weight of its errors. If that has three values, more count as `most`."""
    if most > 2:
        multiply_gathered(row, by_errors, errors, arithmetic)
        return
    none, one, more = by_errors[0], by_errors[1], by_errors[most]
    for j in range(len(row)):
        weight = none if errors[j] == np.int32(0) else one if errors[j] == np.int32(1) else more
        row[j] = times(row[j], weight, arithmetic)


@helper
def begin_row(row: Array, tree: BucketTree, v: int, entry: int, messages: Messages, s: OpenBucket) -> bool:
    """Sets the row to the weight of bit v and of the functions. Returns False instead if that is all 0."""
    lanes = len(row)
    errors = s.errors[:lanes]
    row[:] = messages.weights[v, entry >> width_of(tree, v)]
    first, last = tree.first_function[v], tree.first_function[v + 1]
    run = first
    while run < last:
        end = _run_end(tree, run, last)
        is_hard = tree.pairs[run] == HARD
        common = 0  # The errors that all lanes make.
        varying = 0
        for f in range(run, end):
            i = tree.child_counts[v] + f - first
            tally = index_of(s, i, entry)
            values = tree.values[tree.offsets[f] :]
            if not s.spans[i] or (tree.kinds[f] == THRESHOLD and values[tally] == values[tally + s.spans[i]]):
                common += not values[tally]
                if is_hard and common:
                    return False
                continue
            if not varying:
                errors[:] = 0
            varying += 1
            tallies = s.indices[i * lanes : (i + 1) * lanes]
            add_errors(errors, tallies, tally, tree.kinds[f], tree.zeros[f], values, 1)
            if is_hard and _has_no_zero(errors):
                return False
        by_errors = s.by_errors[2 * (run - first) + common :]
        if varying:
            _weigh_errors(row, errors, by_errors, 1 if is_hard else varying, messages.arithmetic)
        elif not is_hard:
            scale(row, by_errors[0], messages.arithmetic)
        run = end
    return True


@helper
def absorb(row: Array, source: Array, s: OpenBucket, i: int, arithmetic: Arithmetic) -> None:
    """Multiplies the row by input i, whose values for this row begin at `source`."""
    if s.shapes[i] == CONSTANT:
        scale(row, source[0], arithmetic)
    elif s.shapes[i] == CONTIGUOUS:
        multiply(row, source, arithmetic)
    else:
        multiply_gathered(row, source, s.indices[i * len(row) : (i + 1) * len(row)], arithmetic)


@helper
def make_row(row: Array, tree: BucketTree, v: int, entry: int, messages: Messages, s: OpenBucket) -> bool:
    """As `begin_row`, but with the children's messages too."""
    if not begin_row(row, tree, v, entry, messages, s):
        return False
    for i in range(tree.child_counts[v]):
        absorb(row, messages.pool[index_of(s, i, entry) :], s, i, messages.arithmetic)
    return True
