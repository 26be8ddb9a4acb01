"""Sequential Monte Carlo with rejuvenation (Chopin 2002, "A sequential particle filter method for static
models"), for any kind of particle.

At each step the particles are reweighted by the new evidence, resampled and moved. They do not follow the
posterior itself, whose members are often isolated, but a *tempered* one in which a wrong label costs less.
Weighting them by the rest of that cost gives the posterior. Islands of particles never mix, so their
spread gives the standard error. Costs are in nats.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.experiments.smc.masses import is_lost, log
from localicl.runtime.kernels import Kernel
from localicl.runtime.limits import checkpoint

ISLANDS = 8
#: The default number, over all islands.
PARTICLES = 4096
#: The moves that each particle tries at each step, roughly, and the fewest and most sweeps that they make.
MOVES, MIN_SWEEPS, MAX_SWEEPS = 256, 2, 8
#: The random numbers that are drawn at each step. Each move reads a window of them, one for each particle,
#: which is far cheaper than drawing its own.
DICE = 1 << 13
#: The cost of a wrong label is steered so that a share of the particles stands for the posterior itself,
#: but never below a least cost. These are that share and that cost: the warm pair wastes more particles,
#: and lets them travel further.
COOL, WARM = (0.35, 2.5), (0.1, 1.5)
#: Particles are taken to be stuck, and are warmed, once the islands' log evidence has this deviation.
STUCK_SPREAD = 0.3
#: The change in the cost for each nat by which that share is missed, and the most that it rises at once.
STEERING, MAX_RISE = 0.3, 0.1
#: While less than this share of the particles fits the certain labels, they move again, up to a limit.
SCARCE_SHARE, MAX_ROUNDS = 0.02, 10
#: While particles move, this stands for the infinite cost of a label that cannot be wrong.
MAX_COST = 100.0


class Labels(NamedTuple):
    """One episode's labels. Those of one *kind* have the same chances."""

    #: (steps,), 0 or 1
    values: Array
    #: (steps,): a row of `log_chances`.
    kinds: Array
    #: (kinds, 2): the log of the label's chance under a particle that gets it wrong, and right.
    log_chances: Array


