"""Variable elimination, with its messages reused across queries, marginals and draws."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from localicl.arrays import Array, distinct, owners
from localicl.caching import cached_property
from localicl.compile.formula import Formula
from localicl.compile.probes import Probes, probes_of
from localicl.engine.arithmetic import Arithmetic, Demand, ScaledTotal, expected_bits, passes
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
from localicl_backends.elimination.orders import OrderSearch
from localicl_backends.elimination.tables import Tables
from localicl_backends.elimination.transfer import Blocks, best_blocks, total_by_blocks
from localicl_backends.shared.conditioned import ReusableSession
from localicl_backends.shared.semiring import is_logarithmic
from localicl_backends.shared.timings import SECONDS
from localicl_backends.shared.underflow import scaled_product

#: Below this width, a pass in floats is made before the engine is chosen, to tell the number of primes.
SIZING_WIDTH = 20
#: Only this share of the first layout, and of looking into it, counts as planning. The engine needs the rest.
PLANNING_SHARE = 0.25
#: With fewer primes than this, cutting the tree into blocks is not considered.
MANY_PRIMES = 64


class EliminationSession(ReusableSession):
    def __init__(self, backend: Backend, formula: Formula, seed: int) -> None:
        super().__init__(backend, formula, seed)
        self._orders: OrderSearch | None = None
        #: These three belong to the best layout so far.
        self._tables: Tables | None = None
        self._root_bits: Array | None = None
        self._blocks: Blocks | None = None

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
        if not self._orders:
            return Cost(next_step=PLANNING_SHARE * self._layout_seconds)
        next_step = min(self._preparations(self._orders, workload))
        tables = self._tables
        if not tables:
            return Cost(note=f"width over {MAX_WIDTH}", next_step=next_step)
        probes = _wide_probes(workload)
        prober = tables.prober_of(probes) if probes else None
        bits = self._exact_bits(probes) if workload.exact else 0.0
        done = cost.Progress(
            bool(tables.floats), bool(tables.calibration), tables.support, bits, self._blocks
        )
        seconds, memory = cost.estimate(tables.layout, workload, prober, done)
        return Cost(seconds, memory, f"width {tables.layout.width}", next_step=next_step)

    def _exact_bits(self, probes: Probes | None) -> float:
        """The length of the longest integer in the answer, or a guess at it."""
        if self._root_bits is None:
            return expected_bits(self.formula)
        return self.tally_bits(probes) if probes else float(self._root_bits.max(initial=0))

    @property
    def _layout_seconds(self) -> float:
        return len(self.formula.functions.literals) * SECONDS["elimination.literal"]

    def _preparations(self, orders: OrderSearch, workload: Workload) -> dict[float, Callable[[], object]]:
        """What may yet lower the cost, by the seconds that it takes."""
        steps: dict[float, Callable[[], object]] = {orders.next_seconds(workload.draws): orders.improve}
        tables = self._tables
        if not tables:
            return steps
        if len(self.formula.hard) and not tables.is_support_sought and _wide_probes(workload):
            steps[PLANNING_SHARE * cost.seeking_seconds(tables.layout)] = tables.seek_support
        if workload.exact and self._root_bits is None and tables.layout.width < SIZING_WIDTH:
            steps[PLANNING_SHARE * tables.layout.work * SECONDS["elimination.step"]] = self.factor_bits
        return steps

    def advance(self, workload: Workload, seconds: float) -> None:
        if self._orders:
            steps = self._preparations(self._orders, workload)
            steps[min(steps)]()
        else:
            self._orders = OrderSearch(self.formula)
        best = self._orders.best
        if best and not (self._tables and self._tables.layout is best):
            self._tables = Tables(best)
            self._root_bits = self._blocks = None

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
        if self._root_bits is None:
            layout = self.layout
            floats = self.tables.sent_up()
            roots = self.tables.roots
            bits = messages.taken_bits(layout, floats)[roots]
            self._root_bits = bits + messages.entry_bits(floats, floats.addresses[roots])
            if passes(self._root_bits.max(initial=0)) >= MANY_PRIMES:
                self._blocks = best_blocks(layout, float(self._root_bits.clip(0).sum()))
        return self._root_bits

    def tally_bits(self, probes: Probes) -> float:
        """A probe weighs the product of the trees that it touches."""
        layout = self.layout
        count = len(self.tables.roots)
        trees = self.tables.roots.searchsorted(layout.roots[layout.ranks[probes.bits]])
        rows, trees = np.divmod(distinct(owners(probes.starts) * count + trees), count)
        return float(np.bincount(rows, self.factor_bits()[trees]).max(initial=0))

    def factors(self, arithmetic: Arithmetic) -> Array:
        addresses = self.layout.overlaid
        pool = messages.sent_up(self.layout, arithmetic, addresses).pool
        totals: Array = pool[addresses.starts[self.tables.roots]]
        return totals

    def total(self) -> int:
        if self._constant is None or self.is_zero():
            return 0
        cores = budget().jobs
        by_primes = cost.residue_seconds(self.layout, self.factor_bits().max(initial=0), cores)
        if self._blocks and self._blocks.seconds(cores) < by_primes:
            return int(self._constant.exact()) * total_by_blocks(self.layout, self._blocks)
        return int(self._constant.exact()) * super().total()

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
        work, memory = prober.demand
        seconds = work * SECONDS["elimination.step"] + memory * SECONDS["elimination.byte"]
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
