"""Moves on the bits of any local class, as a kernel. All the particles of an island try the same flips."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from localicl.arrays import Array, row_sums, starts_of
from localicl.model.functions import THRESHOLD, XOR, Functions
from localicl.runtime.kernels import Kernel, helper

NO_BIT = -1


class Rules(NamedTuple):
    """Functions that should be 1, as in `Functions`, and for each bit the functions that read it."""

    kinds: Array
    offsets: Array
    values: Array
    zeros: Array
    #: Each function's tally when all bits are 0.
    bases: Array
    #: (bits + 1,): where each bit's entries start in the next two arrays.
    starts: Array
    #: The functions that read the bit, in order.
    readers: Array
    #: What the bit adds to the tally of each when it is 1.
    steps: Array

    @staticmethod
    def of(functions: Functions, n: int) -> Rules:
        is_positive = functions.literals > 0
        order = np.argsort(functions.bits, kind="stable")
        return Rules(
            functions.kinds,
            functions.offsets,
            functions.values,
            functions.zeros,
            row_sums(functions.starts, functions.steps * ~is_positive),
            starts_of(np.bincount(functions.bits, minlength=n)),
            functions.owners[order],
            np.where(is_positive, functions.steps, -functions.steps)[order],
        )


class Costs(NamedTuple):
    #: (bits,), float32: of a bit's being 1.
    ones: Array
    #: float32: of failing each rule so far. The rule after these is the query.
    failures: Array
    #: (rules,): the row of `counts` that each rule's failures are added to.
    rows: Array


class Moves(NamedTuple):
    #: (sweeps, moves, 2): the bits that each move flips. The second may be NO_BIT.
    bits: Array
    #: Logistic, float32: the rise in cost that is accepted. This is Barker's rule, which unlike
    #: Metropolis's does not flip a free bit of every particle in step.
    allowances: Array
    #: (sweeps, moves): where each move's window of allowances starts.
    starts: Array


class Scratch(NamedTuple):
    #: (rules, particles), int32
    tallies: Array
    #: (particles,), int32: the change in the bit that is being flipped.
    changes: Array
    #: (particles,), float32
    rises: Array


@helper
def _add_failures(rules: Rules, rule: int, tallies: Array, weight: float, sums: Array) -> None:
    """Adds `weight` to the sum of each particle for which the rule is 0."""
    amount = np.float32(weight)
    nothing = np.float32(0)
    values = rules.values[rules.offsets[rule] :]
    if rules.kinds[rule] == THRESHOLD:
        goal = np.int32(rules.zeros[rule])
        for p in range(len(sums)):
            sums[p] += amount if tallies[p] < goal else nothing
    elif rules.kinds[rule] == XOR:
        failing = np.int32(values[0])
        for p in range(len(sums)):
            sums[p] += amount if np.int32(tallies[p] & 1) == failing else nothing
    else:
        for p in range(len(sums)):
            sums[p] += nothing if values[np.uint32(tallies[p])] else amount


@helper
def _shift(rules: Rules, bit: int, costs: Costs, scratch: Scratch, is_weighed: bool) -> None:
    """Carries the changes in a bit to the tallies and, if `is_weighed`, to the rises."""
    for entry in range(rules.starts[bit], rules.starts[bit + 1]):
        rule = rules.readers[entry]
        if rule > len(costs.failures):
            break
        tallies = scratch.tallies[rule]
        step = np.int32(rules.steps[entry])
        has_cost = is_weighed and rule < len(costs.failures)
        if has_cost:
            _add_failures(rules, rule, tallies, -costs.failures[rule], scratch.rises)
        for p in range(len(tallies)):
            tallies[p] += step * scratch.changes[p]
        if has_cost:
            _add_failures(rules, rule, tallies, costs.failures[rule], scratch.rises)


@helper
def _try(
    bits: Array, flipped: Array, allowances: Array, rules: Rules, costs: Costs, scratch: Scratch
) -> None:
    """Flips some bits of every particle, and flips them back wherever that costs too much."""
    _, changes, rises = scratch
    for p in range(len(rises)):
        rises[p] = 0
    for bit in flipped:
        if bit != NO_BIT:
            own = bits[bit]
            cost = costs.ones[bit]
            for p in range(len(rises)):
                changes[p] = 1 - 2 * own[p]
                own[p] += changes[p]
                rises[p] += cost * np.float32(changes[p])
            _shift(rules, bit, costs, scratch, True)
    for bit in flipped:
        if bit != NO_BIT:
            own = bits[bit]
            for p in range(len(rises)):
                changes[p] = (1 - 2 * own[p]) * (rises[p] >= allowances[p])
                own[p] += changes[p]
            _shift(rules, bit, costs, scratch, False)


@Kernel
def flip(bits: Array, moves: Moves, rules: Rules, costs: Costs, scratch: Scratch, counts: Array) -> None:
    """Tries the moves on one island.

    bits    (bits, particles) in and out, int16
    counts  (sweeps, rows, particles) in and out, float32: the failures after each sweep, the query's last
    """
    particles = bits.shape[1]
    used = len(costs.failures) + 1
    for rule in range(used):
        for p in range(particles):
            scratch.tallies[rule, p] = rules.bases[rule]
    for bit in range(len(bits)):
        for p in range(particles):
            scratch.changes[p] = bits[bit, p]
        _shift(rules, bit, costs, scratch, False)

    for sweep in range(len(counts)):
        for move in range(moves.bits.shape[1]):
            allowances = moves.allowances[moves.starts[sweep, move] :]
            _try(bits, moves.bits[sweep, move], allowances, rules, costs, scratch)
        for rule in range(used):
            row = costs.rows[rule] if rule < used - 1 else counts.shape[1] - 1
            _add_failures(rules, rule, scratch.tallies[rule], 1.0, counts[sweep, row])
