"""Metropolis moves on a population of targets, as kernels.

The particles are the last axis of every array, and all of them try the same coordinate at once, so that
the inner loops run on vector instructions.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.runtime.kernels import Kernel, helper

#: A step's kind is its label, or this for the query, whose label is not known.
QUERY = 2
#: No margin is below this.
LOWEST = -(1 << 15)


class Population(NamedTuple):
    #: (islands, units, columns, particles), int16
    weights: Array
    #: (islands, units, steps, particles), int16
    margins: Array


class Energy(NamedTuple):
    """Minus the log of the distribution that the moves leave unchanged."""

    #: (steps, columns), int16: the inputs, then -1 if the target has a bias.
    xs: Array
    #: (steps so far,): each step's kind.
    kinds: Array
    #: 1 for terms and 0 for halfspaces: what a margin loses for each unit of |w_i|.
    strictness: int
    #: The margin of a target whose weights are all 0.
    offset: int
    #: (columns, 2): the least and greatest value of each weight.
    ranges: Array
    #: (columns,), float32: the prior's cost for each unit of |w_i|.
    weight_costs: Array
    #: (2,), float32: the cost of a wrong prediction, by the label.
    error_costs: Array
    #: (n + 1,), float32: the gain for each input that satisfies the first unit, by that unit's size.
    log_boosts: Array


class Dice(NamedTuple):
    """Random numbers, of which each move reads a window."""

    #: -1 or +1, int8
    directions: Array
    #: Exponential, float32: the rise in energy that is accepted.
    allowances: Array
    #: (islands, sweeps, units, columns): where each move's window starts.
    starts: Array


class Scratch(NamedTuple):
    """A pair holds the particle's present state, and then the proposed one."""

    #: (steps, particles): the margin that the moving unit needs for a label of 1.
    bars: Array
    #: (2, particles): the change in w_i, and the loss in the margin from the change in |w_i|.
    changes: Array
    #: (2, 3, particles): the steps of each kind at which the target's label is 1.
    ones: Array
    #: (2, particles): the steps at which the moving unit holds.
    held: Array
    #: (2, particles): the size of the moving unit.
    sizes: Array
    #: (particles,): whether the move is accepted.
    accepted: Array


def scratch_for(steps: int, particles: int) -> Scratch:
    shapes = ((steps,), (2,), (2, 3), (2,), (2,), ())
    return Scratch(*(np.zeros((*shape, particles), np.int16) for shape in shapes))


@helper
def _magnitude(value: Any) -> Any:
    """`abs` in 16 bits, to which the compiler would not otherwise narrow it."""
    narrow = np.int16(value)
    return np.int16(-narrow) if narrow < 0 else narrow


@Kernel
def find_margins(population: Population, energy: Energy, start: int, stop: int) -> None:
    """Sets the margins (out) of the steps from `start` to before `stop`, from the weights (in)."""
    islands, units, columns, particles = population.weights.shape
    strictness = np.int16(energy.strictness)
    for island in range(islands):
        for unit in range(units):
            for step in range(start, stop):
                margins = population.margins[island, unit, step]
                for p in range(particles):
                    margins[p] = energy.offset
                for column in range(columns):
                    x = energy.xs[step, column]
                    weights = population.weights[island, unit, column]
                    for p in range(particles):
                        margins[p] += x * weights[p] - strictness * _magnitude(weights[p])


@helper
def _turn_to(unit: int, weights: Array, margins: Array, energy: Energy, scratch: Scratch) -> None:
    """Sets the bars, and the present state, for moves on one unit of an island."""
    units, columns, particles = weights.shape
    for step in range(len(energy.kinds)):
        bars = scratch.bars[step]
        for p in range(particles):
            bars[p] = 0
        for other in range(units):
            if other != unit:
                theirs = margins[other, step]
                for p in range(particles):
                    bars[p] = LOWEST if theirs[p] >= 0 else bars[p]
    for p in range(particles):
        scratch.changes[0, p] = 0
        scratch.changes[1, p] = 0
        scratch.sizes[0, p] = 0
    for column in range(columns):
        for p in range(particles):
            scratch.sizes[0, p] += energy.strictness * _magnitude(weights[unit, column, p])
    _tally(0, margins[unit], 0, energy, scratch)


