"""An upper bound on the weight of a cube, from a linear relaxation of its rules.

Each rule's price is replaced by something that is never more: a *charge* on each literal that fails, less a
*rebate*. The bits are then independent, so their sum is a product. Any charges give a true bound, and they
are improved one rule at a time by conditional-gradient steps (Frank and Wolfe, 1956) on its logarithm.
All amounts are in bits.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.model.functions import THRESHOLD, UNSET, XOR
from localicl.runtime.kernels import helper
from localicl_backends.prune.rules import COARSE, FORBIDDEN, KIND, RULE, SLACK, WIDTH, Rules

#: The columns of `Stack.sums`: the rules and literals left, the price so far, and the branchings above.
RULES, LITERALS, PAID, PAID_FINE, BRANCHINGS = range(5)
#: The table of logistic values has so many entries for each bit of difference, up to `REACH` bits.
GRAIN, REACH = 32, 32
#: No rule's charges aim higher than this, as steps towards a far target are too coarse.
HIGHEST_CHARGE = 24.0
#: Added to each literal's variance along a step, which keeps the step short where that is near 0.
DAMPING = 0.02
#: A step that promises less than this is not taken.
LEAST_GAIN = 0.02
#: Added to what must not be zero.
TINY = 1e-9
#: A step is as long as if the curvature were this times the variance. Under ln 2, it overshoots a little.
CURVATURE = 0.55


class Stack(NamedTuple):
    """The cubes that wait to be searched, each with what is left of the rules. Axis 0 is the level."""

    cubes: Array
    #: The logarithm of a bound on each cube's weight.
    bounds: Array
    sums: Array
    #: As in `Rules`, without the literals that are set and the rules that are decided.
    rows: Array
    failures: Array
    charges: Array
    rebates: Array


class Field(NamedTuple):
    """The independent bits that stand in for the cube at hand. All arrays but the last are by state."""

    #: The prior's price and all charges.
    costs: Array
    #: The probability that those costs give.
    chances: Array
    #: The part of `costs` that comes from tight rules, which one more failure breaks.
    tight: Array
    #: How far the bound would fall, beyond the state's chance, for the tight rules that it breaks.
    falls: Array
    #: How much the rules that read the state stand to gain from a branching. It is 0 if none does.
    scores: Array
    #: (2, entries): by the difference d of two costs, 1 / (1 + 2^d) and log2(1 + 2^-d), both rounded up.
    logistic: Array


def logistic_table() -> Array:
    differences = np.arange(-REACH * GRAIN, REACH * GRAIN + 1) / GRAIN
    table = np.stack([1 / (1 + np.exp2(differences)), np.log2(1 + np.exp2(-differences))])
    table[0, 0] = 1
    # A coarse grid hides the last digits, in which machines differ.
    rounded: Array = np.minimum(np.ceil(table * 2.0**30) / 2.0**30, [[1.0], [np.inf]])
    return rounded


@helper
def entry(difference: float) -> int:
    """The place in `logistic` at or below this difference."""
    return max(int(min(max(difference + REACH, 0.0), 2.0 * REACH) * GRAIN), 0)


@helper
def refresh(field: Field, state: int) -> None:
    chance = field.logistic[0, entry(field.costs[state] - field.costs[state ^ 1])]
    field.chances[state] = chance
    field.chances[state ^ 1] = 1 - chance


@helper
def _aim(rules: Rules, rule: int) -> float:
    """As much of a rule's price as its charges try to match."""
    return float(min(rules.prices[rule, 0] * COARSE, HIGHEST_CHARGE))


@helper
def restrict(rules: Rules, stack: Stack, field: Field, source: int, level: int) -> bool:
    """Cuts the rules at `source` down to the cube at `level`, and sets the field. False if it is empty."""
    cube = stack.cubes[level]
    rows, failures, charges = stack.rows[level], stack.failures[level], stack.charges[level]
    old_rows, old_failures, old_charges = stack.rows[source], stack.failures[source], stack.charges[source]
    for state in range(len(field.costs)):
        field.costs[state] = rules.priors[state, 0] * COARSE
    paid, paid_fine = stack.sums[source, PAID], stack.sums[source, PAID_FINE]
    kept = read = end = 0
    for row in range(stack.sums[source, RULES]):
        rule, kind, slack = old_rows[row, RULE], old_rows[row, KIND], int(old_rows[row, SLACK])
        first = end
        rebate = stack.rebates[source, row]
        for _ in range(old_rows[row, WIDTH]):
            state, charge = old_failures[read], old_charges[read]
            value = cube[state >> 1]
            failures[end] = state
            charges[end] = charge
            has_failed = int(value == state & 1)
            slack -= has_failed
            rebate -= has_failed * charge
            end += int(value == UNSET)
            read += 1
        width = end - first
        if kind == XOR:
            slack &= 1
            if width <= 1:
                kind = THRESHOLD
                if width:
                    failures[first] ^= slack
                slack = 0 if width else -slack
        if slack < 0:
            if rules.prices[rule, 0] == FORBIDDEN:
                return False
            paid += rules.prices[rule, 0]
            paid_fine += rules.prices[rule, 1]
        if slack < 0 or slack >= width:
            end = first
            continue
        if width == 1:  # Its price can be charged in full.
            charges[first] = _aim(rules, rule)
            rebate = 0.0
        total = largest = 0.0
        for j in range(max(first, 0), end):
            field.costs[failures[j]] += charges[j]
            total += charges[j]
            largest = max(largest, charges[j])
        rows[kept, RULE] = rule
        rows[kept, WIDTH] = width
        rows[kept, SLACK] = slack
        rows[kept, KIND] = kind
        stack.rebates[level, kept] = min(rebate, max(slack * largest, total - rules.prices[rule, 0] * COARSE))
        kept += 1
    stack.sums[level, RULES] = kept
    stack.sums[level, LITERALS] = end
    stack.sums[level, PAID] = paid
    stack.sums[level, PAID_FINE] = paid_fine
    for bit in range(len(cube)):
        if cube[bit] == UNSET:
            refresh(field, 2 * bit)
    return True


