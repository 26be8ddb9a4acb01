"""The weight of each bin of a probe, from its tally at every node that depends on one of its bits."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from localicl.arrays import Array, sizes_of
from localicl.compile.probes import Probes, bins_within, previous
from localicl.engine.arithmetic import RESIDUES, reduce
from localicl.errors import OutOfMemory
from localicl.runtime.kernels import Kernel, helper
from localicl.runtime.limits import available, checkpoint, reserve
from localicl.runtime.threads import slices, spread
from localicl_backends.shared.circuit.gates import ITEM_STEPS, Circuit, leaf_of
from localicl_backends.shared.circuit.kernels import Values
from localicl_backends.shared.tallies import convolve, last_bin

#: Probes are marked in batches, one to each place of a word.
BATCH = 32
#: The columns of `Tallies.found`.
REACH, START = range(2)
#: The arena begins with so many bins for each node, and grows by this factor while it is too small.
BINS_PER_NODE = 4
GROWTH = 4
#: Positions in the arena are 32-bit numbers.
MAX_ARENA = (1 << 32) - 1
#: Beside its time in a plain pass, what an item takes to be passed over, and for each bin if it is marked.
PASSING_TIME = 0.2
BIN_TIME = 2


class Tallies(NamedTuple):
    """Scratch for one probe."""

    #: (nodes,) The probes of the batch that each node depends on.
    marks: Array
    #: (nodes, 2) For each such node, its reach and where its bins stand in the arena.
    found: Array
    #: The bins that can be hit, highest first.
    arena: Array
    #: (1,) How much of the arena is in use.
    used: Array
    #: (4, bins) A node's sum, an item, and two rows that take turns to hold an edge's product.
    rows: Array


@helper
def _mark(c: Circuit, probes: Probes, batch: int, end: int, first: int, last: int, marks: Array) -> None:
    if first == c.leaves:
        marks[: c.leaves] = 0
        for q in range(batch, end):
            for bit in probes.bits[probes.starts[q] : probes.starts[q + 1]]:
                marks[leaf_of(bit, 0)] |= 1 << (q - batch)
                marks[leaf_of(bit, 1)] |= 1 << (q - batch)
    for node in range(first, last):
        word = 0
        for item in c.items[c.starts[c.edges[node]] : c.starts[c.edges[node + 1]]]:
            word |= marks[item]
        marks[node] = word


@helper
def _store_leaves(values: Values, probes: Probes, q: int, t: Tallies) -> None:
    t.used[0] = 0
    for j in range(probes.starts[q], probes.starts[q + 1]):
        reach = min(probes.steps[j], last_bin(probes, q))
        size = bins_within(reach, probes.kinds[q])
        for value in range(2):
            leaf = leaf_of(probes.bits[j], value)
            start = t.used[0]
            t.found[leaf, REACH] = reach
            t.found[leaf, START] = start
            t.arena[start : start + size] = 0
            at = start if value == probes.signs[j] else start + size - 1
            t.arena[at] = values.nodes[leaf] if values.arithmetic.kind == RESIDUES else 1.0
            t.used[0] += size


@helper
def _load(row: Array, t: Tallies, node: int, kind: int) -> int:
    """Spreads out a node's bins, and returns its reach."""
    reach = int(t.found[node, REACH])
    at = int(t.found[node, START])
    tally = reach
    while tally >= 0:
        row[tally] = t.arena[at]
        at += 1
        tally = previous(tally, reach, kind)
    return reach


@helper
def _store(row: Array, reach: int, t: Tallies, node: int, kind: int) -> None:
    at = t.used[0]
    t.found[node, REACH] = reach
    t.found[node, START] = at
    tally = reach
    while tally >= 0:
        t.arena[at] = row[tally]
        at += 1
        tally = previous(tally, reach, kind)
    t.used[0] = at


@helper
def _sum_edges(c: Circuit, values: Values, node: int, mark: int, kind: int, last: int, t: Tallies) -> int:
    """Leaves the node's tally in the first row, and returns its reach, which all of its edges share."""
    arithmetic = values.arithmetic
    total, item_row = t.rows[0], t.rows[1]
    reach = 0
    for edge in range(c.edges[node], c.edges[node + 1]):
        factor = 1.0 if arithmetic.kind == RESIDUES else values.shares[edge]
        side = 2
        reach = -1
        for item in c.items[c.starts[edge] : c.starts[edge + 1]]:
            if not t.marks[item] & mark:
                if arithmetic.kind == RESIDUES:
                    factor = reduce(factor * values.nodes[item], arithmetic)
            elif reach < 0:
                reach = _load(t.rows[side], t, item, kind)
            else:
                more = _load(item_row, t, item, kind)
                reach = convolve(
                    t.rows[side ^ 1], t.rows[side], reach, item_row, more, kind, last, 1, arithmetic
                )
                side ^= 1
        tally = reach
        while tally >= 0:
            before = total[tally] if edge > c.edges[node] else 0.0
            total[tally] = reduce(before + t.rows[side, tally] * factor, arithmetic)
            tally = previous(tally, reach, kind)
    return reach


