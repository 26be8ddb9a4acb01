"""Estimated masses for any local class and prior. A particle is a description."""

from __future__ import annotations

import math

import numpy as np

from localicl.arrays import Array, distinct
from localicl.compile.formula import likelihood, prior_formula
from localicl.errors import BackendUnsuitable
from localicl.experiments.smc.driver import DICE, ISLANDS, Labels, Swarm, follow
from localicl.experiments.smc.flips import NO_BIT, Costs, Moves, Rules, Scratch, flip
from localicl.learners.posterior import Posterior
from localicl.model.functions import Functions
from localicl.model.problem import Problem
from localicl.runtime.limits import checkpoint, reserve

#: The cost of breaking one of the prior's constraints, which no move can make up for.
CONSTRAINT_COST = 2.0**12


def episode_masses(prior: Posterior, episode: Problem, particles: int, rng: np.random.Generator) -> Array:
    """The (steps, 2, islands) masses, up to a factor for each step. `prior` has seen no example."""
    if episode.input_likelihoods:
        raise BackendUnsuitable("particles take no class whose inputs are evidence; use the backend mcmc")
    chances = likelihood(episode)[0]
    _, firsts, kinds = np.unique(chances.index, return_index=True, return_inverse=True)
    labels = Labels(episode.labels, kinds, chances.take(firsts).logs() * math.log(2))
    return follow(_Descriptions(prior, episode, labels, particles // ISLANDS * ISLANDS, rng), labels)


class _Descriptions(Swarm):
    """The rules are the prior's constraints, and then each example's agreement with its label."""

    def __init__(
        self, prior: Posterior, episode: Problem, labels: Labels, count: int, rng: np.random.Generator
    ) -> None:
        formula = prior_formula(episode)
        functions = Functions.join([formula.hard, episode.examples.agreeing(episode.labels)])
        # Bits that nothing reads are left out.
        used = distinct(functions.bits)
        renumbered = np.zeros(episode.n, np.int64)
        renumbered[used] = np.arange(len(used))
        reserve(count * (6.0 * len(used) + len(functions)), "the particles")
        super().__init__(prior.sample(count, rng)[:, None, used], rng)

        self.labels = labels
        self.constraints = len(formula.hard)
        self.rules = Rules.of(functions.renamed(renumbered), len(used))
        zero, one = formula.weights.logs()[used].T * math.log(2)
        self.bit_costs = (zero - one).astype(np.float32)
        # A row for each kind of label, then one for the constraints, which never fail, and the query's.
        self.rows = np.append(np.full(self.constraints, len(labels.log_chances)), labels.kinds)
        tallies = np.empty((len(functions), self.particles), np.int32)
        self.scratch = Scratch(tallies, np.empty_like(tallies[0]), np.empty(self.particles, np.float32))

    def move(self, step: int, costs: Array) -> tuple[Array, Array]:
        failures = np.append(costs, CONSTRAINT_COST)[self.rows[: self.constraints + step]]
        own = Costs(self.bit_costs, failures.astype(np.float32), self.rows)
        uniform, _ = self.dice()
        allowances = np.log(uniform / (1 - uniform)).astype(np.float32)
        counts = np.zeros((ISLANDS, self.sweeps, len(costs) + 2, self.particles), np.float32)
        work = self.sweeps * self.particles * len(self.rules.readers)
        for island, bits in enumerate(self.weights[:, 0]):
            checkpoint()
            flipped = self._flipped()
            moves = Moves(flipped, allowances, self.rng.integers(DICE, size=flipped.shape[:2]))
            flip(bits, moves, self.rules, own, self.scratch, counts[island], work=work)
        agrees = counts[:, :, -1] == 0
        return np.moveaxis(counts[:, :, :-2], 2, 0), agrees == self.labels.values[step]

    def _flipped(self) -> Array:
        """Each bit alone and, under constraints such as a size, also with another at random."""
        n = len(self.bit_costs)
        bits = np.tile(np.arange(n), (self.sweeps, 1))
        alone = np.stack([bits, np.full_like(bits, NO_BIT)], axis=2)
        if not self.constraints:
            return alone
        return np.concatenate([alone, np.stack([bits, self.rng.permuted(bits, axis=1)], axis=2)], axis=1)
