"""What a contraction tree costs, and which bit to slice it on."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.compile.propagate import DECIDED, FUNCTION, Network, assign, propagate, undo, unflagged
from localicl.model.functions import UNSET
from localicl.runtime.kernels import Kernel, helper
from localicl.runtime.words import lowest, ones, single

#: Powers of two, held back from overflowing.
POWERS = 2.0 ** np.arange(900)
#: The rows of a matrix product have at most 2 to this power lanes.
LANE_BITS = 7
#: Costs are in loop steps: to begin any product and to write each entry of it,
BEGIN_STEPS = 4
WRITE_STEPS = 0.8
#: for each term that is added entry by entry,
TERM_STEPS = 1.3
#: and to begin a matrix product, for each of its terms and for each of its rows. Packing an entry takes one.
MATRIX_STEPS = 50
MATRIX_TERM_STEPS = 0.07
MATRIX_ROW_STEPS = 1.5


class ContractionTree(NamedTuple):
    #: (steps, 2)
    pairs: Array
    #: (words,) The set of bits that the root keeps.
    outputs: Array
    #: (nodes, words) The set of each node's legs, and room for that of the bits under it.
    legs: Array
    under: Array
    #: (nodes,) Each node's rank, and the cost of the step that makes it.
    ranks: Array
    costs: Array


@helper
def _power(exponent: int) -> float:
    power: float = POWERS[np.uint64(min(exponent, len(POWERS) - 1))]
    return power


@helper
def costs_of(union: int, x: int, y: int, result: int) -> tuple[float, float]:
    """Of a step, entry by entry and as a matrix product. It takes the ranks, and the bits of x or y."""
    writing = BEGIN_STEPS + WRITE_STEPS * _power(result)
    lanes = _power(min(union - min(x, y), LANE_BITS))
    packing = MATRIX_STEPS + _power(x) + _power(y)
    each_term = MATRIX_TERM_STEPS + MATRIX_ROW_STEPS / lanes
    return writing + TERM_STEPS * _power(union), writing + packing + each_term * _power(union)


@helper
def cost_of(union: int, x: int, y: int, result: int) -> float:
    direct, matrix = costs_of(union, x, y, result)
    return min(direct, matrix)


@helper
def _find_bits_under(net: Network, t: ContractionTree) -> None:
    leaves = len(t.pairs) + 1
    t.under[:leaves] = 0
    for bit in range(len(net.assignment)):
        if net.assignment[bit] != UNSET:
            continue
        t.under[len(net.state) + bit, bit >> 6] |= single(bit)
        for use in range(net.use_starts[bit], net.use_starts[bit + 1]):
            f = net.uses[use, FUNCTION]
            if not net.state[f, DECIDED]:
                t.under[f, bit >> 6] |= single(bit)
    for step in range(len(t.pairs)):
        for w in range(len(t.outputs)):
            t.under[leaves + step, w] = t.under[t.pairs[step, 0], w] | t.under[t.pairs[step, 1], w]


@helper
def measure(net: Network, t: ContractionTree) -> float:
    """Finds the legs, ranks and costs under the network's assignment. Returns the whole cost."""
    _find_bits_under(net, t)
    root = len(t.ranks) - 1
    t.ranks[root] = 0
    for w in range(len(t.outputs)):
        t.legs[root, w] = t.under[root, w] & t.outputs[w]
        t.ranks[root] += ones(t.legs[root, w])
    total = 0.0
    for step in range(len(t.pairs) - 1, -1, -1):
        x, y = t.pairs[step, 0], t.pairs[step, 1]
        node = len(t.pairs) + 1 + step
        union = x_rank = y_rank = 0
        for w in range(len(t.outputs)):
            t.legs[x, w] = t.under[x, w] & (t.under[y, w] | t.legs[node, w])
            t.legs[y, w] = t.under[y, w] & (t.under[x, w] | t.legs[node, w])
            union += ones(t.legs[x, w] | t.legs[y, w])
            x_rank += ones(t.legs[x, w])
            y_rank += ones(t.legs[y, w])
        t.ranks[x] = x_rank
        t.ranks[y] = y_rank
        t.costs[node] = cost_of(union, x_rank, y_rank, t.ranks[node])
        total += t.costs[node]
    return total


@Kernel
def fix(net: Network, bit: int, value: int) -> int:
    """Sets a bit and propagates. The result is negative after a conflict.

    net: in and out.
    """
    return propagate(net, 0, assign(net, bit, value, 0))


@Kernel
def choose_bit(net: Network, t: ContractionTree, loads: Array, candidates: int) -> int:
    """Of the bits that are legs of the largest nodes, the one whose two values leave least to do.

    net: in; its trail is scratch.
    t: in, measured; scratch but for its pairs.
    loads: (n,) scratch, the entries of the nodes that have each bit as a leg.
    """
    loads[:] = 0
    for node in range(len(t.legs)):
        for w in range(len(t.outputs)):
            word = t.legs[node, w]
            while word:
                loads[64 * w + lowest(word)] += _power(t.ranks[node])
                word ^= single(lowest(word))
    best = -1
    least = np.inf
    for _ in range(candidates):
        bit = 0
        for other in range(len(loads)):
            if loads[other] > loads[bit]:
                bit = other
        if not loads[bit]:
            break
        loads[bit] = 0
        total = 0.0
        for value in range(2):
            end = propagate(net, 0, assign(net, bit, value, 0))
            if end >= 0:
                total += measure(net, t)
            undo(net, 0, unflagged(end))
        if total < least:
            best = bit
            least = total
    return best
