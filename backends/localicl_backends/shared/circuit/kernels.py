"""Passes over a circuit's nodes from `first` to before `last`, and walks down from its root."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.engine.arithmetic import RESIDUES, Arithmetic, reduce
from localicl.runtime.kernels import Kernel, helper
from localicl_backends.shared.circuit.gates import Circuit
from localicl_backends.shared.ranking import choose
from localicl_backends.shared.semiring import one_of, plus, times, zero_of

#: The columns of a node's weight, which is MANTISSA * 2^EXPONENT, and off by at most so many ROUNDINGS.
MANTISSA, EXPONENT, ROUNDINGS = range(3)
#: Exponents are multiples of this, so that a mantissa seldom has to be brought back into its range.
EXPONENT_STEP = 256
_HIGH = 2.0 ** (EXPONENT_STEP // 2)
_LOW = 2.0 ** -(EXPONENT_STEP // 2)


class Values(NamedTuple):
    """Each node's residue; or in floats, each edge's share of its node, as if every node were worth 1."""

    arithmetic: Arithmetic
    nodes: Array
    shares: Array


@helper
def _in_range(mantissa: float, exponent: float) -> tuple[float, float]:
    if mantissa > _HIGH:
        return mantissa * (_LOW * _LOW), exponent + EXPONENT_STEP
    if 0 < mantissa < _LOW:
        return mantissa * (_HIGH * _HIGH), exponent - EXPONENT_STEP
    return mantissa, exponent


@helper
def _edge_weight(c: Circuit, edge: int, weights: Array) -> tuple[float, float, float]:
    mantissa = 1.0
    exponent = 0.0
    roundings = 0.0
    for item in c.items[c.starts[edge] : c.starts[edge + 1]]:
        mantissa, exponent = _in_range(mantissa * weights[item, MANTISSA], exponent + weights[item, EXPONENT])
        roundings += weights[item, ROUNDINGS] + 1
    return mantissa, exponent, roundings


@Kernel
def weigh(c: Circuit, first: int, last: int, weights: Array, shares: Array) -> None:
    """Evaluates nodes in floats that cannot underflow.

    c: in.
    weights: (nodes, 3) in for earlier nodes, and out for these.
    shares: (edges,) out, each edge's share of its node.
    """
    for node in range(first, last):
        begin = int(c.edges[node])
        end = int(c.edges[node + 1])
        total = 0.0
        exponent = 0.0
        most_roundings = 0.0
        for edge in range(begin, end):
            mantissa, own, roundings = _edge_weight(c, edge, weights)
            if not total:
                exponent = own
            elif mantissa and own < exponent:
                mantissa *= np.exp2(own - exponent)
            elif mantissa and own > exponent:
                total = shares[begin] = total * np.exp2(exponent - own)
                exponent = own
            shares[edge] = mantissa
            total += mantissa
            most_roundings = max(most_roundings, roundings)
        for edge in range(begin, end if total else begin):
            shares[edge] /= total
        weights[node, MANTISSA], weights[node, EXPONENT] = _in_range(total, exponent)
        weights[node, ROUNDINGS] = most_roundings + (end - begin > 1)


@helper
def _edge_value(c: Circuit, edge: int, nodes: Array, arithmetic: Arithmetic) -> float:
    value = one_of(arithmetic)
    for item in c.items[c.starts[edge] : c.starts[edge + 1]]:
        value = times(value, nodes[item], arithmetic)
    return value


@Kernel
def evaluate(c: Circuit, first: int, last: int, nodes: Array, arithmetic: Arithmetic) -> None:
    """Evaluates nodes in residues or maxima.

    c: in.
    nodes: (nodes,) in for earlier nodes, and out for these.
    """
    for node in range(first, last):
        total = zero_of(arithmetic)
        for edge in range(c.edges[node], c.edges[node + 1]):
            total = plus(total, _edge_value(c, edge, nodes, arithmetic), arithmetic)
        nodes[node] = reduce(total, arithmetic)


@Kernel
def differentiate(c: Circuit, first: int, last: int, values: Values, slopes: Array, prefixes: Array) -> None:
    """Passes the root's derivative down (Darwiche, "A differential approach to inference", 2003).

    c, values: in.
    slopes: (nodes,) in and out. At first the root's is 1 and the others are 0.
    prefixes: (items of the longest edge,) scratch.
    """
    arithmetic = values.arithmetic
    for node in range(last - 1, first - 1, -1):
        slope = reduce(slopes[node], arithmetic)
        for edge in range(c.edges[node], c.edges[node + 1]):
            items = c.items[c.starts[edge] : c.starts[edge + 1]]
            if arithmetic.kind != RESIDUES:
                for item in items:
                    slopes[item] += slope * values.shares[edge]
                continue
            prefix = slope
            for i in range(len(items)):
                prefixes[i] = prefix
                prefix = reduce(prefix * values.nodes[items[i]], arithmetic)
            suffix = 1.0
            for i in range(len(items) - 1, -1, -1):
                slopes[items[i]] += reduce(prefixes[i] * suffix, arithmetic)
                suffix = reduce(suffix * values.nodes[items[i]], arithmetic)


@helper
def _follow(c: Circuit, edge: int, description: Array, stack: Array, top: int) -> int:
    """Sets the bits of an edge's leaves, and stacks its other items. Returns the stack's new height."""
    for item in c.items[c.starts[edge] : c.starts[edge + 1]]:
        if item >= c.leaves:
            stack[top] = item
            top += 1
        elif item < 2 * len(description):
            description[item // 2] = item % 2
    return top


@Kernel
def draw(c: Circuit, shares: Array, chances: Array, draws: Array, stack: Array) -> None:
    """Walks down from the root once for each draw. A walk makes at most one choice for each variable.

    c, shares: in.
    chances: (draws, variables) in, uniform numbers below 1.
    draws: (draws, n) out.
    stack: (variables + 2,) scratch.
    """
    for d in range(len(draws)):
        stack[0] = len(c.edges) - 2
        top = 1
        choice = 0
        while top:
            node = stack[top - 1]
            edge = int(c.edges[node])
            if c.edges[node + 1] > edge + 1:
                edge += int(chances[d, choice] >= shares[edge])
                choice += 1
            top = _follow(c, edge, draws[d], stack, top - 1)


@Kernel
def descend(
    c: Circuit, maxima: Values, is_detour: Array, description: Array, regrets: Array, stack: Array
) -> None:
    """The heaviest description with these detours. See `shared/ranking.py`.

    c, maxima: in.
    is_detour: (variables,) in.
    description: (n,) out.
    regrets: (variables,) out, as far as the walk makes choices.
    stack: (variables + 2,) scratch.
    """
    stack[0] = len(c.edges) - 2
    top = 1
    choice = 0
    while top:
        node = stack[top - 1]
        edge = int(c.edges[node])
        if c.edges[node + 1] > edge + 1:
            first = _edge_value(c, edge, maxima.nodes, maxima.arithmetic)
            second = _edge_value(c, edge + 1, maxima.nodes, maxima.arithmetic)
            edge += choose(first, second, choice, is_detour, regrets)
            choice += 1
        top = _follow(c, edge, description, stack, top - 1)
