"""Variable elimination, with its messages reused across queries, marginals and draws."""

from __future__ import annotations

import math

import numpy as np

from localicl.arrays import Array
from localicl.caching import cached_property
from localicl.compile.formula import Formula
from localicl.compile.probes import Probes, probes_of
from localicl.engine.arithmetic import (
    IN_LOGARITHMS,
    RESIDUES,
    Arithmetic,
    Demand,
    ScaledTotal,
    expected_bits,
    passes,
)
from localicl.engine.backend import Backend
from localicl.engine.session import Precision
from localicl.engine.workload import Cost, Workload
from localicl.errors import OutOfReach
from localicl.model.functions import UNSET, Functions
from localicl.numbers import Factored
from localicl.runtime.limits import budget
from localicl_backends.elimination import cost, descriptions, messages, rounding
from localicl_backends.elimination.kernels.tree import MAX_WIDTH, NONE, Messages
from localicl_backends.elimination.layout import Addresses, Layout
from localicl_backends.elimination.messages import Calibration
from localicl_backends.elimination.orders import OrderSearch
from localicl_backends.elimination.queries import Prober
from localicl_backends.elimination.transfer import Blocks, best_blocks, total_by_blocks
from localicl_backends.shared.conditioned import ReusableSession
from localicl_backends.shared.semiring import is_logarithmic, zero_of
from localicl_backends.shared.tallies import convolution_roundings
from localicl_backends.shared.timings import SECONDS
from localicl_backends.shared.underflow import scaled_product

#: Below this width, a pass in floats is made before the engine is chosen, to tell the number of primes.
SIZING_WIDTH = 20
#: Only this share of that pass, and of the first layout, counts as planning. The engine needs both anyway.
PLANNING_SHARE = 0.25
#: With fewer primes than this, cutting the tree into blocks is not considered.
MANY_PRIMES = 64


