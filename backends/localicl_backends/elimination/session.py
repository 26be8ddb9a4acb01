"""Variable elimination, with its messages reused across queries, marginals and draws."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.caching import cached_property
from localicl.compile.formula import Formula
from localicl.compile.order import least_width
from localicl.compile.probes import Probes, probes_of
from localicl.engine.arithmetic import Arithmetic, Demand, ScaledTotal, expected_bits
from localicl.engine.backend import Backend
from localicl.engine.session import Precision
from localicl.engine.workload import Cost, Workload
from localicl.errors import OutOfReach
from localicl.model.functions import UNSET
from localicl.numbers import Factored
from localicl.runtime.limits import available, budget
from localicl_backends.elimination import cost, descriptions, messages, rounding
from localicl_backends.elimination.decimals import Decimals, Itinerary
from localicl_backends.elimination.kernels.tree import MAX_WIDTH
from localicl_backends.elimination.layout import Layout
from localicl_backends.elimination.orders import PLANNING_SHARE, OrderSearch
from localicl_backends.elimination.tables import Tables
from localicl_backends.elimination.transfer import total_by_blocks
from localicl_backends.shared.conditioned import ReusableSession
from localicl_backends.shared.semiring import is_logarithmic
from localicl_backends.shared.timings import SECONDS
from localicl_backends.shared.underflow import scaled_product

#: Below this width, a pass in floats is made before the engine is chosen, to tell the number of primes.
SIZING_WIDTH = 20
_TOO_WIDE = Cost(note=f"width over {MAX_WIDTH}")


class Preparation(NamedTuple):
    seconds: float
    take: Callable[[], object]


class EliminationSession(ReusableSession):
    def __init__(self, backend: Backend, formula: Formula, seed: int) -> None:
        super().__init__(backend, formula, seed)
        self._orders: OrderSearch | None = None
        #: Those of the best layout so far.
        self._tables: Tables | None = None

    @property
    def tables(self) -> Tables:
        if not self._tables:
            self.expect(Workload())
        if not self._tables:
            raise OutOfReach(f"elimination found no order of width {MAX_WIDTH} or less; try auto")
        return self._tables

    @property
    def layout(self) -> Layout:
        return self.tables.layout

    def cost(self, workload: Workload) -> Cost:
        if workload.episodes:
            return Cost()
        if self._least_width > MAX_WIDTH:
            return _TOO_WIDE
        floor = cost.least_seconds(self.formula, self._least_width, workload)
        if not self._orders:
            return Cost(next_step=PLANNING_SHARE * self._layout_seconds, floor=floor)
        next_step = self._preparation(self._orders, workload).seconds
        tables = self._tables
        if not tables:
            return replace(_TOO_WIDE, next_step=next_step, floor=floor)
        probes = _wide_probes(workload)
        prober = tables.prober_of(probes) if probes else None
        bits = self._exact_bits(tables, probes) if workload.exact else 0.0
        blocks = tables.blocks if workload.exact and tables.is_sized and not workload.queries else None
        done = cost.Progress(
            bool(tables.floats), tables.is_calibrated_for(prober), tables.support, bits, blocks
        )
        seconds, memory = cost.estimate(tables.layout, workload, prober, done)
        return Cost(seconds, memory, f"width {tables.layout.width}", next_step=next_step, floor=floor)

    @cached_property
    def _least_width(self) -> int:
        return least_width(self.formula.functions, self.formula.n)

    def _exact_bits(self, tables: Tables, probes: Probes | None) -> float:
        """The length of the longest integer in the answer, or a guess at it."""
        if not tables.is_sized:
            return expected_bits(self.formula)
        return tables.tally_bits(probes) if probes else float(tables.root_bits.max(initial=0))

    @property
    def _layout_seconds(self) -> float:
        return len(self.formula.functions.literals) * SECONDS["elimination.literal"]

    def _preparation(self, orders: OrderSearch, workload: Workload) -> Preparation:
        """The quickest of the steps that may yet lower the cost."""
        steps = [Preparation(orders.next_seconds(workload.draws), orders.improve)]
        tables = self._tables
        if not tables:
            return steps[0]
        layout = tables.layout
        if len(self.formula.hard) and not tables.is_support_sought and _wide_probes(workload):
            steps.append(Preparation(PLANNING_SHARE * cost.seeking_seconds(layout), tables.seek_support))
        if workload.exact and not tables.is_sized and layout.width < SIZING_WIDTH:
            sizing = layout.work * SECONDS["elimination.step"]
            steps.append(Preparation(PLANNING_SHARE * sizing, self.factor_bits))
        return min(steps, key=lambda step: step.seconds)

    def advance(self, workload: Workload, seconds: float) -> None:
        if self._orders:
            self._preparation(self._orders, workload).take()
        else:
            self._orders = OrderSearch(self.formula)
        best = self._orders.best
        if best and not (self._tables and self._tables.layout is best):
            self._tables = Tables(best)

    def pass_demand(self, is_total: bool) -> Demand:
        layout = self.layout
        if is_total:
            return Demand(layout.work, cost.pass_bytes(layout, layout.overlaid))
        return Demand((1 + messages.DOWNWARD_STEPS) * layout.work, 2 * cost.pass_bytes(layout, layout.apart))

    @cached_property
    def _constant(self) -> Factored | None:
        """The weight of the soft functions that have only one value. None if a hard one is always 0."""
        formula = self.formula
        return None if (formula.hard.constants == 0).any() else formula.penalties.at(formula.soft.constants)

    def is_zero(self) -> bool:
        return bool(len(self.formula.hard)) and (self._constant is None or self.tables.is_zero)

    def scaled_total(self) -> ScaledTotal:
        if self._constant is None:
            return ScaledTotal(0.0, 0, 0.0)
        floats = self.tables.sent_up()
        totals = self.tables.totals
        mantissa, exponent = scaled_product(np.exp(totals) if is_logarithmic(floats.arithmetic) else totals)
        exponent += int(floats.exponents.sum())
        return ScaledTotal(mantissa, exponent, rounding.total_error(self.layout, floats))

    @property
    def scale(self) -> Factored:
        formula = self.formula
        varying = formula.penalties.take(formula.soft.constants == UNSET)
        return formula.weights.largest * varying.largest * (self._constant or Factored())

    @property
    def rounding(self) -> float:
        return self._tables.rounding if self._tables else 0.0

    def factor_bits(self) -> Array:
        """The factors are the totals of the trees."""
        return self.tables.root_bits

    def tally_bits(self, probes: Probes) -> float:
        return self.tables.tally_bits(probes)

    def factors(self, arithmetic: Arithmetic) -> Array:
        addresses = self.layout.overlaid
        pool = messages.sent_up(self.layout, arithmetic, addresses).pool
        totals: Array = pool[addresses.starts[self.tables.roots]]
        return totals

    @cached_property
    def constant(self) -> int:
        return int(self._constant.exact()) if self._constant else 0

    def total(self) -> int:
        if self._constant is None or self.is_zero():
            return 0
        cores = budget().jobs
        by_primes = cost.residue_seconds(self.layout, self.factor_bits().max(initial=0), cores)
        blocks = self.tables.blocks
        if blocks and blocks.seconds(cores) < by_primes:
            return self.constant * total_by_blocks(self.layout, blocks)
        return super().total()

    def marginal_pass(self, arithmetic: Arithmetic) -> Array:
        return self.tables.marginals(arithmetic)

    def tally_pass(self, probes: Probes, arithmetic: Arithmetic) -> Array:
        return self.tables.tallies(probes, arithmetic)

    def exactly(self, probes: Probes, precision: Precision, merged: Callable[[Array], Array]) -> Array:
        """Where decimals will do, they are taken if they are quicker than a pass for each prime."""
        if precision is Precision.DECIMAL:
            prober = self.tables.prober_of(probes)
            itinerary = Itinerary(prober)
            work, memory = itinerary.demand
            by_primes = cost.exact_queries(self.layout, prober, self.tally_bits(probes), budget().jobs)
            if work * SECONDS["decimal.product"] < by_primes.seconds and memory < available():
                return merged(Decimals(itinerary).tallies(prober.probes))
        return super().exactly(probes, precision, merged)

    def tally_seconds(self, probes: Probes) -> float:
        tables = self.tables
        prober = tables.prober_of(probes)
        touching = prober.demand.memory * SECONDS["elimination.byte"]
        seconds = cost.probe_seconds(prober, budget().jobs) + touching
        return min(seconds, cost.on_support(prober, tables.support).seconds) if tables.support else seconds

    def opening_seconds(self) -> float:
        tables = self._tables
        if not (tables and (tables.calibration or tables.support)):
            return 0.0
        passing = (1 + messages.DOWNWARD_STEPS) * tables.layout.work * SECONDS["elimination.step"]
        return SECONDS["elimination"] + self._layout_seconds + passing

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        return descriptions.drawn(self.layout, self.tables.sent_up(), count, rng)

    def most_probable(self, count: int) -> Array:
        return descriptions.most_probable(self.layout, count)


def _wide_probes(workload: Workload) -> Probes | None:
    """Those of the queries, unless the marginals answer them all."""
    queries = workload.queries
    return probes_of(queries) if queries and not workload.draws and (queries.widths > 1).any() else None
