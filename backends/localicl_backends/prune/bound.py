"""An upper bound on the weight of a cube, from a linear relaxation of its rules.

Each rule's price is replaced by something that is never more: a *charge* on each literal that fails, less a
*rebate*. The bits are then independent, so their sum is a product. Its logarithm is convex in the charges,
and is lowered one rule at a time by Frank-Wolfe steps. The bound holds after any number of them.

All amounts are in bits. `max(first, 0)` tells the compiler that an index does not count from the end.
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.model.functions import THRESHOLD, UNSET, XOR
from localicl.runtime.kernels import helper
from localicl_backends.prune.rules import COARSE, FORBIDDEN, KIND, RULE, SLACK, WIDTH, Rules
from localicl_backends.prune.stack import PAID, RULES, Stack, aim

#: The tables have so many entries for each bit of difference between two costs, up to `REACH` bits.
GRAIN, REACH = 32, 32
#: A step is as long as if the curvature were this times the variance. Under ln 2, it overshoots a little.
CURVATURE = 0.55
#: Added to each literal's variance, which keeps a step short where that is near 0.
DAMPING = 0.02
#: A step that promises less than this is not taken.
LEAST_GAIN = 0.02
#: A rule with more slack than this stays out of the forest, where it would take too long.
MOST_SLACK = 8
#: Added to what must not be zero.
TINY = 1e-9


class Field(NamedTuple):
    """The independent bits that stand in for the cube at hand. Arrays are by state, down to `beliefs`."""

    #: The prior's price and all charges.
    costs: Array
    #: The probability that those costs give.
    chances: Array
    #: The part of `costs` from tight rules, which one more failure breaks, and the chance without that part.
    tight: Array
    bare_chances: Array
    #: How far the bound would fall, beyond the state's chance, for the tight rules that it breaks.
    falls: Array
    #: How much the rules that read the state stand to gain from a branching. It is 0 only if there are none.
    scores: Array
    #: Scratch for the forest: chances as it changes them, and weights by a rule's number of failures.
    beliefs: Array
    tallies: Array
    #: By the difference d of two costs: 1 / (1 + 2^d) and log2(1 + 2^-d), rounded up.
    logistic: Array
    softplus: Array


@cache
def _tables() -> tuple[Array, Array]:
    """Their rounding is coarse, so as to hide the last digits, in which machines differ."""
    differences = np.arange(-REACH * GRAIN, REACH * GRAIN + 1) / GRAIN
    exact = np.stack([1 / (1 + np.exp2(differences)), np.log2(1 + np.exp2(-differences))])
    logistic, softplus = np.ceil(exact * 2.0**30) / 2.0**30
    return logistic, softplus


def field_of(rules: Rules) -> Field:
    return Field._make([*np.zeros((7, len(rules.priors))), np.zeros(MOST_SLACK + 2), *_tables()])


@helper
def _entry(difference: float) -> int:
    """The place in the tables at or below this difference."""
    return max(int(min(max(difference + REACH, 0.0), 2.0 * REACH) * GRAIN), 0)


@helper
def chance_of(field: Field, state: int) -> float:
    """Rounded up."""
    return float(field.logistic[_entry(field.costs[state] - field.costs[state ^ 1])])


@helper
def refresh(field: Field, state: int) -> None:
    """Brings the chances of the state's bit in line with its costs."""
    chance = chance_of(field, state)
    field.chances[state] = chance
    field.chances[state ^ 1] = 1 - chance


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
            bound += field.softplus[_entry(abs(zero - one))] - min(zero, one)
        else:
            bound -= one if value else zero
    return float(bound)


@helper
def _log_chance(field: Field, state: int) -> float:
    """This takes off the very term that `bound_of` puts in, so that the table's rounding cancels."""
    difference = field.costs[state] - field.costs[state ^ 1]
    return float(-field.softplus[_entry(abs(difference))] - max(difference, 0.0))


