"""Running chains from far apart until they agree, and saying how far they can be trusted."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.caching import cached_property
from localicl.engine.session import Estimates, Session
from localicl.engine.workload import Step, Workload
from localicl.errors import BackendFailed, setting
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
#: About what a chain's guides and sums take for each bit, and the shared tables for each literal and cell.
BYTES_A_BIT, BYTES_A_LITERAL = 400, 60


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
        """The replicas' bits and cells, each chain's guides and sums, and the tables that all share."""
        functions = self.formula.functions
        n = self.formula.n
        replicas = rung_count(self._terrain) * (n + 4 * len(functions))
        shared = BYTES_A_LITERAL * (len(functions.bits) + len(functions.values)) + self._code.memory
        return float(self.backend.chains * (replicas + BYTES_A_BIT * n) + shared)

    def is_zero(self) -> bool:
        return bool(len(self.formula.hard)) and not self._optima

    def estimates(self, queries: Functions) -> Estimates:
        options = self.backend
        for sweeps, sums in self._runs(queries):
            r_hat = _r_hat(sums) if sweeps >= FEWEST_SWEEPS else math.inf
            is_last = 2 * sweeps > options.max_sweeps
            if r_hat < MAX_R_HAT:
                means, errors = _means(sums)
                p = means[: len(queries)]
                errors = np.where(queries.constants == UNSET, errors[: len(queries)], 0)
                if is_last or (errors <= options.tolerance).all():
                    facts = {"r_hat": r_hat, "chains": options.chains, "sweeps": sweeps}
                    facts["mean_errors"] = float(means[-1])
                    low, high = (p - REACH * errors).clip(0, 1), (p + REACH * errors).clip(0, 1)
                    return Estimates(p, low, high, None, errors, facts)
            if is_last:
                break
        raise BackendFailed(
            f"mcmc: the chains still disagree after {sweeps} sweeps (R-hat {r_hat:.3g}), so there is no "
            f"estimate; try more, as in {setting('backend', f'mcmc:max_sweeps={8 * sweeps}')}"
        )

    def _runs(self, queries: Functions) -> Iterator[tuple[int, Sums]]:
        """Ever longer runs, each with its length, and with sums that have a row for each chain.

        Between runs the chains learn guides from each other, so that any of them can jump to where
        another is. They do so at rates in the ratio of the two places' masses.
        """
        terrain = self._terrain
        rng = np.random.default_rng([self.seed, 1])
        chains = [Chain(terrain, terrain.true_landscape, rng, start) for start in self._starts()]
        lasting = [terrain.conditionals(state) for state in self._optima[: len(chains)]]
        guides = lasting
        sweeps = FIRST_SWEEPS
        while True:
            table = terrain.guide_table(guides)
            pieces = [(chain, terrain.moves(table, self._code.sets(rng))) for chain in chains]
            work = len(chains) * sweeps * sweep_work(terrain)
            runs = spread(f"{sweeps} sweeps", partial(self._run, queries, sweeps), pieces, work)
            sums = Sums(*map(np.array, zip(*runs)))
            yield sweeps, sums
            ones = sums.values[:, :, len(queries) : -1].sum(axis=1)
            zeros = sums.counts.sum(axis=1) - ones
            averages = np.log((ones + 0.5) / (zeros + 0.5))
            guides = [*lasting, *averages, *(terrain.conditionals(chain.state) for chain in chains)]
            sweeps *= 2

    def _starts(self) -> list[Array | None]:
        """Half of the chains start at the best descriptions, and the others at draws from the prior."""
        count = self.backend.chains
        optima = self._optima
        return [optima[chain % len(optima)] if chain < count // 2 else None for chain in range(count)]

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
