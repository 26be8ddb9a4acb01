"""Passes over a smooth, deterministic, decomposable circuit."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.compile.probes import Probes, bins_within, merged, previous, widened
from localicl.engine.arithmetic import reduced
from localicl.runtime.kernels import Kernel, helper

#: Probes are marked in batches, one to each place of a word.
BATCH = 32


class Circuit(NamedTuple):
    """A node is the sum of its edges, and an edge the product of its items, which are earlier nodes.

    Over n bits, node 2b + v is the leaf for bit b having value v, and node 2n + y is the leaf for a
    soft function having value y. Node 2n + 2 + b is bit b left free. The last node is the root.
    """

    leaves: int
    edges: Array
    starts: Array
    items: Array


def preamble(n: int) -> Circuit:
    """The nodes that every circuit over n bits begins with."""
    edges = np.concatenate([np.zeros(2 * n + 2), 2 * np.arange(n + 1)]).astype(np.uint32)
    return Circuit(2 * n + 2, edges, np.arange(2 * n + 1, dtype=np.uint32), np.arange(2 * n, dtype=np.uint32))


@helper
def _exponent(x: float) -> float:
    """As `math.frexp`, which would need numba's own library at run time."""
    return float(np.floor(math.log2(x))) + 1


@Kernel
def weigh(c: Circuit, first: int, last: int, logs: Array, shares: Array) -> None:
    """Each node's logarithm, as a whole and a small part for precision, and each edge's share of its node."""
    for node in range(first, last):
        top = -np.inf
        for turn in range(2):
            total = 0.0
            for edge in range(c.edges[node], c.edges[node + 1]):
                exponent, mantissa = 0.0, 1.0
                for item in c.items[c.starts[edge] : c.starts[edge + 1]]:
                    exponent, mantissa = exponent + logs[item, 0], mantissa * logs[item, 1]
                    if 0 < mantissa < 2.0**-500:
                        exponent, mantissa = exponent - 500, mantissa * 2.0**500
                if turn:
                    shares[edge] = mantissa * 2.0 ** (exponent - top) if mantissa else 0.0
                    total += shares[edge]
                elif mantissa:
                    top = max(top, exponent + _exponent(mantissa))
        more = _exponent(total) if total else 0.0
        logs[node, 0], logs[node, 1] = top + more if total else 0.0, total * 2.0**-more
        for edge in range(c.edges[node], c.edges[node + 1]):
            shares[edge] /= total if total else 1.0


@Kernel
def evaluate(c: Circuit, values: Array, modulus: float) -> None:
    for node in range(c.leaves, len(values)):
        total = 0.0
        for edge in range(c.edges[node], c.edges[node + 1]):
            term = 1.0
            for item in c.items[c.starts[edge] : c.starts[edge + 1]]:
                term = reduced(term * values[item], modulus)
            total += term
        values[node] = reduced(total, modulus)


class Values(NamedTuple):
    """Residues with every share 1; or, in floats, true shares with every node's value 1."""

    modulus: float
    nodes: Array
    shares: Array


@Kernel
def differentiate(c: Circuit, v: Values, slopes: Array, before: Array) -> None:
    """The root's derivative by each node."""
    slopes[-1] = 1.0
    for node in range(len(slopes) - 1, c.leaves - 1, -1):
        slope = reduced(slopes[node], v.modulus)
        for edge in range(c.edges[node], c.edges[node + 1]):
            items, running, after = c.items[c.starts[edge] : c.starts[edge + 1]], slope * v.shares[edge], 1.0
            if not v.modulus:
                for item in items:
                    slopes[item] += running
                continue
            for i in range(len(items)):
                before[i], running = running, reduced(running * v.nodes[items[i]], v.modulus)
            for i in range(len(items) - 1, -1, -1):
                slopes[items[i]] += reduced(before[i] * after, v.modulus)
                after = reduced(after * v.nodes[items[i]], v.modulus)


@helper
def _mark(c: Circuit, p: Probes, first: int, last: int, marks: Array) -> None:
    """Sets place q - first of `marks` in every node that depends on probe q."""
    marks[: c.leaves] = 0
    for q in range(first, last):
        for bit in p.bits[p.starts[q] : p.starts[q + 1]]:
            marks[2 * bit] |= 1 << q - first
            marks[2 * bit + 1] |= 1 << q - first
    for node in range(c.leaves, len(marks)):
        word = 0
        for item in c.items[c.starts[c.edges[node]] : c.starts[c.edges[node + 1]]]:
            word |= marks[item]
        marks[node] = word