@helper
def bound_given(field: Field, bound: float, state: int) -> float:
    """The bound on the half of the cube that is in this state, after `look_ahead`."""
    return float(bound + _log_chance(field, state) - field.falls[state])


@helper
def bound_within(field: Field, bound: float, state: int) -> float:
    """A looser one, which `bound_given` can take for another bit. That may lift the state's tight charges."""
    return float(bound + min(_log_chance(field, state) + field.tight[state], 0.0))


@helper
def _best_corner(
    failures: Array, chances: Array, first: int, end: int, slack: int, failing: float
) -> tuple[float, int, float]:
    """The literals to charge, if `failing` of those from `first` to `end` are expected to fail.

    Charging price / (k - slack) on each of k literals, with `slack` of them rebated, never exceeds the price.
    Returns the least chance of those literals, their number, and the share of the price that they earn.
    """
    count = end - first
    share = (failing - slack) / (count - slack)
    # A literal whose chance is under that share only dilutes the charges.
    likely_failing = 0.0
    likely = 0
    for j in range(first, end):
        is_likely = int(chances[failures[j]] >= share)
        likely_failing += is_likely * chances[failures[j]]
        likely += is_likely
    if likely <= slack:
        return 0.0, count, share
    return share, likely, (likely_failing - slack) / (likely - slack)


@helper
def improve(rules: Rules, stack: Stack, field: Field, level: int) -> None:
    """Moves each threshold's charges towards the corner that would earn most under the present chances."""
    rows, failures, charges = stack.rows[level], stack.failures[level], stack.charges[level]
    rebates = stack.rebates[level]
    chances = field.chances
    end = 0
    for row in range(stack.sums[level, RULES]):
        first = max(end, 0)
        end = first + rows[row, WIDTH]
        if rows[row, KIND] == XOR or rows[row, WIDTH] == 1:
            continue
        slack = rows[row, SLACK]
        failing = 0.0
        gain = rebates[row]
        for j in range(first, end):
            failing += chances[failures[j]]
            gain -= chances[failures[j]] * charges[j]
        least = height = 0.0
        if failing > slack:
            least, count, share = _best_corner(failures, chances, first, end, slack, failing)
            price = aim(rules, rows[row, RULE])
            height = price / (count - slack)
            gain += price * share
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
    """Sets `tight`, `bare_chances`, `falls` and `scores`.

    A tight rule that breaks pays its price in place of its charges. Taking those off the other literals
    raises the bound by at most each charge times the literal's bare chance.
    """
    rows, failures, charges = stack.rows[level], stack.failures[level], stack.charges[level]
    bare = field.bare_chances
    for state in range(len(bare)):
        field.tight[state] = field.falls[state] = field.scores[state] = 0
    end = 0
    for row in range(stack.sums[level, RULES]):
        first = max(end, 0)
        end = first + rows[row, WIDTH]
        is_tight = rows[row, KIND] == THRESHOLD and rows[row, SLACK] == 0
        is_relaxed = rows[row, WIDTH] > 1
        price = aim(rules, rows[row, RULE])
        for j in range(first, end):
            field.tight[failures[j]] += is_tight * charges[j]
            field.scores[failures[j]] += is_relaxed * (price + charges[j]) + TINY
    for state in range(len(bare)):
        bare[state] = field.logistic[_entry(field.costs[state] - field.tight[state] - field.costs[state ^ 1])]
    end = 0
    for row in range(stack.sums[level, RULES]):
        first = max(end, 0)
        end = first + rows[row, WIDTH]
        if rows[row, KIND] == XOR or rows[row, SLACK]:
            continue
        coarse = rules.prices[rows[row, RULE], 0]
        fall = np.inf if coarse == FORBIDDEN else coarse * COARSE + stack.rebates[level, row]
        for j in range(first, end):
            fall -= charges[j] * bare[failures[j]]
        for j in range(first, end):
            field.falls[failures[j]] += max(fall - charges[j] * (1 - bare[failures[j]]), 0.0)
