"""The cubes that wait to be searched, each with what is left of the rules."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.model.functions import THRESHOLD, UNSET, XOR
from localicl.runtime.kernels import helper
from localicl_backends.prune.rules import COARSE, FORBIDDEN, KIND, RULE, SLACK, WIDTH, Rules

#: The columns of `Stack.sums`: the rules and literals left, and the two parts of the broken rules' price.
RULES, LITERALS, PAID, PAID_FINE = range(4)
#: No rule's charges aim higher than this, as steps towards a far target are too coarse.
HIGHEST_CHARGE = 24.0
#: A stack has at most so many levels, and takes about so many bytes unless it has the fewest.
FEWEST_LEVELS, MOST_LEVELS = 6, 128
STACK_BYTES = 8 << 20
#: The steps that a rule and a bit count for, where a literal counts for one.
RULE_STEPS, BIT_STEPS = 4, 2


class Stack(NamedTuple):
    """The first axis of each array is the level. Level 0 holds the rules whole."""

    cubes: Array
    #: The logarithm of a bound on each cube's weight.
    bounds: Array
    sums: Array
    #: As in `Rules`, without the literals that are set and the rules that are decided.
    rows: Array
    failures: Array
    #: By literal and by rule. A rule never costs less than its failing literals' charges less its rebate.
    charges: Array
    rebates: Array


def stack_size(rules: Rules) -> tuple[int, int]:
    """The levels and the bytes."""
    level_bytes = 12 * len(rules.failures) + 24 * len(rules.rows) + len(rules.priors) + 1
    levels = min(max(STACK_BYTES // level_bytes, FEWEST_LEVELS), MOST_LEVELS)
    return levels, levels * level_bytes


def stack_of(rules: Rules) -> Stack:
    levels = stack_size(rules)[0]
    count, literals = len(rules.rows), len(rules.failures)
    stack = Stack(
        cubes=np.empty((levels, len(rules.priors) // 2), np.int8),
        bounds=np.empty(levels),
        sums=np.zeros((levels, 4), np.int64),
        rows=np.empty((levels, count, 4), np.int32),
        failures=np.empty((levels, literals), np.uint32),
        charges=np.empty((levels, literals)),
        rebates=np.empty((levels, count)),
    )
    stack.sums[0, [RULES, LITERALS]] = count, literals
    stack.rows[0] = rules.rows
    stack.failures[0] = rules.failures
    stack.charges[0] = 0
    stack.rebates[0] = 0
    return stack


@helper
def reading_steps(count: int, literals: int, n: int) -> int:
    """Of going once through so many rules, literals and bits."""
    return RULE_STEPS * count + literals + BIT_STEPS * n + 1


@helper
def aim(rules: Rules, rule: int) -> float:
    """As much of a rule's price as its charges try to match."""
    return float(min(rules.prices[rule, 0] * COARSE, HIGHEST_CHARGE))


@helper
def restrict(rules: Rules, stack: Stack, source: int, level: int, costs: Array) -> bool:
    """Cuts the rules at `source` down to the cube at `level`. False if a hard one breaks.

    Each state's prior price and charges are summed into `costs`. The two levels may be the same.
    """
    cube = stack.cubes[level]
    rows, failures, charges = stack.rows[level], stack.failures[level], stack.charges[level]
    old_rows, old_failures, old_charges = stack.rows[source], stack.failures[source], stack.charges[source]
    for state in range(len(costs)):
        costs[state] = rules.priors[state, 0] * COARSE
    paid, paid_fine = stack.sums[source, PAID], stack.sums[source, PAID_FINE]
    kept = read = end = 0
    for row in range(stack.sums[source, RULES]):
        rule, kind = old_rows[row, RULE], old_rows[row, KIND]
        slack = int(old_rows[row, SLACK])
        rebate = stack.rebates[source, row]
        first = end
        for _ in range(old_rows[row, WIDTH]):
            state, charge = old_failures[read], old_charges[read]
            value = cube[state >> 1]
            has_failed = int(value == state & 1)
            slack -= has_failed
            rebate -= has_failed * charge
            # A literal that is set gets overwritten, which is quicker than a branch.
            failures[end] = state
            charges[end] = charge
            end += int(value == UNSET)
            read += 1
        width = end - first
        if kind == XOR and width == 0:
            slack = -(slack & 1)
        elif kind == XOR and width == 1:
            failures[first] ^= slack & 1
            kind = THRESHOLD
            slack = 0
        elif kind == XOR:
            slack &= 1
        if slack < 0:
            if rules.prices[rule, 0] == FORBIDDEN:
                return False
            paid += rules.prices[rule, 0]
            paid_fine += rules.prices[rule, 1]
        if slack < 0 or slack >= width:
            end = first
            continue
        if width == 1:
            charges[first] = aim(rules, rule)
            rebate = 0.0
        total = largest = 0.0
        for j in range(max(first, 0), end):
            costs[failures[j]] += charges[j]
            total += charges[j]
            largest = max(largest, charges[j])
        rows[kept, RULE] = rule
        rows[kept, WIDTH] = width
        rows[kept, SLACK] = slack
        rows[kept, KIND] = kind
        # A rebate need only cancel the charges while the rule holds, and what they overshoot when it breaks.
        stack.rebates[level, kept] = min(rebate, max(slack * largest, total - rules.prices[rule, 0] * COARSE))
        kept += 1
    stack.sums[level, RULES] = kept
    stack.sums[level, LITERALS] = end
    stack.sums[level, PAID] = paid
    stack.sums[level, PAID_FINE] = paid_fine
    return True
