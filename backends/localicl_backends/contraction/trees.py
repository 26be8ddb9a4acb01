"""Contraction trees: what they cost, and better ones by simulated annealing.

The leaves are the functions and then the bits' weights. Step i multiplies the two nodes `pairs[i]` to
give the next node. A node's *legs* are the open bits that are read both under it and elsewhere.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.compile.propagate import DECIDED, Network, assign, propagate, undo
from localicl.model.functions import UNSET
from localicl.runtime.kernels import Kernel, helper
from localicl.runtime.words import lowest, ones, single

#: Powers of two, held back from overflowing.
POWERS = 2.0 ** np.arange(900)


class Tree(NamedTuple):
    pairs: Array
    #: The bits that the root keeps, as a set in words, and each node's legs as such a set.
    outputs: Array
    legs: Array
    #: Room for the bits under each node.
    under: Array
    #: The number of each node's legs, and the nanoseconds of the step that makes it.
    ranks: Array
    costs: Array


@helper
def _power(exponent: int) -> float:
    power: float = POWERS[np.uint64(min(exponent, len(POWERS) - 1))]
    return power


@helper
def costs_of(union: int, x: int, y: int, result: int) -> tuple[float, float]:
    """The nanoseconds of a step, entry by entry and as a matrix product, from its numbers of bits."""
    writing, each = 0.8 * _power(result) + 4, 0.07 + 1.5 / _power(min(union - min(x, y), 7))
    return writing + 1.3 * _power(union), writing + _power(x) + _power(y) + each * _power(union) + 50


@helper
def _cost(union: int, x: int, y: int, result: int) -> float:
    direct, matrix = costs_of(union, x, y, result)
    return min(direct, matrix)


@helper
def _measure(net: Network, t: Tree) -> float:
    """Finds the legs under the network's assignment, and returns the total cost. Children come first."""
    leaves, words, total = len(t.pairs) + 1, len(t.outputs), 0.0
    t.under[:leaves] = 0
    for bit in range(len(net.assignment)):
        if net.assignment[bit] == UNSET:
            t.under[len(net.state) + bit, bit >> 6] |= single(bit)
            for f in net.uses[net.use_starts[bit] : net.use_starts[bit + 1], 0]:
                t.under[f, bit >> 6] |= 0 if net.state[f, DECIDED] else single(bit)
    for step in range(len(t.pairs)):
        for w in range(words):
            t.under[leaves + step, w] = t.under[t.pairs[step, 0], w] | t.under[t.pairs[step, 1], w]
    t.ranks[-1] = 0
    for w in range(words):
        t.legs[-1, w] = t.under[-1, w] & t.outputs[w]
        t.ranks[-1] += ones(t.legs[-1, w])
    for step in range(len(t.pairs) - 1, -1, -1):
        x, y, node, union, left, right = t.pairs[step, 0], t.pairs[step, 1], leaves + step, 0, 0, 0
        for w in range(words):
            t.legs[x, w] = t.under[x, w] & (t.under[y, w] | t.legs[node, w])
            t.legs[y, w] = t.under[y, w] & (t.under[x, w] | t.legs[node, w])
            union += ones(t.legs[x, w] | t.legs[y, w])
            left, right = left + ones(t.legs[x, w]), right + ones(t.legs[y, w])
        t.ranks[x], t.ranks[y], t.costs[node] = left, right, _cost(union, left, right, t.ranks[node])
        total += t.costs[node]
    return total


@helper
def _rotate(t: Tree, step: int, way: int, tolerance: float) -> None:
    """Turns (a b) c into (a c) b, if that costs at most `tolerance` times as much."""
    leaves = len(t.pairs) + 1
    top, inner, c = leaves + step, t.pairs[step, way & 1], t.pairs[step, 1 - (way & 1)]
    if inner < leaves:
        inner, c = c, inner
    if inner < leaves:
        return
    a, b = t.pairs[inner - leaves, way >> 1], t.pairs[inner - leaves, 1 - (way >> 1)]
    first, rank, second = 0, 0, 0
    for w in range(len(t.outputs)):
        union = t.legs[a, w] | t.legs[c, w]
        kept = union & (t.legs[b, w] | t.legs[top, w])
        first, rank, second = first + ones(union), rank + ones(kept), second + ones(kept | t.legs[b, w])
    lower, upper = _cost(first, t.ranks[a], t.ranks[c], rank), _cost(second, rank, t.ranks[b], t.ranks[top])
    if lower + upper <= tolerance * (t.costs[inner] + t.costs[top]):
        for w in range(len(t.outputs)):
            t.legs[inner, w] = (t.legs[a, w] | t.legs[c, w]) & (t.legs[b, w] | t.legs[top, w])
        t.ranks[inner], t.costs[inner], t.costs[top] = rank, lower, upper
        t.pairs[inner - leaves, 0], t.pairs[inner - leaves, 1], t.pairs[step, 0], t.pairs[step, 1] = (
            a,
            c,
            inner,
            b,
        )


@Kernel
def anneal(net: Network, t: Tree, heats: Array, seed: int, room: Array) -> None:
    """One try at each step for each heat. `room` is a (steps, 2) array."""
    leaves, state = len(t.pairs) + 1, seed
    _measure(net, t)
    for heat in heats:
        for step in range(len(t.pairs)):
            state = state * 1103515245 + 12345 & (1 << 31) - 1
            # Nearly Metropolis' rule on the logarithm of the cost, without taking one.
            chance = (state & (1 << 29) - 1) / (1 << 29)
            _rotate(t, step, state >> 29, 1 + heat * (1 / math.sqrt(1 - chance) - 1))
    # Renumbered by a walk from the root, children come first again.
    free = len(room) - 1
    for step in range(len(room) - 1, -1, -1):
        old = step if step == len(room) - 1 else room[step, 0]
        for side in range(2):
            child = t.pairs[old, side]
            if child >= leaves:
                free -= 1
                room[free, 0], child = child - leaves, leaves + free
            room[step, side] = child
    for step in range(len(room)):
        t.pairs[step, 0], t.pairs[step, 1] = room[step, 0], room[step, 1]
    _measure(net, t)


@Kernel
def fix(net: Network, bit: int, value: int) -> int:
    """Sets a bit and propagates. The result is negative after a conflict."""
    return propagate(net, 0, assign(net, bit, value, 0))


@Kernel
def choose(net: Network, t: Tree, loads: Array, tries: int) -> int:
    """Of the bits in the costliest nodes, the one whose two values leave least to do under this tree."""
    loads[:] = 0
    for node in range(len(t.legs)):
        for w in range(len(t.outputs)):
            word = t.legs[node, w]
            while word:
                loads[64 * w + lowest(word)] += _power(t.ranks[node])
                word &= word - 1
    best, least = -1, np.inf
    for _ in range(tries):
        bit, total = 0, 0.0
        for other in range(len(loads)):
            bit = other if loads[other] > loads[bit] else bit
        if not loads[bit]:
            break
        loads[bit] = 0
        for value in range(2):
            end = propagate(net, 0, assign(net, bit, value, 0))
            total += _measure(net, t) if end >= 0 else 0.0
            undo(net, 0, max(end, -1 - end))
        if total < least:
            best, least = bit, total
    return best