@helper
def bound_of(stack: Stack, field: Field, level: int) -> float:
    """The logarithm of the bound that the present charges give."""
    bound = -stack.sums[level, PAID] * COARSE
    for row in range(stack.sums[level, RULES]):
        bound += stack.rebates[level, row]
    for bit in range(stack.cubes.shape[1]):
        value = stack.cubes[level, bit]
        zero, one = field.costs[2 * bit], field.costs[2 * bit + 1]
        if value == UNSET:
            bound += field.logistic[1, entry(abs(zero - one))] - min(zero, one)
        else:
            bound -= one if value else zero
    return float(bound)


@helper
def improve(rules: Rules, stack: Stack, field: Field, level: int) -> None:
    """Moves each threshold's charges towards the best of its extreme ones.

    Those are none at all, or price / (k - slack) on each of k literals, with `slack` of them rebated.
    """
    rows, failures, charges = stack.rows[level], stack.failures[level], stack.charges[level]
    rebates, chances = stack.rebates[level], field.chances
    end = 0
    for row in range(stack.sums[level, RULES]):
        first = max(end, 0)
        end = first + rows[row, WIDTH]
        if rows[row, KIND] == XOR or rows[row, WIDTH] == 1:
            continue
        slack = rows[row, SLACK]
        failing = 0.0
        earned = -rebates[row]
        for j in range(first, end):
            failing += chances[failures[j]]
            earned += chances[failures[j]] * charges[j]
        price = _aim(rules, rows[row, RULE])
        least = height = share = 0.0
        if failing > slack:
            count = end - first
            share = (failing - slack) / (count - slack)
            # A literal that fails less often than the rule seems to only dilutes the charges.
            failing = 0.0
            likely = 0
            for j in range(first, end):
                is_likely = int(chances[failures[j]] >= share)
                failing += is_likely * chances[failures[j]]
                likely += is_likely
            if likely > slack:
                least = share
                count = likely
                share = (failing - slack) / (count - slack)
            height = price / (count - slack)
        gain = price * share - earned
        if gain < LEAST_GAIN:
            continue
        variance = TINY
        for j in range(first, end):
            chance = chances[failures[j]]
            change = height * (chance >= least) - charges[j]
            variance += change * change * (chance * (1 - chance) + DAMPING)
        step = min(gain / (CURVATURE * variance), 1.0)
        rebates[row] += step * (slack * height - rebates[row])
        for j in range(first, end):
            state = failures[j]
            change = step * (height * (chances[state] >= least) - charges[j])
            charges[j] += change
            field.costs[state] += change
            refresh(field, state)


@helper
def look_ahead(rules: Rules, stack: Stack, field: Field, level: int) -> None:
    """Sets `falls` and `scores`.

    A tight rule that breaks pays its price in place of its charges. Taking those off the other literals
    raises the bound by at most each charge times the literal's chance with no tight rule's charge on it.
    """
    rows, failures, charges = stack.rows[level], stack.failures[level], stack.charges[level]
    for state in range(len(field.costs)):
        field.tight[state] = field.falls[state] = field.scores[state] = 0
    end = 0
    for row in range(stack.sums[level, RULES]):
        first = max(end, 0)
        end = first + rows[row, WIDTH]
        is_tight = rows[row, KIND] == THRESHOLD and rows[row, SLACK] == 0
        is_relaxed = rows[row, WIDTH] > 1
        price = _aim(rules, rows[row, RULE])
        for j in range(first, end):
            field.tight[failures[j]] += is_tight * charges[j]
            field.scores[failures[j]] += is_relaxed * (price + charges[j]) + TINY
    for state in range(len(field.costs)):
        bare = field.costs[state] - field.tight[state] - field.costs[state ^ 1]
        field.tight[state] = field.logistic[0, entry(bare)]
    end = 0
    for row in range(stack.sums[level, RULES]):
        first = max(end, 0)
        end = first + rows[row, WIDTH]
        if rows[row, KIND] == XOR or rows[row, SLACK]:
            continue
        price = rules.prices[rows[row, RULE], 0]
        fall = np.inf if price == FORBIDDEN else price * COARSE + stack.rebates[level, row]
        for j in range(first, end):
            fall -= charges[j] * field.tight[failures[j]]
        for j in range(first, end):
            field.falls[failures[j]] += max(fall - charges[j] * (1 - field.tight[failures[j]]), 0.0)


@helper
def bound_given(field: Field, bound: float, state: int) -> float:
    """The bound on the half of the cube that is in this state, after `look_ahead`."""
    difference = field.costs[state] - field.costs[state ^ 1]
    # This takes off the very term that `bound_of` put in for the bit.
    spread = field.logistic[1, entry(abs(difference))]
    return float(bound - spread - max(difference, 0.0) - field.falls[state])
