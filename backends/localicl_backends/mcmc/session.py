"""Running chains from far apart until they agree, and saying how far they can be trusted."""

from __future__ import annotations

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.caching import cached_property
from localicl.engine.session import Estimates, Session
from localicl.engine.workload import Step, Workload
from localicl.errors import BackendFailed
from localicl.model.functions import UNSET, Functions
from localicl.runtime.limits import reserve
from localicl.runtime.threads import spread
from localicl_backends.mcmc import FEWEST_SWEEPS, Mcmc
from localicl_backends.mcmc.chains import Chain, rung_count, sweep_work
from localicl_backends.mcmc.kernels import HARD, Moves
from localicl_backends.mcmc.landscape import Terrain
from localicl_backends.mcmc.parities import Code
from localicl_backends.mcmc.starts import good_descriptions

#: The first run's length. Each run is the warm-up of the next.
FIRST_SWEEPS = 32
#: Each chain's run is cut into this many batches, which show whether it has settled.
BATCHES = 8
#: Chains agree if split R-hat is below this for every bit, every query and the number of errors.
MAX_R_HAT = 1.05
#: This is added to each variance in R-hat, so that a rare value that one chain met is no disagreement.
LEAST_VARIANCE = 1e-3
#: An interval reaches so many standard errors each way, since a label that it settles must not be wrong.
REACH = 5
#: The steps that a draw costs for each literal that is read on it. It also keeps a slice's arrays small.
READING_WORK = 50


class Sums(NamedTuple):
    """Over the draws of each batch. What is watched is the queries, the bits and the number of errors."""

    #: (batches, 1) How many draws met the hard functions. Only those are summed.
    counts: Array
    #: (batches, watched)
    values: Array
    squares: Array


class McmcSession(Session):
    backend: Mcmc

    def plan(self, workload: Workload) -> list[Step]:
        note = f"{self.backend.chains} chains of up to {self.backend.max_sweeps} sweeps"
        return [self.step(memory=self._memory, note=note)]

    @cached_property
    def _terrain(self) -> Terrain:
        return Terrain(self.formula)

    @cached_property
    def _code(self) -> Code:
        return Code(self._terrain)

    @cached_property
    def _optima(self) -> list[Array]:
        reserve(self._memory, "the chains")
        return good_descriptions(self._terrain, self._code, np.random.default_rng([self.seed, 0]))

    @property
    def _memory(self) -> float:
        functions, chains = self.formula.functions, self.backend.chains
        replicas = chains * rung_count(self._terrain) * (self.formula.n + 8.0 * len(functions))
        guides = 24.0 * (3 * chains * self.formula.n + len(functions.bits))
        return replicas + 4 * guides + 50 * (len(functions.bits) + len(functions.values))

    def is_zero(self) -> bool:
        return bool(len(self.formula.hard)) and not self._optima

    def estimates(self, queries: Functions) -> Estimates:
        options, terrain = self.backend, self._terrain
        rng = np.random.default_rng([self.seed, 1])
        # Half of the chains start at the best descriptions, and half at draws from the prior.
        starts = [*(self._optima * options.chains)[: options.chains // 2], *[None] * options.chains]
        chains = [Chain(terrain, terrain.true_landscape, rng, start) for start in starts[: options.chains]]
        lasting = [terrain.conditionals(state) for state in self._optima[: options.chains]]
        guides = lasting
        sweeps = FIRST_SWEEPS
        while True:
            table = terrain.guide_table(guides)
            pieces = [(chain, terrain.moves(table, self._code.sets(rng))) for chain in chains]
            work = len(chains) * sweeps * sweep_work(terrain)
            runs = spread(f"{sweeps} sweeps", partial(self._run, queries, sweeps), pieces, work)
            sums = Sums(*map(np.array, zip(*runs)))
            is_last = 2 * sweeps > options.max_sweeps
            r_hat = _r_hat(sums) if sweeps >= FEWEST_SWEEPS else math.inf
            if r_hat < MAX_R_HAT:
                means, errors = _means(sums)
                if is_last or errors[:-1].max(initial=0) <= options.tolerance:
                    facts = {
                        "r_hat": r_hat,
                        "chains": len(chains),
                        "sweeps": sweeps,
                        "mean_errors": float(means[-1]),
                    }
                    return _estimates(queries, means, errors, facts)
            if is_last:
                raise BackendFailed(
                    f"mcmc: the chains still disagree after {sweeps} sweeps (R-hat {r_hat:.3g}), so there is "
                    f"no estimate; try more, as in mcmc:max_sweeps={8 * sweeps}"
                )
            ones = sums.values[:, :, len(queries) : -1].sum(axis=1)
            averages = np.log((ones + 0.5) / (sums.counts.sum(axis=1) - ones + 0.5))
            guides = [*lasting, *averages, *(terrain.conditionals(chain.state) for chain in chains)]
            sweeps *= 2

    def _run(self, queries: Functions, sweeps: int, piece: tuple[Chain, Moves]) -> Sums:
        chain, moves = piece
        soft = self.formula.soft
        counts = np.zeros((BATCHES, 1))
        values = np.zeros((BATCHES, len(queries) + self.formula.n + 1))
        squared_errors = np.zeros(BATCHES)
        reading = READING_WORK * (len(queries.bits) + len(soft.bits))
        for batch in range(BATCHES):
            for draws, energies in chain.run(moves, sweeps // BATCHES, reading):
                draws = draws[energies[:, HARD] == 0]
                errors = (1.0 - soft.evaluate(draws)).sum(axis=1)
                counts[batch] += len(draws)
                values[batch] += np.column_stack([queries.evaluate(draws), draws, errors]).sum(axis=0)
                squared_errors[batch] += errors @ errors
        chain.tune()
        return Sums(counts, values, np.column_stack([values[:, :-1], squared_errors]))


def _r_hat(sums: Sums) -> float:
    """The largest over all that is watched, with each chain split in halves. Arrays have a row a chain."""
    if sums.counts.min() < 2:
        return math.inf
    counts, values, squares = (array.reshape(-1, BATCHES // 2, array.shape[-1]).sum(axis=1) for array in sums)
    means = values / counts
    within = (squares / counts - means**2).mean(axis=0) + LEAST_VARIANCE
    return float(np.sqrt(1 + means.var(axis=0, ddof=1) / within).max())


def _means(sums: Sums) -> tuple[Array, Array]:
    """With their standard errors, from the spread of the chains or of the batches, whichever is more."""
    chains = len(sums.counts)
    by_chain = (sums.values.sum(axis=1) / sums.counts.sum(axis=1)).std(axis=0, ddof=1) / math.sqrt(chains)
    by_batch = (sums.values / sums.counts).std(axis=(0, 1), ddof=1) / math.sqrt(chains * BATCHES)
    draws = sums.counts.sum()
    return sums.values.sum(axis=(0, 1)) / draws, np.maximum(np.maximum(by_chain, by_batch), 1 / draws)


def _estimates(queries: Functions, means: Array, errors: Array, facts: dict[str, float]) -> Estimates:
    p = means[: len(queries)]
    errors = np.where(queries.constants == UNSET, errors[: len(queries)], 0)
    return Estimates(p, (p - REACH * errors).clip(0), (p + REACH * errors).clip(0, 1), None, errors, facts)
