"""Noisy parities, when few of the examples are sums of others.

With d checks on the errors, Poisson summation turns a sum over the errors that meet them into a signed sum
over the 2^d sets of checks. It is taken in integers, so nothing cancels badly.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from localicl.arrays import Array, row_sums, sizes_of
from localicl.caching import cached_property
from localicl.compile.formula import Formula
from localicl.compile.gf2 import truths
from localicl.compile.probes import Probes, probes_of
from localicl.engine.backend import Backend
from localicl.engine.session import Precision, Session, at_precision
from localicl.engine.workload import Cost, Workload
from localicl.model.functions import XOR
from localicl.runtime.limits import checkpoint
from localicl_backends.affine import decoding, kernels
from localicl_backends.affine.checks import Checks
from localicl_backends.affine.cost import LITERAL_STEPS, gauss_memory, gauss_seconds
from localicl_backends.affine.summation import Summation

MAX_CHECKS = 40
MAX_BITS = 10_000
#: The probes whose forms are made at a time.
PROBES_AT_ONCE = 1 << 10


class SyndromeSession(Session):
    def __init__(self, backend: Backend, formula: Formula, seed: int) -> None:
        super().__init__(backend, formula, seed)
        if len(formula.soft) - formula.n > MAX_CHECKS or formula.n + len(formula.soft) > MAX_BITS:
            raise self.unsuitable(
                f"take noise on over N + {MAX_CHECKS} examples, or past {MAX_BITS:,} bits and examples"
            )

    @cached_property
    def _checks(self) -> Checks:
        return Checks(self.formula.n, self.formula.hard, self.formula.soft)

    @cached_property
    def _summation(self) -> Summation:
        if len(self._checks) > MAX_CHECKS:
            raise self.unsuitable(f"sum over {len(self._checks)} checks; its limit is {MAX_CHECKS}")
        return Summation(self.formula, self._checks)

    def _decided(self, probes: Probes) -> Iterator[tuple[int, Array]]:
        """The probes whose parity the errors alone decide, each with its form."""
        checks = self._checks
        for first in range(0, len(probes.kinds), PROBES_AT_ONCE):
            checkpoint("queries", first, len(probes.kinds))
            last = min(first + PROBES_AT_ONCE, len(probes.kinds))
            forms = np.empty((last - first, checks.forms.shape[1]), np.int64)
            work = LITERAL_STEPS * (probes.starts[last] - probes.starts[first])
            kernels.parity_forms(checks.forms, probes, first, forms, work=work)
            for row in np.flatnonzero(~truths(forms[:, 1:], checks.unknowns).any(axis=1)).tolist():
                yield first + row, forms[row]

    def advance(self, workload: Workload, seconds: float) -> None:
        _ = self._checks

    def cost(self, workload: Workload) -> Cost:
        probes = probes_of(workload.queries) if workload.queries and not workload.best else None
        if workload.draws or workload.episodes or (probes and not _are_parities(probes)):
            return Cost()
        formula = self.formula
        if "_checks" not in vars(self):
            return Cost(next_step=gauss_seconds(formula.functions))
        checks = self._checks
        if len(checks) > MAX_CHECKS or (workload.best and not decoding.is_feasible(checks)):
            return Cost()
        decided = sum(1 for _ in self._decided(probes)) if probes else 0
        sums = decided + (decided > 0 or not probes)  # Queries that are all ties need no total.
        seconds = self._summation.seconds(sums, workload.cores)
        memory = gauss_memory(formula.functions, checks.system.n) + checks.forms.nbytes
        if workload.best:
            ranking = decoding.cost(checks, workload.best)
            seconds += ranking.seconds
            memory += ranking.memory
        return Cost(seconds, memory, f"{len(checks)} checks on the errors")

    @cached_property
    def _weight(self) -> int:
        """That of the errors that meet the checks."""
        if not self._checks.system.is_consistent:
            return 0
        return self._summation.signed(np.zeros(self._checks.forms.shape[1], np.int64))

    def is_zero(self) -> bool:
        return bool(len(self.formula.hard)) and not self._checks.system.is_consistent

    def total(self) -> int:
        return self._weight << self._checks.unknowns

    def tally(self, probes: Probes, precision: Precision) -> Array:
        if not _are_parities(probes):
            raise self.unsuitable("answer a query that is not an XOR, when there is noise")
        odds = np.ones((len(probes.kinds), 2), object)
        for probe, form in self._decided(probes):
            signed = self._summation.signed(form)
            odds[probe] = self._weight + signed, self._weight - signed
        shares = at_precision(odds, precision)
        # An odd probe that is not an XOR has one true literal, whose step gives its bin.
        steps = np.where(probes.kinds == XOR, 1, row_sums(probes.starts, probes.steps))
        firsts = probes.offsets[:-1]
        bins = np.zeros(probes.offsets[-1], precision.dtype)
        bins[firsts] = shares[:, 0]
        bins[firsts + np.minimum(steps, sizes_of(probes.offsets) - 1)] += shares[:, 1]
        return bins

    def most_probable(self, count: int) -> Array:
        if not decoding.is_feasible(self._checks):
            limit = decoding.MAX_DECODED_CHECKS
            raise self.unsuitable(f"rank descriptions under more than {limit} checks on the errors")
        return decoding.most_probable(self.formula, self._checks, count)


def _are_parities(probes: Probes) -> bool:
    return bool(((probes.kinds == XOR) | (sizes_of(probes.starts) <= 1)).all())
