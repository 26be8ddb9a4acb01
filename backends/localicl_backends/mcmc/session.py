"""Estimates by parallel tempering, for problems past exact reach. `auto` never chooses it."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from localicl.arrays import Array
from localicl.compile.formula import Formula
from localicl.compile.propagate import Network, network_of
from localicl.engine.arithmetic import log_numbers
from localicl.engine.protocol import Capabilities, Engine
from localicl.engine.sat import is_satisfiable
from localicl.engine.session import Estimates, Session
from localicl.engine.workload import Step, Workload
from localicl.errors import BackendFailed
from localicl.model.functions import Functions
from localicl.runtime.kernels import Kernel
from localicl.runtime.limits import checkpoint, reserve
from localicl.runtime.threads import slices, spread

#: Each chain's run is cut into this many batches, which show whether it has settled.
BATCHES = 8
FIRST_SWEEPS = 64
#: Chains agree if R-hat is below this for every bit, every query and the number of errors.
MAX_R_HAT = 1.05


@dataclass(frozen=True)
class Mcmc(Engine):
    """Tempered Markov chains: an estimate with a standard error, and no guarantee.

    Runs double in length until the chains agree and no standard error exceeds `tolerance`, or
    until `max_sweeps`. If the chains then disagree, it fails.
    """

    name = "mcmc"
    capabilities = Capabilities("estimate", weights=True, totals=False, samples=False)
    chains: int = 8
    tolerance: float = 0.01
    max_sweeps: int = 16384

    def __post_init__(self) -> None:
        if not (self.chains >= 4 and self.tolerance > 0 and self.max_sweeps >= 8 * FIRST_SWEEPS):
            raise ValueError(f"need chains >= 4, tolerance > 0 and max_sweeps >= {8 * FIRST_SWEEPS}")

    def open(self, formula: Formula, seed: int) -> Session:
        return McmcSession(self, formula, seed)


class Chain:
    """A ladder of replicas, from the prior (beta = 0) to the posterior (beta = 1)."""

    def __init__(self, formula: Formula, net: Network, rng: np.random.Generator) -> None:
        self.formula, self.net, self.rng = formula, net, rng
        weights, penalty, _ = log_numbers(formula)
        self.pulls, functions = (weights[:, 1] - weights[:, 0]) * math.log(2), formula.functions
        # A hard function may be broken at a price, so that chains can move. Such states are not counted.
        soft, pull = -penalty[0] * math.log(2), np.abs(self.pulls).max(initial=0)
        hard = math.log(len(formula.hard) + 1) + 2 + pull + soft * math.sqrt(len(formula.soft))
        self.costs = np.repeat([hard, soft], [len(formula.hard), len(formula.soft)])
        rungs = int(min(6 + 1.5 * math.sqrt(min(formula.n, len(functions))), 48))
        self.betas = np.linspace(0, 1, rungs) ** 2
        self.states = (rng.logistic(size=(rungs, formula.n)) < self.pulls).astype(np.uint8)
        self.cells = np.array([functions.cells(state) for state in self.states])
        self.energies = (1 - functions.values[self.cells]) @ self.costs
        self.holders, self.work = np.arange(rungs), rungs * (12.0 * formula.n + 4 * len(net.bits))

    def run(self, sweeps: int, queries: Functions) -> tuple[Array, Array, Array]:
        """For each batch: the states counted, and the sums and sums of squares of what is watched."""
        rungs, n = self.states.shape
        refused, counts = np.zeros(rungs - 1), np.zeros((BATCHES, 1))
        sums, squares = np.zeros((2, BATCHES, len(queries) + n + 1))
        for batch in range(BATCHES):
            for first, last in slices(sweeps // BATCHES, (2 * self.work + 20 * len(queries.bits)) * sweeps):
                checkpoint()
                noise = self.rng.random((last - first, rungs, n + 1))
                draws, arrays = (
                    np.empty((last - first, n), np.uint8),
                    (self.states, self.cells, self.energies),
                )
                setup = (self.net, self.costs, self.pulls, self.betas, self.holders)
                _temper(*setup, *arrays, noise, draws, refused, work=self.work * sweeps)
                draws = draws[self.formula.hard.evaluate(draws).all(axis=1)]
                errors = (1.0 - self.formula.soft.evaluate(draws)).sum(axis=1)
                counts[batch] += len(draws)
                sums[batch] += np.concatenate(
                    [queries.evaluate(draws).sum(axis=0), draws.sum(axis=0), [errors.sum()]]
                )
                squares[batch, -1] += errors @ errors
        squares[:, :-1] = sums[:, :-1]
        # Space the rungs so that each swap is refused equally often.
        barrier = np.append(0, (refused / sweeps + 0.01).cumsum())
        self.betas = np.interp(np.linspace(0, barrier[-1], rungs), barrier, self.betas)
        return counts, sums, squares


@Kernel
def _temper(
    net: Network,
    costs: Array,
    pulls: Array,
    betas: Array,
    holders: Array,
    states: Array,
    cells: Array,
    energies: Array,
    noise: Array,
    draws: Array,
    refused: Array,
) -> None:
    """Heat-bath sweeps of every replica, then swaps of even and odd neighbours in turn."""
    n = len(pulls)
    for sweep in range(len(noise)):
        for rung in range(len(betas)):
            replica = holders[rung]
            state, cell, chances = states[replica], cells[replica], noise[sweep, rung]
            for bit in range(n):
                uses, sign, change = (
                    net.uses[net.use_starts[bit] : net.use_starts[bit + 1]],
                    1 - 2 * int(state[bit]),
                    0.0,
                )
                for use in range(len(uses)):
                    f, step = uses[use, 0], sign * (uses[use, 2] - uses[use, 1])
                    change += costs[f] * (float(net.values[cell[f]]) - float(net.values[cell[f] + step]))
                if chances[bit] * (1 + math.exp(min(betas[rung] * change - sign * pulls[bit], 700))) < 1:
                    state[bit] ^= 1
                    energies[replica] += change
                    for use in range(len(uses)):
                        cell[uses[use, 0]] += sign * (uses[use, 2] - uses[use, 1])
        for rung in range(len(betas) - 1):
            hot, cold = holders[rung], holders[rung + 1]
            chance = math.exp(min((betas[rung + 1] - betas[rung]) * (energies[cold] - energies[hot]), 0))
            refused[rung] += 1 - chance
            if (rung + sweep) % 2 and noise[sweep, rung, n] < chance:
                holders[rung], holders[rung + 1] = cold, hot
        for bit in range(n):
            draws[sweep, bit] = states[holders[-1], bit]


class McmcSession(Session):
    backend: Mcmc

    def plan(self, workload: Workload) -> list[Step]:
        return [self.step(note=f"{self.backend.chains} chains of up to {self.backend.max_sweeps} sweeps")]

    def is_zero(self) -> bool:
        return not is_satisfiable(self.formula)

    def estimates(self, queries: Functions) -> Estimates:
        options, formula, net = self.backend, self.formula, network_of(self.formula)
        reserve(options.chains * 48.0 * (formula.n + 8 * len(formula.functions)), "the chains")
        chains = [Chain(formula, net, rng) for rng in np.random.default_rng(self.seed).spawn(options.chains)]
        sweeps, r_hat, error = FIRST_SWEEPS, math.inf, np.ones(1)
        while sweeps <= options.max_sweeps:
            work = options.chains * sweeps * chains[0].work
            runs = spread(f"{sweeps} sweeps", lambda chain: chain.run(sweeps, queries), chains, work)  # noqa: B023
            counts, sums, squares = map(np.array, zip(*runs))
            # Each run is the warm-up of the next, and the first three are nothing else.
            if sweeps >= 8 * FIRST_SWEEPS and counts.min() >= 2:
                means, error, r_hat = _summary(counts, sums, squares)
                is_last = 2 * sweeps > options.max_sweeps
                if r_hat < MAX_R_HAT and (is_last or error[:-1].max(initial=0) <= options.tolerance):
                    p, error = means[: len(queries)], error[: len(queries)]
                    error = np.maximum(error, 1 / counts.sum()) * (queries.constants < 0)
                    facts = {
                        "r_hat": r_hat,
                        "chains": options.chains,
                        "sweeps": sweeps,
                        "mean_errors": means[-1],
                    }
                    return Estimates(
                        p, (p - 2 * error).clip(0), (p + 2 * error).clip(0, 1), None, error, facts
                    )
            sweeps *= 2
        raise BackendFailed(
            f"mcmc: the chains still disagree after {sweeps // 2} sweeps (R-hat {r_hat:.3g}, standard error "
            f"{error[:-1].max(initial=0):.2g}), so there is no estimate; "
            f"try more, as in mcmc:max_sweeps={4 * sweeps}"
        )


def _summary(counts: Array, sums: Array, squares: Array) -> tuple[Array, Array, float]:
    """The means, their standard errors, and the largest split R-hat, from (chains, batches, watched) sums."""
    means, chains = sums.sum(axis=(0, 1)) / counts.sum(), len(counts)
    by_chain = (sums.sum(axis=1) / counts.sum(axis=1)).std(axis=0, ddof=1) / math.sqrt(chains)
    by_batch = (sums / counts).std(axis=(0, 1), ddof=1) / math.sqrt(chains * BATCHES)
    halves = [array.reshape(2 * chains, BATCHES // 2, -1).sum(axis=1) for array in (counts, sums, squares)]
    centres = halves[1] / halves[0]
    # The floor keeps a rare value, which one chain happened to visit, from counting as disagreement.
    within = (halves[2] / halves[0] - centres**2).mean(axis=0) + 1e-3
    return (
        means,
        np.maximum(by_chain, by_batch),
        float(np.sqrt(1 + centres.var(axis=0, ddof=1) / within).max()),
    )
