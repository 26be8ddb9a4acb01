"""Better contraction trees, by simulated annealing on rotations.

The moves are those of Kalachev, Panteleev and Yung, "Multi-tensor contraction for XEB verification of quantum
circuits" (2021).
"""

from __future__ import annotations

import math

from localicl.arrays import Array
from localicl.compile.propagate import Network
from localicl.runtime.kernels import Kernel, helper
from localicl.runtime.words import ones
from localicl_backends.contraction.kernels.trees import ContractionTree, cost_of, measure

#: Each random number has 31 binary digits. The top two pick a rotation, and the rest are a chance.
_CHANCE_BITS = 29


@helper
def _next_random(state: int) -> int:
    """A linear congruential generator, which is good enough to pick moves."""
    return (state * 1103515245 + 12345) & ((4 << _CHANCE_BITS) - 1)


@helper
def _tolerance(temperature: float, chance: float) -> float:
    """The factor by which a move may raise the cost: nearly Metropolis' rule on the cost's logarithm."""
    return 1 + temperature * (1 / math.sqrt(1 - chance) - 1)


@helper
def _rotate(t: ContractionTree, step: int, inner_side: int, a_side: int, tolerance: float) -> None:
    """Turns (a b) c into (a c) b, if that costs at most `tolerance` times as much."""
    leaves = len(t.pairs) + 1
    top = leaves + step
    inner, c = t.pairs[step, inner_side], t.pairs[step, 1 - inner_side]
    if inner < leaves:
        inner, c = c, inner
    if inner < leaves:
        return
    a, b = t.pairs[inner - leaves, a_side], t.pairs[inner - leaves, 1 - a_side]
    lower_union = rank = upper_union = 0
    for w in range(len(t.outputs)):
        union = t.legs[a, w] | t.legs[c, w]
        kept = union & (t.legs[b, w] | t.legs[top, w])
        lower_union += ones(union)
        rank += ones(kept)
        upper_union += ones(kept | t.legs[b, w])
    lower = cost_of(lower_union, t.ranks[a], t.ranks[c], rank)
    upper = cost_of(upper_union, rank, t.ranks[b], t.ranks[top])
    if lower + upper > tolerance * (t.costs[inner] + t.costs[top]):
        return
    for w in range(len(t.outputs)):
        t.legs[inner, w] = (t.legs[a, w] | t.legs[c, w]) & (t.legs[b, w] | t.legs[top, w])
    t.ranks[inner] = rank
    t.costs[inner] = lower
    t.costs[top] = upper
    t.pairs[inner - leaves, 0] = a
    t.pairs[inner - leaves, 1] = c
    t.pairs[step, 0] = inner
    t.pairs[step, 1] = b


@helper
def _renumber(pairs: Array, room: Array) -> None:
    """So that children come first again, by a breadth-first walk from the root.

    Until step i of the new tree is written, `room[i, 0]` holds its old number.
    """
    leaves = len(pairs) + 1
    free = len(pairs) - 1
    for step in range(len(pairs) - 1, -1, -1):
        old = step if step == len(pairs) - 1 else room[step, 0]
        for side in range(2):
            child = pairs[old, side]
            if child >= leaves:
                free -= 1
                room[free, 0] = child - leaves
                child = leaves + free
            room[step, side] = child
    for step in range(len(pairs)):
        for side in range(2):
            pairs[step, side] = room[step, side]


@Kernel
def anneal(net: Network, t: ContractionTree, temperatures: Array, seed: int, room: Array) -> None:
    """Tries one rotation at each step for each temperature.

    net, temperatures: in.
    t: in, its pairs and outputs; out, measured.
    room: (steps, 2) scratch.
    """
    state = seed
    measure(net, t)
    if not len(temperatures):
        return
    for temperature in temperatures:
        for step in range(len(t.pairs)):
            state = _next_random(state)
            move = state >> _CHANCE_BITS
            chance = (state - (move << _CHANCE_BITS)) / (1 << _CHANCE_BITS)
            _rotate(t, step, move % 2, move // 2, _tolerance(temperature, chance))
    _renumber(t.pairs, room)
    measure(net, t)
