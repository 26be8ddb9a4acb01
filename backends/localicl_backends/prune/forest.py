"""A tighter bound, in which a forest of the rules pay their true prices in place of their charges.

Rules are taken greedily. All but one of a rule's bits are summed out exactly, which changes the chances of
the last, and a later rule is taken only if none of its bits has gone. This is bucket elimination on a tree.
"""

from __future__ import annotations

import math

from localicl.model.functions import UNSET, XOR
from localicl.runtime.kernels import helper
from localicl_backends.prune.bound import MOST_SLACK, Field, chance_of
from localicl_backends.prune.rules import KIND, RULE, SLACK, WIDTH, Rules
from localicl_backends.prune.stack import RULES, Stack, aim

#: A rule is worth its bits if its literals' charges times their variances come to this.
LEAST_STAKE = 0.3
#: The belief in a bit that has been summed out.
GONE = -1.0


@helper
def _survivor(stack: Stack, field: Field, level: int, first: int, end: int) -> int:
    """The rule's least certain literal, or -1 if the rule cannot join the forest or is not worth it."""
    survivor = -1
    top_variance = 0.0
    stake = 0.0
    for j in range(first, end):
        belief = field.beliefs[stack.failures[level, j]]
        if belief == GONE:
            return -1
        variance = belief * (1 - belief)
        stake += variance * stack.charges[level, j]
        if variance > top_variance:
            survivor = j
            top_variance = variance
    return survivor if stake >= LEAST_STAKE else -1


@helper
def _sum_out(field: Field, state: int, charge: float, slack: int) -> None:
    """Counts one literal, without its charge, into `tallies`, whose entry `slack + 1` stands for any more."""
    tallies = field.tallies
    fails = field.beliefs[state] * 2.0**charge
    holds = field.beliefs[state ^ 1]
    tallies[slack + 1] = tallies[slack + 1] * (fails + holds) + tallies[slack] * fails
    for count in range(slack, 0, -1):
        tallies[count] = tallies[count] * holds + tallies[count - 1] * fails
    tallies[0] *= holds
    field.beliefs[state] = field.beliefs[state ^ 1] = GONE


@helper
def forest_fall(rules: Rules, stack: Stack, field: Field, level: int) -> float:
    """The bits by which `bound_of` may be lowered."""
    rows, failures, charges = stack.rows[level], stack.failures[level], stack.charges[level]
    beliefs, tallies = field.beliefs, field.tallies
    for state in range(len(beliefs)):
        if stack.cubes[level, state >> 1] == UNSET:
            beliefs[state] = chance_of(field, state)
    fall = 0.0
    end = 0
    for row in range(stack.sums[level, RULES]):
        first = max(end, 0)
        end = first + rows[row, WIDTH]
        slack = rows[row, SLACK]
        if rows[row, KIND] == XOR or rows[row, WIDTH] == 1 or slack > MOST_SLACK:
            continue
        survivor = _survivor(stack, field, level, first, end)
        if survivor < 0:
            continue
        for count in range(slack + 2):
            tallies[count] = count == 0
        for j in range(first, end):
            if j != survivor:
                _sum_out(field, failures[j], charges[j], slack)
        safe = 0.0
        for count in range(slack):
            safe += tallies[count]
        penalty = 2.0 ** -aim(rules, rows[row, RULE])
        broken = penalty * tallies[slack + 1]
        state = failures[survivor]
        holds = beliefs[state ^ 1] * (safe + tallies[slack] + broken)
        fails = beliefs[state] * 2.0 ** charges[survivor] * (safe + penalty * tallies[slack] + broken)
        beliefs[state] = fails / (fails + holds)
        beliefs[state ^ 1] = holds / (fails + holds)
        fall += stack.rebates[level, row] - math.log2(fails + holds)
    return max(fall, 0.0)
