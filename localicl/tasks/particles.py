"""Estimated masses, by sequential Monte Carlo with rejuvenation (Chopin 2002, "A sequential particle
filter method for static models").

At each step the particles are reweighted by the new evidence, resampled and moved. They do not follow the
posterior itself, whose targets are often isolated, but a *tempered* one in which a wrong label costs less.
Weighting them by the rest of that cost gives the posterior. Islands of particles never mix, so their
spread gives the standard error.
"""

from __future__ import annotations

import math

import numpy as np

from localicl.arrays import Array
from localicl.runtime.limits import checkpoint, reserve
from localicl.tasks.context import Contexts, channel, log, log_sum
from localicl.tasks.definitions import Halfspace, Task, Terms
from localicl.tasks.moves import QUERY, Dice, Energy, Population, find_margins, inherit, scratch_for, sweep

ISLANDS = 8
PARTICLES = 4096
#: The moves that each particle tries at each step, roughly, and the fewest and most sweeps that they make.
MOVES, MIN_SWEEPS, MAX_SWEEPS = 256, 2, 8
#: The cost of a wrong label, in nats, is never tempered below this.
MIN_COST = 2.5
#: The cost is steered so that this share of the particles stands for the posterior itself.
USEFUL_SHARE = 0.35
#: The change in the cost for each nat by which that share is missed, and the most that it changes at once.
STEERING, MAX_CHANGE = 0.3, 0.5
#: The cost of a wrong label that cannot be wrong. It is finite so that the particles can never all die.
IMPOSSIBLE = 100.0
#: The random numbers of each kind that are drawn at each step, beyond one window.
DICE = 1 << 13