@helper
def _probe(
    c: Circuit,
    v: Values,
    p: Probes,
    q: int,
    place: int,
    marks: Array,
    found: Array,
    arena: Array,
    work: Array,
    out: Array,
) -> bool:
    """The tally at every node that depends on probe q. Returns False if the arena is too small.

    `found[node]` is the node's reach, and where its bins stand in the arena, highest first.
    """
    kind, last, end, modulus = p.kinds[q], p.offsets[q + 1] - p.offsets[q] - 1, 0, v.modulus
    total, term, spare = work[0], work[1], work[2]
    for j in range(p.starts[q], p.starts[q + 1]):
        for value in range(2):
            leaf, reach = 2 * p.bits[j] + value, min(p.steps[j], last)
            is_true, size = value == p.signs[j], bins_within(reach, kind)
            found[leaf, 0], found[leaf, 1] = reach, end
            arena[end : end + size] = 0
            arena[end + (0 if is_true else size - 1)] = v.nodes[leaf]
            end += size
    reach, total[0] = 0, v.nodes[-1]
    for node in range(c.leaves, len(marks)):
        if not marks[node] >> place & 1:
            continue
        for edge in range(c.edges[node], c.edges[node + 1]):
            reach, factor = -1, v.shares[edge]
            for k in range(c.starts[edge], c.starts[edge + 1]):
                item = c.items[k]
                if not marks[item] >> place & 1:
                    if modulus:
                        factor = reduced(factor * v.nodes[item], modulus)
                    continue
                more, at = found[item, 0], found[item, 1]
                if reach < 0:
                    reach = b = more
                    while b >= 0:
                        term[b], at, b = arena[at], at + 1, previous(b, more, kind)
                    continue
                wider = a = widened(reach, more, kind, last)
                while a >= 0:
                    spare[a], a = 0.0, previous(a, wider, kind)
                b = more
                while b >= 0:
                    a, weight = reach, arena[at]
                    while a >= 0 and weight != 0:
                        spare[merged(a + b, kind, last)] += reduced(term[a] * weight, modulus)
                        a = previous(a, reach, kind)
                    at, b = at + 1, previous(b, more, kind)
                reach = a = wider
                while a >= 0:
                    term[a], a = reduced(spare[a], modulus), previous(a, wider, kind)
            a, is_first = reach, edge == c.edges[node]
            while a >= 0:
                total[a] = reduced(term[a] * factor + (0.0 if is_first else total[a]), modulus)
                a = previous(a, reach, kind)
        if end + last >= len(arena):
            return False
        found[node, 0], found[node, 1], a = reach, end, reach
        while a >= 0:
            arena[end], end, a = total[a], end + 1, previous(a, reach, kind)
    a = reach
    while a >= 0:
        out[p.offsets[q] + a], a = total[a], previous(a, reach, kind)
    return True


@Kernel
def probe(
    c: Circuit,
    v: Values,
    p: Probes,
    first: int,
    last: int,
    marks: Array,
    found: Array,
    arena: Array,
    work: Array,
    out: Array,
) -> int:
    """Returns the first probe that the arena was too small for, or `last`."""
    for batch in range(first, last, BATCH):
        _mark(c, p, batch, min(batch + BATCH, last), marks)
        for q in range(batch, min(batch + BATCH, last)):
            if not _probe(c, v, p, q, q - batch, marks, found, arena, work, out):
                return q
    return last


@Kernel
def draw(c: Circuit, shares: Array, chances: Array, draws: Array, stack: Array) -> None:
    """Walks down from the root. A walk makes at most one choice for each variable."""
    for d in range(len(draws)):
        stack[0], top, used = len(c.edges) - 2, 1, 0
        while top:
            top -= 1
            edge, end = int(c.edges[stack[top]]), int(c.edges[stack[top] + 1])
            if end - edge > 1:
                chance, used = chances[d, used], used + 1
                while edge < end - 1 and chance >= shares[edge]:
                    chance, edge = chance - shares[edge], edge + 1
            for item in c.items[c.starts[edge] : c.starts[edge + 1]]:
                if item >= c.leaves:
                    stack[top], top = item, top + 1
                elif item < c.leaves - 2:
                    draws[d, item >> 1] = item & 1