class EliminationSession(ReusableSession):
    def __init__(self, backend: Backend, formula: Formula, seed: int) -> None:
        super().__init__(backend, formula, seed)
        self._orders: OrderSearch | None = None
        self._forget()

    def _forget(self) -> None:
        """Drops what belongs to one layout."""
        self._floats: Messages | None = None
        self._calibration: Calibration | None = None
        self._root_bits: Array | None = None
        self._blocks: Blocks | None = None
        self._prober: tuple[Probes, Prober] | None = None
        self._convolving = 0.0

    @property
    def layout(self) -> Layout:
        if not (self._orders and self._orders.best):
            self.expect(Workload())
        if not (self._orders and self._orders.best):
            raise OutOfReach(f"elimination found no order of width {MAX_WIDTH} or less; try auto")
        return self._orders.best

    def cost(self, workload: Workload) -> Cost:
        if workload.episodes:
            return Cost()
        if not self._orders:
            return Cost(next_step=PLANNING_SHARE * self._layout_seconds)
        layout = self._orders.best
        next_step = min(self._orders.next_seconds(workload.draws), self._sizing_seconds(workload))
        if not layout:
            return Cost(note=f"width over {MAX_WIDTH}", next_step=next_step)
        queries = workload.queries
        is_probed = queries is not None and not workload.draws and (queries.widths > 1).any()
        prober = self._prober_of(probes_of(queries)) if queries and is_probed else None
        bits = 0.0
        if workload.exact:
            bits = expected_bits(self.formula) if self._root_bits is None else self._root_bits.max(initial=0)
        done = cost.Progress(bool(self._floats), bool(self._calibration), bits, self._blocks)
        seconds, memory = cost.estimate(layout, workload, prober, done)
        return Cost(seconds, memory, f"width {layout.width}", next_step=next_step)

    @property
    def _layout_seconds(self) -> float:
        return len(self.formula.functions.literals) * SECONDS["elimination.literal"]

    def _sizing_seconds(self, workload: Workload) -> float:
        layout = self._orders and self._orders.best
        if not layout or not workload.exact or self._root_bits is not None or layout.width >= SIZING_WIDTH:
            return math.inf
        return PLANNING_SHARE * layout.work * SECONDS["elimination.step"]

    def advance(self, workload: Workload, seconds: float) -> None:
        if not self._orders:
            self._orders = OrderSearch(self.formula)
        elif self._sizing_seconds(workload) < self._orders.next_seconds(workload.draws):
            self.factor_bits()
        else:
            before = self._orders.best
            self._orders.improve()
            if self._orders.best is not before:
                self._forget()

    def _sent_up(self) -> Messages:
        if self._floats is None:
            self._floats = messages.sent_up_safely(self.layout, cost.float_addresses(self.layout))
        return self._floats

    def _calibrated(self, arithmetic: Arithmetic, addresses: Addresses) -> Calibration:
        layout = self.layout
        if arithmetic.kind == RESIDUES:
            return messages.sent_down(layout, messages.sent_up(layout, arithmetic, addresses), addresses)
        if self._floats is None or self._floats.addresses is not addresses.starts:
            self._floats = self._calibration = None
            self._floats = messages.sent_up_safely(layout, addresses)
        if self._calibration is None:
            self._calibration = messages.sent_down(layout, self._floats, addresses)
            if messages.may_have_underflowed(layout, self._floats, self._calibration.spreads):
                self._floats = self._calibration = None
                self._floats = messages.sent_up(layout, IN_LOGARITHMS, addresses)
                self._calibration = messages.sent_down(layout, self._floats, addresses)
        return self._calibration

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

    @property
    def _roots(self) -> Array:
        return np.flatnonzero(self.layout.tree.parents == NONE)

    def is_zero(self) -> bool:
        if not len(self.formula.hard):
            return False
        if self._constant is None:
            return True
        floats = self._sent_up()
        return bool((floats.pool[floats.addresses[self._roots]] == zero_of(floats.arithmetic)).any())

    def scaled_total(self) -> ScaledTotal:
        if self._constant is None:
            return ScaledTotal(0.0, 0, 0.0)
        floats = self._sent_up()
        totals = floats.pool[floats.addresses[self._roots]]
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
        if self._floats is None:  # No float has been given.
            return 0.0
        spreads = self._calibration.spreads if self._calibration else 0
        return rounding.tally_error(self.layout, self._floats, spreads, self._convolving)

    def factor_bits(self) -> Array:
        """The factors are the totals of the trees."""
        if self._root_bits is None:
            layout = self.layout
            floats = self._sent_up()
            roots = self._roots
            bits = messages.taken_bits(layout, floats)[roots]
            self._root_bits = bits + messages.entry_bits(floats, floats.addresses[roots])
            if passes(self._root_bits.max(initial=0)) >= MANY_PRIMES:
                self._blocks = best_blocks(layout, float(self._root_bits.clip(0).sum()))
        return self._root_bits

    def factors(self, arithmetic: Arithmetic) -> Array:
        addresses = self.layout.overlaid
        totals: Array = messages.sent_up(self.layout, arithmetic, addresses).pool[
            addresses.starts[self._roots]
        ]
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
        is_exact = arithmetic.kind == RESIDUES
        calibration = None if is_exact else self._calibration
        calibration = calibration or self._calibrated(
            arithmetic, cost.two_way_addresses(self.layout, is_exact)
        )
        weights: Array = calibration.marginals[self.layout.ranks]
        if is_logarithmic(calibration.messages.arithmetic):
            weights = np.exp(weights - weights.max(axis=1, keepdims=True))
        return weights

    def _prober_of(self, probes: Probes) -> Prober:
        if self._prober is None or self._prober[0] is not probes:
            self._prober = probes, Prober(self.layout, probes)
        return self._prober[1]

    def tally_pass(self, probes: Probes, arithmetic: Arithmetic) -> Array:
        self._convolving = max(self._convolving, convolution_roundings(probes))
        prober = self._prober_of(probes)
        is_exact = arithmetic.kind == RESIDUES
        if is_exact or self._calibration is None:
            addresses = cost.two_way_addresses(self.layout, is_exact, prober)
        elif self._calibration.messages.addresses is self.layout.apart.starts:
            addresses = self.layout.apart
        else:
            addresses = cost.lasting_addresses(self.layout, prober)
        return prober.tallies(self._calibrated(arithmetic, addresses))

    def odds(self, queries: Functions, precision: Precision) -> Array:
        """Queries of one literal are read off the marginals, if those take less room."""
        is_exact = precision is not Precision.FLOAT
        if (queries.widths != 1).any() or cost.two_way_addresses(self.layout, is_exact) is self.layout.apart:
            return super().odds(queries, precision)
        weights = self.marginals(precision)[queries.bits]
        by_tally = np.where((queries.literals > 0)[:, None], weights, weights[:, ::-1])
        labels = queries.values.reshape(-1, 2)
        return np.stack([(by_tally * (labels == label)).sum(axis=1) for label in (0, 1)], axis=1)

    def tally_seconds(self, probes: Probes) -> float:
        work, memory = self._prober_of(probes).demand
        return work * SECONDS["elimination.step"] + memory * SECONDS["elimination.byte"]

    def opening_seconds(self) -> float:
        if self._calibration is None:
            return 0.0
        layout = self.layout
        passing = (1 + messages.DOWNWARD_STEPS) * layout.work * SECONDS["elimination.step"]
        return SECONDS["elimination"] + self._layout_seconds + passing

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        return descriptions.drawn(self.layout, self._sent_up(), count, rng)

    def most_probable(self, count: int) -> Array:
        return descriptions.most_probable(self.layout, count)
