"""Estimated masses for the tasks of terms and halfspaces. A particle is a target."""

from __future__ import annotations

import math

import numpy as np

from localicl.arrays import Array
from localicl.experiments.smc.driver import DICE, ISLANDS, Labels, Swarm, follow
from localicl.experiments.smc.masses import is_lost, log, log_sum
from localicl.numbers import whole_number
from localicl.runtime.limits import reserve
from localicl.tasks.context import Contexts, channel
from localicl.tasks.definitions import Halfspace, Task, Terms
from localicl.tasks.moves import QUERY, Dice, Energy, Population, find_margins, scratch_for, sweep

#: Margins and counts of steps are kept in 16 bits, which this many coordinates or steps leave room for.
MAX_SIZE = 10_000
#: An episode in which the particles are lost is run again with this many times as many.
RESCUE_FACTOR = 8


def estimated_masses(task: Task, particles: int, seed: int, should_fit: bool, contexts: Contexts) -> Array:
    """The (episodes, steps, 2, islands) masses. In a mixture, no one task `should_fit` every episode."""
    whole_number(max(contexts.n, contexts.steps), "the number of coordinates or steps", most=MAX_SIZE)
    chances = channel(contexts.noise)
    # A label is its own kind.
    log_chances = log(np.stack([chances[0, ::-1], chances[1]]))
    count = particles // ISLANDS * ISLANDS
    masses = np.empty((len(contexts), contexts.steps, 2, ISLANDS))
    for episode, labels in enumerate(contexts.labels):
        rng, spare = np.random.default_rng([seed, contexts.first + episode]).spawn(2)
        context = contexts.cut(episode, episode + 1)
        seen = Labels(labels, labels, log_chances)
        masses[episode] = follow(_Targets(task, context, count, rng), seen)
        # Earlier steps keep their values, so that no prediction depends on later labels.
        is_late = np.logical_or.accumulate(is_lost(masses[episode]))
        if should_fit and is_late.any():
            rescued = follow(_Targets(task, context, RESCUE_FACTOR * count, spare), seen)
            masses[episode, is_late] = rescued[is_late]
    return masses


class _Targets(Swarm):
    def __init__(self, task: Task, context: Contexts, count: int, rng: np.random.Generator) -> None:
        reserve(count * task.units * (16.0 * context.n + 4 * context.steps), "the particles")
        super().__init__(np.ceil(task.draw_targets(rng, count, context.n)), rng)
        self.planting = task.planting
        self.labels = context.labels[0]
        self.energy = _energy(task, context)
        self.scratch = scratch_for(context.steps, self.particles)
        self.margins = np.empty((ISLANDS, task.units, context.steps, self.particles), np.int16)

    def input_logs(self, step: int) -> Array:
        """Any unit may be the planted one, so that is drawn afresh at each step, and made the first."""
        if not self.planting:
            return super().input_logs(step)
        self._find_margins(step, step + 1)
        holds = self.margins[:, :, : step + 1] >= 0
        boosts = self.energy.log_boosts[np.abs(self.weights).sum(axis=2, dtype=np.int16)]
        earlier = boosts * holds[:, :, :step].sum(axis=2, dtype=np.int16)
        log_shares = earlier - log_sum(earlier, axis=1)[:, None]
        logs: Array = log_shares + boosts * holds[:, :, step] + math.log(1 - self.planting)
        return logs

    def move(self, step: int, costs: Array) -> tuple[Array, Array]:
        kinds = np.append(self.labels[:step], QUERY).astype(np.int64)
        self.energy = self.energy._replace(kinds=kinds, error_costs=costs.astype(np.float32))
        self._find_margins(0, step + 1)
        uniform, directions = self.dice()
        starts = self.rng.integers(DICE, size=(ISLANDS, self.sweeps, *self.weights.shape[1:3]))
        dice = Dice(directions, -np.log(uniform).astype(np.float32), starts)
        ones = np.empty((ISLANDS, self.sweeps, 3, self.particles), np.int16)
        work = dice.starts.size * self.particles * len(self.labels)
        sweep(Population(self.weights, self.margins), self.energy, dice, self.scratch, ones, work=work)
        errors = np.stack([ones[:, :, 0], int(self.labels[:step].sum()) - ones[:, :, 1]])
        return errors, ones[:, :, QUERY] > 0

    def _find_margins(self, start: int, stop: int) -> None:
        work = self.weights.size * (stop - start)
        find_margins(Population(self.weights, self.margins), self.energy, start, stop, work=work)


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
