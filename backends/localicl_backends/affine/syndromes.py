"""Noisy parities, when few of the examples are sums of others.

The error on each example becomes a bit, which makes every equation hard. Eliminating the description
leaves d checks on the errors, and by Poisson summation a sum over the errors that meet them is a
signed sum over the 2^d combinations of the checks. It is taken in integers, so nothing cancels badly.
"""

from __future__ import annotations

import numpy as np

from localicl.arrays import Array, row_sums, sizes_of
from localicl.caching import cached_property
from localicl.compile.formula import Formula
from localicl.compile.gf2 import System, add_row, sums
from localicl.compile.probes import Probes, probes_of
from localicl.engine.protocol import Backend
from localicl.engine.session import Precision, Session, at_precision
from localicl.engine.workload import Cost, Workload
from localicl.model.functions import XOR, Functions
from localicl.runtime.kernels import Kernel
from localicl.runtime.threads import slices, spread
from localicl.runtime.words import lowest, ones
from localicl_backends.affine.cost import gauss_seconds

MAX_CHECKS, MAX_BITS = 40, 10_000


class SyndromeSession(Session):
    def __init__(self, backend: Backend, formula: Formula, seed: int) -> None:
        super().__init__(backend, formula, seed)
        n, m = formula.n, len(formula.soft)
        if m - n > MAX_CHECKS or n + m > MAX_BITS:
            raise self.unsuitable(
                f"take noise on over N + {MAX_CHECKS} examples, or past {MAX_BITS:,} bits and examples"
            )

    @cached_property
    def _equations(self) -> Functions:
        soft, errors = self.formula.soft, self.formula.n + 1 + np.arange(len(self.formula.soft))
        starts, literals = (
            soft.starts + np.arange(len(soft) + 1),
            np.insert(soft.literals, soft.starts[1:], errors),
        )
        return Functions.join(
            [self.formula.hard, Functions.build(XOR, starts, literals, 1 - soft.values[soft.offsets[:-1]])]
        )

    @cached_property
    def _system(self) -> System:
        return System(self._equations, self.formula.n + len(self.formula.soft))

    @cached_property
    def _checked(self) -> Array:
        """The errors that the others determine."""
        return np.setdiff1d(np.arange(self.formula.n, self._system.n), self._system.free, assume_unique=True)

    @cached_property
    def _forms(self) -> Array:
        return self._system.exact_forms()

    @cached_property
    def _unknowns(self) -> int:
        """The description's free bits, which take the first places of a form."""
        return int(np.count_nonzero(self._system.free < self.formula.n))

    def _of(self, probes: Probes) -> tuple[Array, Array]:
        """Each probe's parity as a form, and whether the errors alone decide it."""
        forms, (words, rest) = sums(self._forms[probes.bits], probes.starts), divmod(self._unknowns, 64)
        forms[:, 0] ^= sums(1 - probes.signs, probes.starts)
        unknown = np.column_stack(
            [forms[:, 1 : 1 + words], forms[:, 1 + words : 2 + words] & (1 << rest) - 1]
        )
        return forms, np.count_nonzero(unknown, axis=1) == 0

    def advance(self, workload: Workload, seconds: float) -> None:
        _ = self._forms

    def cost(self, workload: Workload) -> Cost:
        queries, m = workload.queries, len(self.formula.soft)
        if workload.draws or workload.best or (queries and not _are_parities(probes_of(queries))):
            return Cost()
        if "_forms" not in vars(self):
            return Cost(next_step=gauss_seconds(self._equations))
        count, checks = 1 + (self._of(probes_of(queries))[1].sum() if queries else 0), len(self._checked)
        each = (
            2e-9 * 2.0 ** min(checks, 99) * self._forms.shape[1] / workload.cores
            + 1e-4
            + 1e-9 * m * min(m, 2**checks)
        )
        return Cost(count * each, self._forms.nbytes, f"{checks} checks on the errors")

    def _signed(self, form: Array) -> int:
        """The weight of the errors that meet the checks, negative where the form is 1."""
        checks, m, (bad, good) = self._forms[self._checked], len(self.formula.soft), self.formula.penalty
        if len(checks) > MAX_CHECKS:
            raise self.unsuitable(f"sum over {len(checks)} checks; its limit is {MAX_CHECKS}")
        work = 3.0 * len(form) * 2 ** len(checks)

        def piece(span: tuple[int, int]) -> Array:
            _walk(checks, form.copy(), *span, counts := np.zeros(m + 1, int), work=work)
            return counts

        counts = np.sum(spread("summing", piece, slices(1 << len(checks), work), work), axis=0).tolist()
        terms = (
            count * (good + bad) ** (m - size) * (good - bad) ** size
            for size, count in enumerate(counts)
            if count
        )
        return int(sum(terms)) >> len(checks)

    @cached_property
    def _weight(self) -> int:
        return self._system.is_consistent and self._signed(np.zeros(self._forms.shape[1], int))

    def is_zero(self) -> bool:
        return bool(len(self.formula.hard)) and not self._system.is_consistent

    def total(self) -> int:
        return self._weight << self._unknowns

    def tally(self, probes: Probes, precision: Precision) -> Array:
        if not _are_parities(probes):
            raise self.unsuitable("answer a query that is not an XOR, when there is noise")
        (forms, is_decided), odds = self._of(probes), np.ones((len(probes.kinds), 2), int).astype(object)
        for row in np.flatnonzero(is_decided).tolist():
            signed = self._signed(forms[row])
            odds[row] = self._weight + signed, self._weight - signed
        # An odd probe that is not an XOR has one true literal, whose step gives its bin.
        firsts, lasts = probes.offsets[:-1], sizes_of(probes.offsets) - 1
        steps = np.where(probes.kinds == XOR, 1, row_sums(probes.starts, probes.steps))
        shares = at_precision(odds, precision)
        bins = np.zeros(probes.offsets[-1], precision.dtype)
        bins[firsts] = shares[:, 0]
        bins[firsts + np.minimum(steps, lasts)] += shares[:, 1]
        return bins


def _are_parities(probes: Probes) -> bool:
    return bool(((probes.kinds == XOR) | (sizes_of(probes.starts) <= 1)).all())


@Kernel
def _walk(checks: Array, form: Array, first: int, last: int, counts: Array) -> None:
    """Adds each combination of checks to the form, and counts it, signed, by the errors that it reads."""
    for check in range(len(checks)):
        if (first ^ first >> 1) >> check & 1:
            add_row(form, checks[check])
    for code in range(first, last):
        if code > first:
            add_row(form, checks[lowest(code)])
        size = ones(code ^ code >> 1)
        for word in form[1:]:
            size += ones(word)
        counts[size] += 1 - 2 * form[0]
