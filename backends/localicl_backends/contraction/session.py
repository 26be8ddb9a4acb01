"""The formula as a tensor network, contracted in pairs, case by case on all cores.

Where elimination writes a table for every bit that it sums out, a matrix product sums out many at once.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from threading import local

import numpy as np

from localicl.arrays import Array
from localicl.caching import cached_property
from localicl.compile.formula import Formula
from localicl.compile.order import quick_seconds
from localicl.compile.probes import Probes
from localicl.engine.arithmetic import (
    REAL,
    Arithmetic,
    KernelSession,
    expected_bits,
    log_numbers,
    passes,
    reduced,
)
from localicl.engine.backend import Backend
from localicl.engine.workload import Cost, Effort, Workload
from localicl.errors import OutOfReach
from localicl.runtime.threads import spread
from localicl_backends.contraction.contractor import Contractor
from localicl_backends.contraction.slices import CASE_SIZE, HOT, WARM, Case

#: Planning keeps a set of bits for each leaf, so it is for formulas with at most so many leaves times bits.
MAX_SIZE = 2e7
#: A contraction that is longer than this, in seconds, is refused.
HOPELESS = 1e5


class ContractionSession(KernelSession):
    """Tensors are dropped after each question, since those of all the cases would not fit in memory."""

    work = 0.0

    def __init__(self, backend: Backend, formula: Formula, seed: int) -> None:
        super().__init__(backend, formula, seed)
        if (len(formula.functions) + formula.n) * formula.n > MAX_SIZE:
            raise self.unsuitable("plan for so many bits and functions; try auto")
        #: The seconds of the last annealing.
        self._effort = 0.0
        self._own = local()

    @cached_property
    def _whole(self) -> Case | None:
        return Case.whole(self.formula)

    def _improved(self) -> Case | None:
        if not self._effort:
            self.expect(Workload())
        return self._whole

    def advance(self, workload: Workload, seconds: float) -> None:
        if whole := self._whole:
            self._effort = 4 * self._effort or min(2e-3, whole.expected / 25)
            self._whole = whole.annealed(HOT, self._effort)

    def cost(self, workload: Workload) -> Cost:
        if workload.best or workload.episodes:
            return Cost()
        if "_whole" not in vars(self):
            return Cost(
                next_step=quick_seconds(self.formula.functions, self.formula.n), effort=Effort.ANNEALING
            )
        whole, queries = self._whole, workload.queries
        if not whole:
            return Cost(0)
        next_step = 4 * self._effort if self._effort < min(whole.expected / 100, 0.1) else math.inf
        # Marginals take a pass back, and any other query is one more function.
        widths = np.minimum(queries.widths, 300) if queries else np.zeros(1)
        runs = (
            3
            if queries and len(queries) == self.formula.n and widths.max() == 1
            else np.exp2(widths / 3).sum()
        )
        runs *= 1 + 1.5 * workload.exact * passes(expected_bits(self.formula))
        seconds = runs * (2 * whole.expected / min(workload.cores, whole.count) + 2e-3)
        return Cost(
            seconds,
            24 * CASE_SIZE * workload.cores,
            f"about {whole.count:.0f} cases",
            next_step=next_step,
            effort=Effort.ANNEALING,
        )

    def _start(self, bits: Array | None = None) -> Case | None:
        """The whole, with a root that keeps these bits."""
        whole = self._improved()
        if whole and bits is not None:
            whole = whole.keeping(bits)
            whole = whole.annealed(WARM, min(whole.expected / 40, 0.2))
        if whole and whole.expected > HOPELESS:
            raise OutOfReach(f"contraction would take about {whole.expected:.0g} s; try auto")
        return whole

    @property
    def _contractor(self) -> Contractor:
        """One for each thread."""
        found: Contractor = vars(self._own).setdefault("contractor", Contractor(self.formula))
        return found

    def _sum(self, whole: Case | None, ask: Callable[..., Array], modulus: float) -> Array:
        """Of the answers of all the cases: residues, or else logarithms."""
        self.work = 1e9 * whole.seconds if whole else 0.0

        def summed(answers: list[Array]) -> Array:
            total: Array = (
                reduced(np.sum(answers, axis=0), modulus) if modulus else np.logaddexp.reduce(answers)
            )
            return total

        def share(case: Case) -> list[Array]:
            answers = [ask(self._contractor, small, modulus) for small in case.small_ones()]
            return [summed(answers)] if answers else []

        found = [
            answer
            for answers in spread("contracting", share, whole.shares() if whole else [], self.work)
            for answer in answers
        ]
        return summed(found or [np.array([0 if modulus else -np.inf])])

    def is_zero(self) -> bool:
        whole = self._start() if len(self.formula.hard) else None
        totals = (self._contractor.total(case, REAL)[0] for case in whole.small_ones()) if whole else ()
        return bool(len(self.formula.hard)) and all(total == -np.inf for total in totals)

    @cached_property
    def _log_total(self) -> float:
        return float(self._sum(self._start(), Contractor.total, REAL)[0]) / math.log(2)

    def log_total(self) -> float:
        return self._log_total + log_numbers(self.formula)[2]

    def factors(self, arithmetic: Arithmetic) -> Array:
        modulus = arithmetic.modulus
        return self._sum(self._start(), Contractor.total, modulus)

    def marginal_pass(self, arithmetic: Arithmetic) -> Array:
        modulus = arithmetic.modulus
        odds = self._sum(self._start(), Contractor.marginals, modulus).reshape(-1, 2)
        return odds if modulus else np.exp(odds - odds.max(axis=1, keepdims=True))

    def tally_pass(self, probes: Probes, arithmetic: Arithmetic) -> Array:
        modulus = arithmetic.modulus

        def one(row: int) -> Array:
            whole = self._start(probes.bits[slice(*probes.starts[row : row + 2])])
            bins = self._sum(whole, partial(Contractor.tally, probes=probes, row=row), modulus)
            return bins if modulus else np.exp(bins - bins.max())

        rows = range(len(probes.kinds))
        return np.concatenate([np.zeros(0), *spread("queries", one, rows, self.work * len(rows))])
