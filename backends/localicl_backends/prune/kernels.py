"""Depth-first branch and bound, which keeps the heavy cubes and adds up bounds on the others."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.model.functions import UNSET
from localicl.runtime.kernels import Kernel, helper
from localicl_backends.prune.bound import (
    Field,
    bound_given,
    bound_of,
    bound_within,
    improve,
    look_ahead,
    refresh,
)
from localicl_backends.prune.forest import forest_fall
from localicl_backends.prune.rules import COARSE, Rules
from localicl_backends.prune.stack import LITERALS, PAID, PAID_FINE, RULES, Stack, reading_steps, restrict

#: The entries of `Haul.counts`: the roots begun, the cubes kept and the steps taken.
BEGUN, KEPT, STEPS = range(3)
#: The entries of `Haul.logs`: the heaviest weight known, and the bound on all that was dropped.
BEST, DROPPED = range(2)
#: Charges are improved for as long as each time gains as many bits as are left to the cut-off, or this many.
WORTHWHILE = 30.0
MOST_IMPROVEMENTS = 12
#: The forest is tried on bounds from so many bits under the cut-off to so many over it.
FOREST_UNDER, FOREST_OVER = 5.0, 8.0
#: A value is ruled out unsearched only so many bits under the cut-off, as searching it would lower its bound.
RULING_OUT = 3.0


class Roots(NamedTuple):
    """Cubes that are still to be searched, and the logarithms of bounds on their weights."""

    cubes: Array
    bounds: Array


class Haul(NamedTuple):
    """What a search gives: cubes on which every rule is decided, with their (cubes, 2) prices."""

    cubes: Array
    prices: Array
    counts: Array
    logs: Array


@helper
def _count(haul: Haul, stack: Stack, level: int, readings: int) -> None:
    steps = reading_steps(stack.sums[level, RULES], stack.sums[level, LITERALS], stack.cubes.shape[1])
    haul.counts[STEPS] += readings * steps


@helper
def _drop(haul: Haul, bound: float) -> None:
    high = max(haul.logs[DROPPED], bound)
    low = min(haul.logs[DROPPED], bound)
    haul.logs[DROPPED] = high if low == -np.inf else high + math.log2(1 + 2.0 ** (low - high))


@helper
def _keep(rules: Rules, stack: Stack, haul: Haul, level: int) -> None:
    kept = haul.counts[KEPT]
    paid, paid_fine = stack.sums[level, PAID], stack.sums[level, PAID_FINE]
    for bit in range(stack.cubes.shape[1]):
        value = haul.cubes[kept, bit] = stack.cubes[level, bit]
        if value != UNSET:
            paid += rules.priors[2 * bit + value, 0]
            paid_fine += rules.priors[2 * bit + value, 1]
    haul.prices[kept, 0] = paid
    haul.prices[kept, 1] = paid_fine
    haul.counts[KEPT] += 1
    haul.logs[BEST] = max(haul.logs[BEST], -paid * COARSE)


@helper
def _tightened(rules: Rules, stack: Stack, field: Field, haul: Haul, level: int, cutoff: float) -> float:
    """The bound from the charges, improved for as long as that may bring it under the cut-off.

    The cube's own bound is lowered to that, or to the forest's.
    """
    for bit in range(stack.cubes.shape[1]):
        if stack.cubes[level, bit] == UNSET:
            refresh(field, 2 * bit)
    bound = bound_of(stack, field, level)
    gain = np.inf
    for _ in range(MOST_IMPROVEMENTS):
        if bound <= cutoff or gain < min(bound - cutoff, WORTHWHILE):
            break
        _count(haul, stack, level, 2)
        improve(rules, stack, field, level)
        before = bound
        bound = bound_of(stack, field, level)
        gain = before - bound
    fall = 0.0
    if cutoff - FOREST_UNDER < bound < cutoff + FOREST_OVER:
        _count(haul, stack, level, 1)
        fall = forest_fall(rules, stack, field, level)
    stack.bounds[level] = min(stack.bounds[level], bound - fall)
    return bound


@helper
def _branch(stack: Stack, field: Field, level: int, bound: float, state: int) -> None:
    """Splits the cube at `level`, and puts the half that is in this state above the other."""
    for bit in range(stack.cubes.shape[1]):
        stack.cubes[level + 1, bit] = stack.cubes[level, bit]
    stack.cubes[level + 1, state >> 1] = state & 1
    stack.cubes[level, state >> 1] = 1 - (state & 1)
    stack.bounds[level + 1] = min(stack.bounds[level], bound_given(field, bound, state))
    stack.bounds[level] = min(stack.bounds[level], bound_given(field, bound, state ^ 1))


@helper
def _narrow(stack: Stack, field: Field, haul: Haul, level: int, bound: float, cutoff: float) -> bool:
    """Sets each bit that has a value too light to keep. Returns whether it then branched on another."""
    chosen = -1
    top_score = 0.0
    for bit in range(stack.cubes.shape[1]):
        score = field.scores[2 * bit] + field.scores[2 * bit + 1]
        if not score:
            continue
        zero, one = bound_given(field, bound, 2 * bit), bound_given(field, bound, 2 * bit + 1)
        value = int(one > zero)
        if min(zero, one) <= cutoff - RULING_OUT:
            _drop(haul, min(zero, one))
            stack.cubes[level, bit] = value
            stack.bounds[level] = min(stack.bounds[level], max(zero, one))
            bound = bound_within(field, bound, 2 * bit + value)
        elif score > top_score:
            chosen = 2 * bit + value
            top_score = score
    stack.bounds[level] = min(stack.bounds[level], bound)
    if chosen < 0 or stack.bounds[level] <= cutoff:
        return False
    _branch(stack, field, level, bound, chosen)
    return True


@helper
def _guess(rules: Rules, stack: Stack, field: Field, haul: Haul, level: int) -> None:
    """Weighs the description that the field favours in a new cube, as a heavy one raises the cut-off."""
    for bit in range(stack.cubes.shape[1]):
        value = stack.cubes[level, bit]
        stack.cubes[level + 1, bit] = field.chances[2 * bit + 1] > 0.5 if value == UNSET else value
    _count(haul, stack, level - 1, 1)
    if restrict(rules, stack, level - 1, level + 1, field.costs):
        haul.logs[BEST] = max(haul.logs[BEST], bound_of(stack, field, level + 1))


@Kernel
def descend(
    rules: Rules, roots: Roots, stack: Stack, field: Field, haul: Haul, depth: float, quota: int
) -> int:
    """Searches the roots in turn, and drops each cube that is `depth` bits lighter than the heaviest known.

    `rules` and `roots` are read, `field` is scratch, and `haul` is added to. It stops after `quota` steps, or
    when the haul or the stack is full. Unfinished cubes are left from level 1 to the level that it returns.
    """
    top = source = branchings = 0
    while haul.counts[STEPS] < quota and haul.counts[KEPT] < len(haul.cubes) and top + 2 < len(stack.cubes):
        if top == 0:
            root = haul.counts[BEGUN]
            if root == len(roots.cubes):
                break
            haul.counts[BEGUN] += 1
            top = 1
            for bit in range(stack.cubes.shape[1]):
                stack.cubes[top, bit] = roots.cubes[root, bit]
            stack.bounds[top] = roots.bounds[root]
        cutoff = haul.logs[BEST] - depth
        bound = np.inf
        if stack.bounds[top] > cutoff:
            _count(haul, stack, source, 1)
            if not restrict(rules, stack, source, top, field.costs):
                stack.bounds[top] = -np.inf
            elif stack.sums[top, RULES]:
                bound = _tightened(rules, stack, field, haul, top, cutoff)
            else:
                _keep(rules, stack, haul, top)
                stack.bounds[top] = -np.inf
        if stack.bounds[top] <= cutoff:
            _drop(haul, stack.bounds[top])
            top = source = top - 1
            continue
        source = top
        _count(haul, stack, top, 1)
        look_ahead(rules, stack, field, top)
        if _narrow(stack, field, haul, top, bound, cutoff):
            top += 1
            branchings += 1
            if not branchings & branchings - 1:  # At powers of two, so that guesses cost next to nothing.
                _guess(rules, stack, field, haul, top)
    return top
