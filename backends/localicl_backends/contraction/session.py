"""The formula as a tensor network, contracted in pairs, slice by slice on all cores.

Where elimination writes a table for every bit that it sums out, a matrix product sums out many at once.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial, reduce
from queue import Empty, SimpleQueue

import numpy as np

from localicl.arrays import Array
from localicl.caching import cached_property
from localicl.compile.formula import Formula
from localicl.compile.order import quick_seconds
from localicl.compile.probes import Probes
from localicl.engine.arithmetic import IN_FLOATS, Arithmetic, Demand, KernelSession, ScaledTotal
from localicl.engine.backend import Backend
from localicl.engine.session import UNIT_ROUNDOFF
from localicl.engine.workload import Cost, Effort, Workload
from localicl.errors import OutOfReach
from localicl.runtime.threads import spread, summed
from localicl_backends.contraction import cost
from localicl_backends.contraction.contractor import Contractor
from localicl_backends.contraction.kernels.annealing import anneal
from localicl_backends.contraction.slices import HOT, WORD_STEPS, Slice
from localicl_backends.contraction.sums import Sums
from localicl_backends.shared.timings import SECONDS

#: Planning keeps a set of bits for each leaf, so it is for formulas with at most so many leaves times bits.
MAX_SIZE = 2e7
#: A contraction that is longer than this, in seconds, is refused.
HOPELESS = 1e5
#: The first annealing takes this share of the expected time, and at most so many seconds.
FIRST_SHARE = 1 / 15
LONGEST_FIRST = 2e-3
#: Each annealing is this many times as long as the last.
GROWTH = 4
#: None follows one that took this share of the expected time, or so many seconds.
LAST_SHARE = 1 / 60
LONGEST_LAST = 0.1
#: For turning the bins into shares, and the like.
FINAL_ROUNDINGS = 8

Question = Callable[[Contractor, Slice, Arithmetic], Sums]


class ContractionSession(KernelSession):
    """Tensors are dropped after each question, since those of all the slices would not fit in memory."""

    def __init__(self, backend: Backend, formula: Formula, seed: int) -> None:
        super().__init__(backend, formula, seed)
        if (len(formula.functions) + formula.n) * formula.n > MAX_SIZE:
            raise self.unsuitable("plan for so many bits and functions; try auto")
        self._is_planned = False
        #: None once it is planned, if propagation finds a conflict.
        self._whole: Slice | None = None
        self._last_annealing: float | None = None
        self._roundings = 0.0
        self._idle: SimpleQueue[Contractor] = SimpleQueue()

    def _next_annealing(self, whole: Slice) -> float:
        if self._last_annealing is None:
            return min(FIRST_SHARE * whole.seconds, LONGEST_FIRST)
        is_enough = self._last_annealing >= min(LAST_SHARE * whole.seconds, LONGEST_LAST)
        return math.inf if is_enough else GROWTH * self._last_annealing

    def advance(self, workload: Workload, seconds: float) -> None:
        if not self._is_planned:
            self._whole = Slice.whole(self.formula, *cost.slice_sizes())
            self._is_planned = True
        if self._whole:
            self._last_annealing = self._next_annealing(self._whole)
            self._whole = self._whole.annealed(HOT, self._last_annealing).for_passes()

    def cost(self, workload: Workload) -> Cost:
        if workload.best or workload.episodes:
            return Cost()
        if not self._is_planned:
            ordering = quick_seconds(self.formula.functions, self.formula.n, SECONDS)
            return Cost(next_step=ordering + _delay(LONGEST_FIRST), effort=Effort.ANNEALING)
        whole = self._whole
        if not whole:
            return Cost(0)
        seconds, memory = cost.estimate(self.formula, whole, workload)
        next_step = self._next_annealing(whole)
        next_step += _delay(next_step)
        note = f"about {whole.count:.0f} slices"
        return Cost(seconds, memory, note, next_step=next_step, effort=Effort.ANNEALING)

    def _planned(self, bits: Array | None = None) -> Slice | None:
        """The whole, with a root that keeps these bits."""
        if not self._is_planned:
            self.expect(Workload())
        whole = self._whole
        if whole and bits is not None:
            whole = whole.keeping(bits)
        if whole and whole.seconds > HOPELESS:
            raise OutOfReach(f"contraction would take about {whole.seconds:.0g} s; try auto")
        return whole

    def _ask(self, question: Question, part: Slice, arithmetic: Arithmetic) -> Sums:
        """With a contractor that no other thread is using."""
        try:
            contractor = self._idle.get_nowait()
        except Empty:
            contractor = Contractor(self.formula)
        answer = question(contractor, part, arithmetic)
        self._idle.put(contractor)
        return answer

    def _sum(self, whole: Slice | None, question: Question, arithmetic: Arithmetic) -> Sums:
        """Of the answers of all the slices."""
        zero = Sums.zero(arithmetic)
        shares = whole.shares() if whole else []
        if not whole or not shares:
            return zero

        def answer(share: Slice) -> Sums:
            return reduce(
                Sums.plus, (self._ask(question, part, arithmetic) for part in share.small_ones()), zero
            )

        sums = summed("contracting", answer, shares, whole.work, add=Sums.plus)
        self._roundings = max(self._roundings, sums.roundings)
        return sums

    def pass_demand(self, is_total: bool) -> Demand:
        """Slices are made small enough for every core to have one."""
        whole = self._planned()
        return Demand(whole.work if whole else 0, 0)

    @property
    def rounding(self) -> float:
        return (self._roundings + FINAL_ROUNDINGS) * UNIT_ROUNDOFF

    def is_zero(self) -> bool:
        if not len(self.formula.hard):
            return False
        whole = self._planned()
        if not whole or whole.count == 1 or "_total" in vars(self):
            return not self._total.mantissa
        return not any(
            self._ask(Contractor.total, part, IN_FLOATS).mantissas[0] for part in whole.small_ones()
        )

    @cached_property
    def _total(self) -> ScaledTotal:
        sums = self._sum(self._planned(), Contractor.total, IN_FLOATS)
        mantissa = float(sums.mantissas[0])
        return ScaledTotal(
            mantissa, int(sums.exponents[0]) if mantissa else 0, sums.roundings * UNIT_ROUNDOFF
        )

    def scaled_total(self) -> ScaledTotal:
        return self._total

    def factors(self, arithmetic: Arithmetic) -> Array:
        return self._sum(self._planned(), Contractor.total, arithmetic).mantissas

    def marginal_pass(self, arithmetic: Arithmetic) -> Array:
        return self._sum(self._planned(), Contractor.marginals, arithmetic).relative()

    def tally_pass(self, probes: Probes, arithmetic: Arithmetic) -> Array:
        def tally(q: int) -> Array:
            whole = self._planned(probes.bits[probes.starts[q] : probes.starts[q + 1]])
            return self._sum(whole, partial(Contractor.tally, probes=probes, q=q), arithmetic).relative()

        count = len(probes.kinds)
        work = count * self.pass_demand(False).work
        return np.concatenate([np.zeros(0), *spread("queries", tally, range(count), work)])


def _delay(seconds: float) -> float:
    """What an annealing of this length loses for lack of machine code."""
    return anneal.delay(WORD_STEPS * seconds / SECONDS["contraction.try"])
