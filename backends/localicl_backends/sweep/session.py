"""Each question goes to a pass over all the blocks or, if few descriptions meet the formula, to a list."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from localicl.arrays import Array
from localicl.caching import cached_property
from localicl.compile.formula import Episodes, Formula
from localicl.compile.probes import Probes
from localicl.engine.arithmetic import Arithmetic, information
from localicl.engine.backend import Backend
from localicl.engine.session import Precision, Session
from localicl.engine.workload import Cost, Workload
from localicl.model.functions import Functions
from localicl.runtime.limits import budget, reserve
from localicl_backends.shared.columns import PROBE_STEPS, from_numbers, reading_steps
from localicl_backends.shared.enumeration import Enumeration, Sums, probes_for, with_soft_bits
from localicl_backends.shared.layers import Layers
from localicl_backends.shared.listing import BYTES_EACH, ListSession
from localicl_backends.shared.timings import SECONDS
from localicl_backends.sweep import kernels
from localicl_backends.sweep.cost import PICKING_BYTES, SCRATCH_BYTES
from localicl_backends.sweep.passes import Passes

if TYPE_CHECKING:
    from localicl_backends.sweep.picking import Sampler

MAX_BITS = 42
#: The steps to put one model on the list, where sweeping a description takes about one.
LISTING_STEPS = 16
#: A list has at most so many models, and takes at most this share of the memory limit.
MOST_LISTED = 4_000_000
LIST_SHARE = 1 / 4
#: A sweep is not worth estimating if its functions and queries, times 2 to its bits or TINY_BITS, are at most
#: TINY_WORK. Each pair of weights counts as KIND_ITEMS of them.
TINY_BITS = 16
TINY_WORK = 1 << 24
KIND_ITEMS = 4
#: An exact answer under one rate is as quick, with up to so many.
CENSUS_ITEMS = 64


class SweepSession(Enumeration):
    def __init__(self, backend: Backend, formula: Formula, seed: int) -> None:
        super().__init__(backend, formula, seed)
        if formula.n > MAX_BITS:
            raise self.unsuitable(f"visit 2^{formula.n} descriptions; its limit is {MAX_BITS} bits")

    @cached_property
    def _passes(self) -> Passes:
        return Passes(self.formula)

    @cached_property
    def _census_passes(self) -> Passes:
        return self._passes if self.formula.weights.is_uniform else Passes(with_soft_bits(self.formula))

    @property
    def census_layers(self) -> Layers:
        return self._census_passes.layers

    def additions(self, is_total: bool) -> float:
        """A block's total is added up pairwise."""
        if self._passes.is_counted and self._list:
            return self._list.additions(is_total)
        sizes = self._passes.sizes
        return sizes.blocks + (sizes.layout.bits if is_total else sizes.size)

    def pass_seconds(self, probes: Probes, is_census: bool = False) -> float:
        if is_census:
            return self._census_passes.sizes.census_seconds(probes)
        return self._passes.sizes.sums_seconds(probes)

    @property
    def _listing_steps(self) -> float:
        return LISTING_STEPS + PROBE_STEPS * len(self.formula.soft)

    def _is_worth_listing(self, models: float) -> bool:
        room = min(MOST_LISTED, LIST_SHARE * budget().memory / BYTES_EACH)
        return bool(len(self.formula.hard)) and models <= min(
            (1 << self.formula.n) / self._listing_steps, room
        )

    @cached_property
    def _list(self) -> ListSession | None:
        if not self._is_worth_listing(self._passes.models):
            return None
        reserve(BYTES_EACH * self._passes.models, "the list of descriptions")
        listed = from_numbers(self._passes.model_numbers(), self.formula.n)
        return ListSession(self.backend, self.formula, self.seed, listed)

    def cost(self, workload: Workload) -> Cost:
        if workload.episodes:
            from localicl_backends.sweep.curves import curves_cost

            return curves_cost(workload.episodes, workload.cores)
        if vars(self).get("_list") and self._list:
            return self._list.cost(workload)
        formula = self.formula
        items = (
            len(formula.functions) + len(workload.queries or ()) + KIND_ITEMS * len(formula.penalties.pairs)
        )
        has_small_census = len(formula.penalties.pairs) == 1 and formula.weights.is_uniform
        is_one_pass = formula.is_plain or not workload.exact or (has_small_census and items <= CENSUS_ITEMS)
        if items << max(formula.n, TINY_BITS) <= TINY_WORK and is_one_pass:
            return Cost(SECONDS["sweep"], SCRATCH_BYTES << formula.n, f"2^{formula.n} descriptions")
        passes = self._passes
        sizes = passes.sizes
        probes = probes_for(workload)
        memory = sizes.memory(workload.cores)
        seconds = 0.0 if passes.is_counted or not len(formula.hard) else sizes.count_seconds
        models = passes.models if passes.is_counted else 2.0 ** max(formula.n - information(formula.hard), 0)
        is_picking = workload.draws or workload.best
        if workload.queries or is_picking or not formula.is_plain:
            if self._is_worth_listing(models):
                seconds += min(models, sizes.blocks) * sizes.fill_seconds
                seconds += models * (self._listing_steps + reading_steps(probes)) * SECONDS["listing.step"]
                memory += models * BYTES_EACH
            else:
                seconds += self.answer_seconds(probes, workload.exact)
                memory += self.answer_memory(probes, workload.exact)
                memory += PICKING_BYTES * sizes.blocks if is_picking else 0
        seconds = SECONDS["sweep"] + seconds / min(workload.cores, sizes.blocks)
        if not passes.is_tabulated:
            seconds += sizes.table_seconds
        if not workload.draws:
            kernel = kernels.find_models if len(formula.hard) else kernels.weigh_bins
            seconds += kernel.delay(sizes.blocks * sizes.calls(len(probes.kinds)))
        return Cost(seconds, memory, f"2^{formula.n} descriptions")

    def curves(self, episodes: Episodes) -> Array | None:
        from localicl_backends.sweep.curves import CurveSweep

        return self._list.curves(episodes) if self._list else CurveSweep(episodes).odds()

    def is_zero(self) -> bool:
        return not self._passes.models

    def total(self) -> int:
        return self._passes.models if self.formula.is_plain else super().total()

    def updated(self, formula: Formula) -> Session | None:
        return self._list.updated(formula) if self._passes.is_counted and self._list else None

    def odds(self, queries: Functions, precision: Precision) -> Array:
        return self._list.odds(queries, precision) if self._list else super().odds(queries, precision)

    def exactly(self, probes: Probes, precision: Precision, merged: Callable[[Array], Array]) -> Array:
        exactly = self._list.exactly if self._list else super().exactly
        return exactly(probes, precision, merged)

    def sums(self, probes: Probes, arithmetic: Arithmetic) -> Sums:
        return (self._list or self._passes).sums(probes, arithmetic)

    def census(self, probes: Probes) -> Array:
        return (self._list or self._census_passes).census(probes)

    @cached_property
    def _sampler(self) -> Sampler:
        from localicl_backends.sweep.picking import Sampler

        return Sampler(self._passes)

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        return (self._list or self._sampler).sample(count, rng)

    def most_probable(self, count: int) -> Array:
        from localicl_backends.sweep.picking import most_probable

        return self._list.most_probable(count) if self._list else most_probable(self._passes, count)
