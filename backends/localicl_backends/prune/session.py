"""Answers from the cubes that the search kept, once what it left out is within the tolerance."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from localicl.arrays import Array
from localicl.caching import cached_property
from localicl.compile.formula import Formula
from localicl.compile.probes import Probes, normalised
from localicl.engine.backend import Backend
from localicl.engine.session import ROUNDINGS_EACH, UNIT_ROUNDOFF, Precision, Session
from localicl.engine.workload import Cost, Effort, Workload
from localicl.numbers import DECIMALS, Rounded
from localicl.runtime.kernels import SCALAR_PACE
from localicl_backends.prune import cubes
from localicl_backends.prune.cost import setup_seconds, step_seconds
from localicl_backends.prune.deepening import Deepening
from localicl_backends.prune.kept import LEAST_MISSING, Kept
from localicl_backends.prune.kernels import descend
from localicl_backends.prune.rules import FINE, in_bits, prices_of, scale_of

#: After a limit, the answer may take about so many seconds.
SALVAGE_SECONDS = 0.1
#: With no constraint to rule any out, an exact answer visits every description, so it is refused past this.
MOST_EXACT_BITS = 20
#: Asks only that something is kept.
ANY_BOUNDS = Workload(tolerance=1.0)


class PruneSession(Session):
    def __init__(
        self, backend: Backend, formula: Formula, seed: int, search: Deepening | None = None
    ) -> None:
        super().__init__(backend, formula, seed)
        self._search = search or Deepening(formula)
        #: What answers in place of the search's result, after a limit has cut that short.
        self._salvaged: Kept | None = None
        #: The last arguments and result of `_ranking`.
        self._ranked: tuple[tuple[Kept, int], tuple[Array, Array]] | None = None

    @cached_property
    def _chances(self) -> Array:
        weights = self.formula.weights
        table = [[weight / sum(pair) for weight in pair] for pair in weights.pairs]
        return np.array(table).reshape(-1, 2)[weights.index]

    @property
    def _known(self) -> Kept | None:
        return self._salvaged or self._search.kept

    @property
    def _kept(self) -> Kept:
        if not self._known:
            self.expect(Workload())
        assert self._known
        return self._known

    @property
    def missing(self) -> float:
        return self._known.missing if self._known else 1.0

    @property
    def rounding(self) -> float:
        free = self._known.most_free if self._known else self.formula.n
        prices = self.formula.n + len(self.formula.soft)
        # Both terms of a share are off, by the free bits' chances and by the last digit of each price.
        return cubes.ROUNDING + 2 * (ROUNDINGS_EACH * free * UNIT_ROUNDOFF + prices * FINE)

    def _ranking(self, count: int) -> tuple[Array, Array]:
        """The heaviest of the descriptions kept, and their prices."""
        if not self._ranked or self._ranked[0] != (self._kept, count):
            priors = in_bits(prices_of(self.formula.weights, sum))
            self._ranked = (self._kept, count), cubes.ranking(self._kept, priors, count)
        return self._ranked[1]

    def _goal(self, workload: Workload) -> float | None:
        goal = self._search.goal_for(0.0 if workload.exact else workload.tolerance)
        formula = self.formula
        if goal == math.inf and len(formula.soft) and not len(formula.hard) and formula.n > MOST_EXACT_BITS:
            raise self.unsuitable(f"be exact under noise past {MOST_EXACT_BITS} bits; try auto")
        if goal is not None or not workload.best:
            return goal
        prices = self._ranking(workload.best)[1]
        return self._search.goal_above(-float(prices[-1]) if len(prices) == workload.best else -math.inf)

    def cost(self, workload: Workload) -> Cost:
        is_exact = workload.exact or workload.tolerance <= LEAST_MISSING
        if is_exact or workload.episodes or not len(self.formula.soft):
            return Cost()
        search = self._search
        cores = workload.cores
        cost = Cost(effort=Effort.BOUNDING, spent=step_seconds(search.steps) / cores)
        goal = self._goal(workload)
        if goal is None:
            steps = self._kept.count * _asking_steps(workload)
            steps += 0 if self._kept.is_listed else search.records[-1].steps
            note = f"bounds all but {self._kept.count:,} of the cubes"
            return replace(cost, seconds=step_seconds(steps) / cores, note=note)
        setup = 0.0 if search.steps else setup_seconds(self.formula)

        def seconds(steps: float) -> float:
            return setup + step_seconds(steps) / cores + (0.0 if workload.draws else descend.delay(steps))

        return replace(
            cost,
            seconds=seconds(search.steps_left(goal)),
            note="bounds the unlikely descriptions",
            is_firm=False,
            next_step=seconds(search.next_steps),
        )

    def advance(self, workload: Workload, seconds: float) -> None:
        self._salvaged = None
        if (goal := self._goal(workload)) is not None:
            self._search.round(goal)

    def expect(self, workload: Workload) -> None:
        self._salvaged = None
        while (goal := self._goal(workload)) is not None:
            self._search.round(goal)

    def salvage(self, workload: Workload) -> bool:
        if workload.best or workload.exact:
            return False
        pace = step_seconds(1) if cubes.add_tallies.is_native else SCALAR_PACE
        self._salvaged = self._search.best_so_far(int(SALVAGE_SECONDS / pace) // _asking_steps(workload) + 1)
        return self._salvaged is not None

    def updated(self, formula: Formula) -> Session | None:
        search = self._search.updated(formula)
        return PruneSession(self.backend, formula, self.seed, search) if search else None

    def is_zero(self) -> bool:
        if not len(self.formula.hard) or (self._known and self._known.count):
            return False
        self.expect(ANY_BOUNDS)
        return not self._kept.count

    def total(self) -> int:
        self.expect(Workload(exact=True))
        return sum(cubes.exact_total(batch, self.formula) for batch in self._kept)

    def log_total(self) -> float:
        return self._kept.log_total + scale_of(self.formula).log2()

    def rounded_total(self) -> Rounded:
        return Rounded(DECIMALS.multiply(self._kept.total, scale_of(self.formula).rounded()), self.rounding)

    def tally(self, probes: Probes, precision: Precision) -> Array:
        if precision is not Precision.FLOAT:
            raise self.unsuitable("give fractions; try auto")
        return normalised(probes, cubes.tally(self._kept, self._kept.shift, self._chances, probes))

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        return cubes.draw(self._kept, self._kept.shift, self._chances, count, rng)

    def most_probable(self, count: int) -> Array:
        self.expect(replace(ANY_BOUNDS, best=count))
        return self._ranking(count)[0].copy()


def _asking_steps(workload: Workload) -> int:
    """For each cube."""
    return cubes.TALLY_STEPS * (1 + (len(workload.queries.bits) if workload.queries else 0))