@helper
def _tally(state: int, margins: Array, column: int, energy: Energy, scratch: Scratch) -> None:
    """Counts `ones` and `held` of the present (0) or proposed (1) state, with the changes at a column."""
    change = scratch.changes[0]
    loss = scratch.changes[1]
    held = scratch.held[state]
    for p in range(len(held)):
        held[p] = 0
    for kind in range(3):
        for p in range(len(held)):
            scratch.ones[state, kind, p] = 0
    for step in range(len(energy.kinds)):
        x = energy.xs[step, column]
        row = margins[step]
        bars = scratch.bars[step]
        ones = scratch.ones[state, energy.kinds[step]]
        for p in range(len(held)):
            margin = np.int16(row[p] + x * change[p] - loss[p])
            held[p] += margin >= 0
            ones[p] += margin >= bars[p]


@helper
def _propose(weights: Array, column: int, directions: Array, energy: Energy, scratch: Scratch) -> None:
    """A step up or down, which wraps round at the ends, so that its reverse is just as likely."""
    least = np.int16(energy.ranges[column, 0])
    greatest = np.int16(energy.ranges[column, 1])
    strictness = np.int16(energy.strictness)
    for p in range(len(weights)):
        value = np.int16(weights[p] + directions[p])
        value = least if value > greatest else greatest if value < least else value
        scratch.changes[0, p] = value - weights[p]
        scratch.changes[1, p] = strictness * (_magnitude(value) - _magnitude(weights[p]))
    for p in range(len(weights)):
        scratch.sizes[1, p] = scratch.sizes[0, p] + scratch.changes[1, p]


@helper
def _decide(
    weights: Array, column: int, is_planted: bool, allowances: Array, energy: Energy, scratch: Scratch
) -> None:
    """Metropolis's rule."""
    _, changes, ones, held, sizes, accepted = scratch
    weight_cost = energy.weight_costs[column]
    false_one = energy.error_costs[0]
    false_zero = energy.error_costs[1]
    for p in range(len(weights)):
        growth = np.int16(_magnitude(weights[p] + changes[0, p]) - _magnitude(weights[p]))
        rise = weight_cost * np.float32(growth)
        rise += false_one * np.float32(np.int16(ones[1, 0, p] - ones[0, 0, p]))
        rise -= false_zero * np.float32(np.int16(ones[1, 1, p] - ones[0, 1, p]))
        if is_planted:
            rise += np.float32(held[0, p]) * energy.log_boosts[np.uint16(sizes[0, p])]
            rise -= np.float32(held[1, p]) * energy.log_boosts[np.uint16(sizes[1, p])]
        accepted[p] = rise < allowances[p]


@helper
def _adopt(present: Array, proposed: Array, accepted: Array) -> None:
    for p in range(len(accepted)):
        present[p] += accepted[p] * (proposed[p] - present[p])


@helper
def _apply(weights: Array, margins: Array, column: int, energy: Energy, scratch: Scratch) -> None:
    """Makes the accepted moves."""
    _, changes, ones, held, sizes, accepted = scratch
    change = changes[0]
    loss = changes[1]
    for p in range(len(weights)):
        change[p] *= accepted[p]
        loss[p] *= accepted[p]
        weights[p] += change[p]
    for kind in range(3):
        _adopt(ones[0, kind], ones[1, kind], accepted)
    _adopt(held[0], held[1], accepted)
    _adopt(sizes[0], sizes[1], accepted)
    for step in range(len(energy.kinds)):
        x = energy.xs[step, column]
        row = margins[step]
        for p in range(len(weights)):
            row[p] += x * change[p] - loss[p]


@Kernel
def sweep(population: Population, energy: Energy, dice: Dice, scratch: Scratch, ones: Array) -> None:
    """Tries a move on every weight of every particle (in and out), several times over.

    ones  (islands, sweeps, 3, particles) out: after each sweep, the steps of each kind with a label of 1
    """
    islands, sweeps, units, columns = dice.starts.shape
    particles = len(scratch.accepted)
    for island in range(islands):
        weights = population.weights[island]
        margins = population.margins[island]
        for number in range(sweeps):
            for unit in range(units):
                _turn_to(unit, weights, margins, energy, scratch)
                is_planted = unit == 0 and energy.strictness == 1
                for column in range(columns):
                    start = dice.starts[island, number, unit, column]
                    own = weights[unit, column]
                    _propose(own, column, dice.directions[start:], energy, scratch)
                    _tally(1, margins[unit], column, energy, scratch)
                    _decide(own, column, is_planted, dice.allowances[start:], energy, scratch)
                    _apply(own, margins[unit], column, energy, scratch)
            for kind in range(3):
                for p in range(particles):
                    ones[island, number, kind, p] = scratch.ones[0, kind, p]