class Swarm:
    """The particles of one episode, and how they move."""

    def __init__(self, draws: Array, rng: np.random.Generator) -> None:
        """From (count, units, columns) draws from the prior."""
        islands = draws.reshape(ISLANDS, len(draws) // ISLANDS, *draws.shape[1:])
        #: (islands, units, columns, particles). The particles come last, so that loops over them vectorise.
        self.weights = np.ascontiguousarray(np.moveaxis(islands, 1, 3), np.int16)
        self.rng = rng
        self.particles = islands.shape[1]
        self.sweeps = min(max(round(MOVES / max(draws[0].size, 1)), MIN_SWEEPS), MAX_SWEEPS)

    def dice(self) -> tuple[Array, Array]:
        """Numbers in (0, 1) and signs, in a ring that is long enough for a window at any of DICE places.

        They are evenly spread and then shuffled. Independent ones would lean one way by chance, and all
        the islands would share that error without showing it.
        """
        ranks = np.resize(self.rng.permutation(DICE), DICE + self.particles)
        return (ranks + self.rng.uniform(0.001, 0.999)) / DICE, (1 - 2 * (ranks & 1)).astype(np.int8)

    def input_logs(self, step: int) -> Array:
        """The (islands, units, particles) log weights from a step's input, by the unit that is to be first.

        Where inputs are no evidence, the units keep their order.
        """
        return np.zeros((ISLANDS, 1, self.particles))

    def move(self, step: int, costs: Array) -> tuple[Array, Array]:
        """Makes its sweeps, in which a wrong label before `step` has the cost of its kind.

        After each sweep it notes the (kinds, islands, sweeps, particles) numbers of wrong labels, and the
        (islands, sweeps, particles) labels at `step`.
        """
        raise NotImplementedError


def follow(swarm: Swarm, labels: Labels) -> Array:
    """The (steps, 2, islands) masses: each island's estimate of the evidence so far, by the next label."""
    log_wrong, log_right = labels.log_chances.T
    true_costs = np.minimum(log_right - log_wrong, MAX_COST)
    masses = np.empty((len(labels.values), 2, ISLANDS))
    log_evidence = np.zeros(ISLANDS)
    log_weights = np.zeros((ISLANDS, swarm.particles))
    _, ceiling = COOL
    costs = np.minimum(true_costs, ceiling)
    for step, (label, kind) in enumerate(zip(labels.values, labels.kinds)):
        checkpoint()
        log_evidence += _resample(swarm, log_weights[:, None] + swarm.input_logs(step))
        was_lost = step > 0 and is_lost(masses[step - 1])
        for _ in range(1 if was_lost else MAX_ROUNDS):
            errors, is_one = swarm.move(step, costs)
            fits = ~errors[np.isneginf(log_wrong)].any(axis=0)
            if fits.mean() >= SCARCE_SHARE:
                break

        untempered = np.einsum("k,kisp->isp", costs - true_costs, errors)
        top = untempered.max()
        weights = np.exp(untempered - top)
        masses[step] = log(_means(weights * fits, is_one)) + top + log_evidence

        ceiling = _steered(ceiling, weights, log_evidence)
        next_costs = np.minimum(true_costs, ceiling)
        log_weights = np.einsum("k,kip->ip", costs - next_costs, errors[:, :, -1])
        log_weights += log_right[kind] - next_costs[kind] * (is_one[:, -1] != label)
        costs = next_costs
    return masses


def _steered(ceiling: float, weights: Array, log_evidence: Array) -> float:
    """The highest cost of a wrong label at the next step."""
    wanted_share, least = WARM if log_evidence.std() > STUCK_SPREAD else COOL
    share = weights.mean() ** 2 / np.square(weights).mean()
    return max(ceiling + min(STEERING * math.log(wanted_share / share), MAX_RISE), least)


def _means(weights: Array, is_one: Array) -> Array:
    """Each label's mean weight in each island, with half a particle more: none can be shown impossible."""
    means = np.stack([(weights * side).mean(axis=(1, 2)) for side in (~is_one, is_one)])
    smoothed: Array = means + means.sum(axis=0) / (2 * ISLANDS * weights.shape[2])
    return smoothed


def _resample(swarm: Swarm, log_weights: Array) -> Array:
    """Systematic resampling within each island. It returns the log of each island's mean weight."""
    top = log_weights.max(axis=(1, 2))
    running = np.exp(log_weights.reshape(ISLANDS, -1) - top[:, None]).cumsum(axis=1)
    means = running[:, -1] / swarm.particles
    marks = (np.arange(swarm.particles) + swarm.rng.random((ISLANDS, 1))) * means[:, None]
    chosen = np.array([np.searchsorted(sums[:-1], own, "right") for sums, own in zip(running, marks)])
    leaders, parents = np.divmod(chosen, swarm.particles)
    children = np.empty_like(swarm.weights)
    _inherit(swarm.weights, children, parents, leaders, work=children.size)
    swarm.weights = children
    log_means: Array = top + np.log(means)
    return log_means


@Kernel
def _inherit(old: Array, new: Array, parents: Array, leaders: Array) -> None:
    """Copies weights from `old` (in) to `new` (out), both (islands, units, columns, particles).

    parents  (islands, particles) in: the particle that each is a copy of
    leaders  (islands, particles) in: the parent's unit that becomes the first
    """
    islands, units, columns, particles = old.shape
    for island in range(islands):
        for unit in range(units):
            for p in range(particles):
                source = old[island, (leaders[island, p] + unit) % units, :, parents[island, p]]
                for column in range(columns):
                    new[island, unit, column, p] = source[column]
