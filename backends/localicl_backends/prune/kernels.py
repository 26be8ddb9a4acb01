"""Depth-first branch and bound, which keeps the heavy cubes and adds up bounds on the others."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.model.functions import UNSET
from localicl.runtime.kernels import Kernel, helper
from localicl_backends.prune.bound import (
    BRANCHINGS,
    LITERALS,
    PAID,
    PAID_FINE,
    RULES,
    Field,
    Stack,
    bound_given,
    bound_of,
    improve,
    look_ahead,
    restrict,
)
from localicl_backends.prune.rules import COARSE, Rules

#: The entries of `Haul.counts`: the roots begun, the cubes kept, the stack's top level and the steps taken.
BEGUN, KEPT, TOP, STEPS, NODES = range(5)
#: The entries of `Haul.logs`: the heaviest cube's weight, and the bound on all that was dropped.
BEST, DROPPED = range(2)
#: The steps that a rule and a bit count for, where a literal counts for one.
RULE_STEPS, BIT_STEPS = 4, 2
#: Charges are improved again while a sweep gains as many bits as are left to the cut-off, or this many.
WORTHWHILE = 30.0
MOST_SWEEPS = 12


class Roots(NamedTuple):
    """Cubes that are still to be searched."""

    cubes: Array
    bounds: Array
    branchings: Array


class Haul(NamedTuple):
    """What a search gives: cubes on which every rule is decided, with their (cubes, 2) prices."""

    cubes: Array
    prices: Array
    counts: Array
    logs: Array


@helper
def _drop(haul: Haul, bound: float) -> None:
    high, low = max(haul.logs[DROPPED], bound), min(haul.logs[DROPPED], bound)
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
def _steps(stack: Stack, level: int) -> int:
    """Of one sweep over the rules at this level."""
    own = stack.sums[level, LITERALS] + RULE_STEPS * stack.sums[level, RULES]
    return int(own + BIT_STEPS * stack.cubes.shape[1] + 1)


@helper
def _tightened(rules: Rules, stack: Stack, field: Field, haul: Haul, level: int, cutoff: float) -> float:
    """The cube's bound, after as many sweeps as may bring it under the cut-off."""
    bound = np.inf
    for sweep in range(MOST_SWEEPS + 1):
        before = bound
        bound = bound_of(stack, field, level)
        if bound <= cutoff or before - bound < min(bound - cutoff, WORTHWHILE) or sweep == MOST_SWEEPS:
            break
        improve(rules, stack, field, level)
        haul.counts[STEPS] += 2 * _steps(stack, level)
    return bound


@helper
def _choose(stack: Stack, field: Field, haul: Haul, level: int, bound: float, cutoff: float) -> int:
    """Sets each bit that has a value too light to keep. Returns the state to try first, or -1 if none is left."""
    chosen, top_score = -1, -1.0
    for bit in range(stack.cubes.shape[1]):
        if field.scores[2 * bit] + field.scores[2 * bit + 1] == 0:
            continue
        zero, one = bound_given(field, bound, 2 * bit), bound_given(field, bound, 2 * bit + 1)
        value = int(one > zero)
        if min(zero, one) <= cutoff:
            _drop(haul, min(zero, one))
            stack.cubes[level, bit] = value
            stack.bounds[level] = min(stack.bounds[level], max(zero, one))
            continue
        score = field.scores[2 * bit] + field.scores[2 * bit + 1]
        if score > top_score:
            chosen, top_score = 2 * bit + value, score
    return -1 if stack.bounds[level] <= cutoff else chosen


@helper
def _branch(stack: Stack, field: Field, level: int, bound: float, state: int) -> None:
    """Splits the cube at `level`, and puts the half that is in this state above the other."""
    for bit in range(stack.cubes.shape[1]):
        stack.cubes[level + 1, bit] = stack.cubes[level, bit]
    stack.cubes[level + 1, state >> 1] = state & 1
    stack.cubes[level, state >> 1] = 1 - (state & 1)
    stack.bounds[level + 1] = min(stack.bounds[level], bound_given(field, bound, state))
    stack.bounds[level] = min(stack.bounds[level], bound_given(field, bound, state ^ 1))
    stack.sums[level, BRANCHINGS] += 1
    stack.sums[level + 1, BRANCHINGS] = stack.sums[level, BRANCHINGS]


@helper
def _guess(rules: Rules, stack: Stack, field: Field, haul: Haul, level: int) -> None:
    """Weighs the description that the field favours in this cube, as a heavy one raises the cut-off."""
    for bit in range(stack.cubes.shape[1]):
        value = stack.cubes[level, bit]
        stack.cubes[level + 1, bit] = field.chances[2 * bit + 1] > 0.5 if value == UNSET else value
    if restrict(rules, stack, field, level - 1, level + 1):
        haul.logs[BEST] = max(haul.logs[BEST], bound_of(stack, field, level + 1))


@Kernel
def descend(
    rules: Rules, roots: Roots, stack: Stack, field: Field, haul: Haul, depth: float, quota: int
) -> None:
    """Searches the roots in turn, and drops each cube that is `depth` bits lighter than the heaviest kept.

    `rules` and `roots` are read, `field` is scratch, and `haul` is added to. Level 0 of the stack holds the
    whole rules. It stops after `quota` steps, or when the haul or the stack is full, and leaves the cubes
    that it has not finished in levels 1 to TOP.
    """
    top = source = 0
    next_guess = 1
    n = stack.cubes.shape[1]
    while haul.counts[STEPS] < quota and haul.counts[KEPT] < len(haul.cubes) and top + 2 < len(stack.cubes):
        if top == 0:
            root = haul.counts[BEGUN]
            if root == len(roots.cubes):
                break
            haul.counts[BEGUN] += 1
            top = 1
            for bit in range(n):
                stack.cubes[1, bit] = roots.cubes[root, bit]
            stack.bounds[1] = roots.bounds[root]
            stack.sums[1, BRANCHINGS] = roots.branchings[root]
        cutoff = haul.logs[BEST] - depth
        bound = stack.bounds[top]
        if bound > cutoff:
            haul.counts[NODES] += 1
            haul.counts[STEPS] += _steps(stack, source)
            if not restrict(rules, stack, field, source, top):
                bound = -np.inf
            elif stack.sums[top, RULES]:
                bound = _tightened(rules, stack, field, haul, top, cutoff)
            else:
                _keep(rules, stack, haul, top)
                bound = -np.inf
        stack.bounds[top] = min(stack.bounds[top], bound)
        if bound <= cutoff:
            _drop(haul, bound)
            top = source = top - 1
            continue
        source = top
        haul.counts[STEPS] += _steps(stack, top)
        look_ahead(rules, stack, field, top)
        state = _choose(stack, field, haul, top, bound, cutoff)
        if state < 0:
            continue
        _branch(stack, field, top, bound, state)
        top += 1
        if haul.counts[NODES] >= next_guess:
            next_guess *= 2
            haul.counts[STEPS] += _steps(stack, source)
            _guess(rules, stack, field, haul, top)
    haul.counts[TOP] = top