def estimated_masses(task: Task, particles: int, seed: int, contexts: Contexts) -> Array:
    """The (episodes, steps, 2, islands) masses."""
    masses = np.empty((len(contexts), contexts.steps, 2, ISLANDS))
    for episode in range(len(contexts)):
        rng = np.random.default_rng([seed, contexts.first + episode])
        sampler = _Sampler(task, contexts.cut(episode, episode + 1), particles // ISLANDS, rng)
        for step in range(contexts.steps):
            checkpoint()
            masses[episode, step] = sampler.advance(step).T
    return masses


class _Sampler:
    """The particles of one episode."""

    def __init__(self, task: Task, context: Contexts, particles: int, rng: np.random.Generator) -> None:
        self.task = task
        self.rng = rng
        self.labels = context.labels[0]
        self.energy = _energy(task, context)
        self.scratch = scratch_for(context.steps, particles)
        columns = len(self.energy.ranges)
        self.sweeps = min(max(round(MOVES / (task.units * columns)), MIN_SWEEPS), MAX_SWEEPS)

        chances = channel(context.noise)
        #: By the label: the log of its chance if it is right, and how much less that is if it is wrong.
        self.log_right = np.log(chances.diagonal())
        log_wrong = log(chances[:, ::-1].diagonal())
        self.true_costs = np.minimum(self.log_right - log_wrong, IMPOSSIBLE)
        self.cost = MIN_COST

        reserve(ISLANDS * particles * task.units * (16 * columns + 4 * context.steps), "the particles")
        targets = np.ceil(task.draw_targets(rng, ISLANDS * particles, context.n)).astype(np.int16)
        weights = np.moveaxis(targets.reshape(ISLANDS, particles, task.units, columns), 1, 3).copy()
        margins = np.empty((ISLANDS, task.units, context.steps, particles), np.int16)
        self.population = Population(weights, margins)
        self._find_margins(0, 1)
        #: By the label, the (islands, particles) wrong predictions so far.
        self.errors = np.zeros((2, ISLANDS, particles))
        #: The log of each island's estimate of the tempered evidence.
        self.log_evidence = np.zeros(ISLANDS)

    def advance(self, step: int) -> Array:
        """Takes in the last label and this step's input, and returns the (islands, 2) masses."""
        self._resample(self._reweigh(step))
        self.energy = self.energy._replace(kinds=np.append(self.labels[:step], QUERY).astype(np.int64))
        self._find_margins(0, step + 1)
        ones = self._move()
        self._find_margins(step + 1, min(step + 2, len(self.labels)))

        errors = np.stack([ones[:, :, 0], int(self.labels[:step].sum()) - ones[:, :, 1]])
        self.errors = errors[:, :, -1].astype(float)
        return self._masses(errors.reshape(2, ISLANDS, -1), ones[:, :, QUERY].reshape(ISLANDS, -1) > 0)

    def _masses(self, errors: Array, is_one: Array) -> Array:
        """From the (2, islands, samples) errors and the (islands, samples) labels of the query."""
        logs = -np.tensordot(self.true_costs - self.energy.error_costs, errors, 1)
        top = logs.max()
        weights = np.exp(logs - top)
        self._steer(weights.mean() ** 2 / np.square(weights).mean())

        weights[errors[self.true_costs == IMPOSSIBLE].any(axis=0)] = 0
        means = np.stack([(weights * ~is_one).mean(axis=1), (weights * is_one).mean(axis=1)], axis=1)
        # Half a particle for each label, as particles cannot show that one is impossible.
        means += means.sum(axis=1, keepdims=True) / (2 * self.errors[0].size)
        masses: Array = log(means) + top + self.log_evidence[:, None]
        return masses

    def _steer(self, useful_share: float) -> None:
        change = min(STEERING * math.log(USEFUL_SHARE / useful_share), MAX_CHANGE)
        self.cost = max(self.cost + change, MIN_COST)

    def _reweigh(self, step: int) -> Array:
        """The (islands, units, particles) log weights, by the unit that is the planted one."""
        holds = self.population.margins[:, :, : step + 1] >= 0
        costs = np.minimum(self.true_costs, self.cost).astype(np.float32)
        logs = np.tensordot(self.energy.error_costs - costs, self.errors, 1)
        self.energy = self.energy._replace(error_costs=costs)
        if step:
            label = self.labels[step - 1]
            logs += self.log_right[label] - costs[label] * (holds[:, :, step - 1].any(axis=1) != label)
        if not self.task.planting:
            return logs[:, None]
        boosts = self.energy.log_boosts[np.abs(self.population.weights).sum(axis=2, dtype=np.int16)]
        earlier = boosts * holds[:, :, :step].sum(axis=2, dtype=np.int16)
        logs += math.log(1 - self.task.planting) - log_sum(earlier, axis=1)
        joint: Array = logs[:, None] + earlier + boosts * holds[:, :, step]
        return joint

    def _resample(self, logs: Array) -> None:
        """Systematic resampling within each island."""
        particles = logs.shape[2]
        top = logs.max(axis=(1, 2))
        running = np.exp(logs.reshape(ISLANDS, -1) - top[:, None]).cumsum(axis=1)
        self.log_evidence += top + np.log(running[:, -1] / particles)
        marks = (np.arange(particles) + self.rng.random((ISLANDS, 1))) / particles * running[:, -1:]
        chosen = np.array([np.searchsorted(sums[:-1], own, "right") for sums, own in zip(running, marks)])
        leaders, parents = np.divmod(chosen, particles)
        weights = np.empty_like(self.population.weights)
        inherit(self.population.weights, weights, parents, leaders, work=weights.size)
        self.population = self.population._replace(weights=weights)

    def _find_margins(self, start: int, stop: int) -> None:
        work = self.population.weights.size * (stop - start)
        find_margins(self.population, self.energy, start, stop, work=work)

    def _move(self) -> Array:
        _, units, columns, particles = self.population.weights.shape
        dice = Dice(
            self.rng.integers(2, size=DICE + particles, dtype=np.int8) * 2 - 1,
            self.rng.standard_exponential(DICE + particles, np.float32),
            self.rng.integers(DICE, size=(ISLANDS, self.sweeps, units, columns)),
        )
        ones = np.empty((ISLANDS, self.sweeps, 3, particles), np.int16)
        work = dice.starts.size * particles * len(self.labels)
        sweep(self.population, self.energy, dice, self.scratch, ones, work=work)
        return ones


def _energy(task: Task, context: Contexts) -> Energy:
    """Before any step. Every prior here falls by the same factor with each unit of |w_i|."""
    columns = task.columns(context.n)
    xs = np.full((context.steps, len(columns)), -1, np.int16)
    xs[:, : context.n] = context.xs[0]
    return Energy(
        xs,
        np.zeros(0, np.int64),
        int(isinstance(task, Terms)),
        -1 if isinstance(task, Halfspace) and not task.biases else 0,
        np.ceil([[min(chances), max(chances)] for chances in columns]).astype(np.int16),
        np.array(
            [math.log(max(chances.values()) / min(chances.values())) for chances in columns], np.float32
        ),
        np.zeros(2, np.float32),
        task.log_boosts(context.n if task.planting else 0).astype(np.float32),
    )