@Kernel
def probe(
    c: Circuit,
    values: Values,
    probes: Probes,
    first_probe: int,
    last_probe: int,
    first: int,
    last: int,
    t: Tallies,
    results: Array,
) -> int:
    """Takes each of some probes through the nodes from `first` to before `last`.

    If those are not all of the nodes, there must be one probe, whose runs of nodes are taken in order.
    Returns the first probe that the arena was too small for, or `last_probe`.

    c, values, probes: in.
    t: scratch. Its arena holds at least the bins of the leaves.
    results: (bins of all probes,) out, once the root is reached. They are all 0 at first.
    """
    root = len(t.marks) - 1
    for batch in range(first_probe, last_probe, BATCH):
        end = min(batch + BATCH, last_probe)
        _mark(c, probes, batch, end, first, last, t.marks)
        for q in range(batch, end):
            mark = 1 << (q - batch)
            kind = probes.kinds[q]
            highest = last_bin(probes, q)
            if first == c.leaves:
                _store_leaves(values, probes, q, t)
            for node in range(first, last):
                if t.marks[node] & mark:
                    if t.used[0] + highest >= len(t.arena):
                        return q
                    _store(t.rows[0], _sum_edges(c, values, node, mark, kind, highest, t), t, node, kind)
            if last <= root:
                continue
            if t.marks[root] & mark:
                _load(results[probes.offsets[q] :], t, root, kind)
            else:
                results[probes.offsets[q]] = values.nodes[root] if values.arithmetic.kind == RESIDUES else 1.0
    return last_probe


def passes_of(probes: Probes, n: int) -> Array:
    """Each probe's time, in plain passes. It marks about the share of the nodes that it reads of the bits."""
    bins = sizes_of(probes.offsets)
    passes: Array = PASSING_TIME + BIN_TIME * bins * np.minimum(sizes_of(probes.starts) / (n + 1), 1)
    return passes


def thread_bytes(circuit: Circuit) -> float:
    return circuit.size * (4 + 8 + 8 * BINS_PER_NODE)


def tallies(circuit: Circuit, values: Values, probes: Probes, n: int) -> Array:
    results = np.zeros(probes.offsets[-1])
    bins = int(sizes_of(probes.offsets).max(initial=1))
    passes = passes_of(probes, n)
    work = ITEM_STEPS * len(circuit.items) * float(passes.sum())
    node_spans = circuit.spans(ITEM_STEPS * passes.max(initial=1))
    leaf_bins = 2 * int(np.minimum(probes.steps + 1, bins).sum())

    def answer(span: tuple[int, int]) -> None:
        reserve(thread_bytes(circuit), "a query on this circuit")
        marks = np.empty(circuit.size, np.uint32)
        found = np.empty((circuit.size, 2), np.uint32)
        room = BINS_PER_NODE * circuit.size + leaf_bins + bins
        scratch = Tallies(marks, found, np.empty(room), np.zeros(1, np.int64), np.empty((4, bins)))
        first, last = span
        while first < last:
            end = last if len(node_spans) == 1 else first + 1
            for nodes in node_spans:
                checkpoint()
                steps = circuit.work(*nodes) * passes[first:end].sum()
                reached = probe(circuit, values, probes, first, end, *nodes, scratch, results, work=steps)
                if reached < end:
                    scratch = scratch._replace(arena=np.empty(0))  # Its memory counts as free again.
                    room = _more_room(room)
                    scratch = scratch._replace(arena=np.empty(room))
                    break
            first = reached

    spread("queries", answer, slices(len(probes.kinds), work), work, thread_bytes(circuit))
    return results


def _more_room(room: int) -> int:
    least = room + room // 4
    reserve(8 * least, "a query on this circuit")
    if room >= MAX_ARENA:
        raise OutOfMemory("a query on this circuit has outgrown four billion bins")
    return min(GROWTH * room, max(available() // 8, least), MAX_ARENA)
