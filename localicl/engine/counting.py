"""Every question as model counts: p_S(x) = |VS(S+)| / |VS(S)|, and its noisy forms."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from localicl.arrays import Array, unflatten
from localicl.caching import cached_property
from localicl.compile.cnf import Cnf
from localicl.compile.encode import error_counter, extended, to_cnf, with_errors
from localicl.compile.formula import Formula
from localicl.compile.probes import Probes
from localicl.engine.calls import Count, OnlyRounded, as_rounded, checked_count, quick_count, shares
from localicl.engine.profiles import has_one_rate, shared_penalty, weighed
from localicl.engine.protocol import Counter
from localicl.engine.session import Precision, Session, bin_events
from localicl.engine.workload import Step, Workload
from localicl.errors import BackendFailed
from localicl.model.functions import NO_FUNCTIONS, THRESHOLD, UNSET, Functions
from localicl.model.inputs import read_functions
from localicl.numbers import DECIMALS, Rounded, log2
from localicl.runtime.threads import spread

#: A call's floor, in loop steps, which makes any two calls worth two threads.
CALL_WORK = 1e7
#: Two counts that are each off by at most this share give a probability that is good to 1e-9.
FLOAT_ERROR = 2e-10
#: A noise rate whose weights have more bits than this is long.
LONG_RATE_BITS = 24


class _Group(NamedTuple):
    """Draws that agree on the bits so far, and so share their counts."""

    rows: Array
    literals: list[int]
    total: Count


class CountingSession(Session):
    """Floats come from the counter's rounded counts, wherever those are fine enough."""

    backend: Counter
    _exact_total: int | None = None
    #: The largest error of a rounded count that an answer has used.
    _error = 0.0

    @cached_property
    def cnf(self) -> Cnf:
        return to_cnf(self.formula)

    @cached_property
    def _by_profiles(self) -> bool:
        """Under one noise rate, a counter without weights counts each number of errors apart."""
        return has_one_rate(self.formula) and not self.backend.capabilities.weights

    @cached_property
    def _has_long_rate(self) -> bool:
        """Exact weights may be written as clauses, and with many digits those are harder than a profile."""
        penalty = shared_penalty(self.formula) if len(self.formula.soft) else None
        return penalty is not None and max(penalty).bit_length() > LONG_RATE_BITS

    @property
    def rounding(self) -> float:
        return super().rounding + 2 * self._error

    def plan(self, workload: Workload) -> list[Step]:
        calls = 1 + len(workload.queries or ())
        if self._by_profiles or (workload.exact and self._has_long_rate):
            calls *= len(self.formula.soft) + 2
        return [self.step(note=f"up to {calls} counts of {len(self.cnf.clauses)} clauses")]

    def _profile(self, formula: Formula) -> list[int]:
        cnf, digits = error_counter(formula)

        def entry(errors: int) -> int:
            return checked_count(self.backend, with_errors(cnf, digits, errors), self.seed)

        return spread("error profile", entry, range(len(formula.soft) + 1), CALL_WORK)

    @cached_property
    def _own_profile(self) -> list[int]:
        return self._profile(self.formula)

    def profile(self) -> list[int]:
        return list(self._own_profile)

    def _exactly(self, cnf: Callable[[], Cnf], profile: Callable[[], list[int]]) -> int:
        """A counter that rounds the weighted sum may yet give the profile, whose counts are far smaller."""
        if not (self._by_profiles or self._has_long_rate):
            try:
                return checked_count(self.backend, cnf(), self.seed)
            except OnlyRounded:
                if not has_one_rate(self.formula):
                    raise
        return weighed(self.formula, profile())

    def total(self) -> int:
        if self._exact_total is None:
            self._exact_total = self._exactly(lambda: self.cnf, self.profile)
        return self._exact_total

    @cached_property
    def _quick_total(self) -> Count:
        if self._by_profiles or self._exact_total is not None:
            return self.total()
        count = quick_count(self.backend, self.cnf, self.seed)
        if isinstance(count, int):
            self._exact_total = count
        return count

    def _float_total(self) -> Count:
        return self._quick_total if self._is_fine(self._quick_total) else self.total()

    def _is_fine(self, count: Count) -> bool:
        """Whether a float may rest on this count. If so, `rounding` covers it from now on."""
        error = 0.0 if isinstance(count, int) else count.error
        if error <= FLOAT_ERROR:
            self._error = max(self._error, error)
        return error <= FLOAT_ERROR

    def rounded_total(self) -> Rounded:
        return as_rounded(self._quick_total)

    def signed_total(self, negative: list[int]) -> Rounded | None:
        is_degenerate = self.cnf.is_plainly_false or not self.cnf.clauses
        return None if is_degenerate else self.backend.run_signed(self.cnf, negative, self.seed)

    def log_total(self) -> float:
        total = self._float_total()
        if isinstance(total, int):
            return log2(total)
        return float(DECIMALS.divide(DECIMALS.ln(total.value), DECIMALS.ln(2)))

    def is_zero(self) -> bool:
        if self._exact_total is not None:
            return not self._exact_total
        return bool(len(self.formula.hard)) and not self.rounded_total().value

    def _mass(self, query: Functions, given: Functions, is_exact: bool) -> Count:
        """The total over the w on which the query, and all that is given, are 1."""

        def cnf() -> Cnf:
            return extended(self.cnf, Functions.join([query, given]))

        if not (is_exact or self._by_profiles):
            count = quick_count(self.backend, cnf(), self.seed)
            if self._is_fine(count):
                return count
        return self._exactly(cnf, lambda: self._profile_of_ones(query, given))

    def _profile_of_ones(self, query: Functions, given: Functions) -> list[int]:
        if len(given):
            return self._profile(self.formula.requiring(Functions.join([query, given])))
        # With a_j and b_j the descriptions that make j errors and give 1 and 0, entry j is a_j + b_j in
        # the profile of S, and a_j + b_(j-1) in that of S with (x, 1).
        soft = Functions.join([self.formula.soft, query])
        longer = self._profile(replace(self.formula, soft=soft).penalised((1, 1)))
        ones: list[int] = []
        zeros = 0
        for both, shifted in zip(self._own_profile, longer):
            ones.append(shifted - zeros)
            zeros = both - ones[-1]
        return ones

    def _split(self, whole: Count, query: Functions, given: Functions, is_exact: bool) -> tuple[Count, Count]:
        """The parts of `whole`, the total of what is given, on which the query is 0 and 1."""
        ones = self._mass(query, given, is_exact)
        zeros = _difference(whole, ones)
        if zeros is None:
            raise BackendFailed(f"{self.backend.name} counted more models after a constraint was added")
        if not self._is_fine(zeros):
            zeros = self._mass(query.agreeing(0), given, is_exact)
        return zeros, ones

    def odds(self, queries: Functions, precision: Precision) -> Array:
        is_exact = precision is not Precision.FLOAT
        total = self.total() if is_exact else self._float_total()
        constants = queries.constants.tolist()

        def sides(i: int) -> tuple[Count, Count]:
            if constants[i] == UNSET:
                return self._split(total, queries.take([i]), NO_FUNCTIONS, is_exact)
            return (0, total) if constants[i] else (total, 0)

        pairs = spread("queries", sides, range(len(queries)), CALL_WORK)
        rows = pairs if is_exact else [shares(*pair) for pair in pairs]
        return np.array(rows, precision.dtype).reshape(-1, 2)

    def tally(self, probes: Probes, precision: Precision) -> Array:
        """As floats, each bin is counted by itself: differences would need exact weights."""
        if precision is not Precision.FLOAT or self.formula.is_plain or self._by_profiles:
            return super().tally(probes, precision)
        total = as_rounded(self._float_total()).value
        bins = np.zeros(probes.offsets[-1])
        for place, event in _bins(probes, self.formula.n):
            mass = as_rounded(self._mass(event, NO_FUNCTIONS, is_exact=False))
            bins[place] = DECIMALS.divide(mass.value, total)
        return bins

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Fixes one bit after another."""
        draws = np.zeros((count, self.formula.n), np.uint8)
        shown = self.formula.shown
        groups = [_Group(np.arange(count), [], self._float_total())]
        for bit in range(self.formula.n) if shown is None else shown.nonzero()[0].tolist():
            groups = self._refined(groups, bit + 1, rng)
            for group in groups:
                draws[group.rows, bit] = group.literals[-1] > 0
        return draws

    def _refined(self, groups: list[_Group], variable: int, rng: np.random.Generator) -> list[_Group]:
        """Draws one more variable in each row, and splits the groups by it."""
        unit = Functions.units(np.array([variable]))

        def sides(group: _Group) -> tuple[Count, Count]:
            return self._split(group.total, unit, Functions.units(np.array(group.literals, int)), False)

        refined = []
        for group, (zeros, ones) in zip(groups, spread("sampling", sides, groups, CALL_WORK)):
            is_one = rng.random(len(group.rows)) < shares(zeros, ones)[1]
            refined.append(_Group(group.rows[~is_one], [*group.literals, -variable], zeros))
            refined.append(_Group(group.rows[is_one], [*group.literals, variable], ones))
        return [group for group in refined if len(group.rows)]


def _bins(probes: Probes, n: int) -> Iterator[tuple[int, Functions]]:
    """The place of each bin that can be hit, and the functions that are all 1 just where it is."""
    literals = unflatten(probes.starts, (probes.bits + 1) * (2 * probes.signs - 1))
    steps = unflatten(probes.starts, probes.steps)
    for i, (first, last) in enumerate(pairwise(probes.offsets.tolist())):
        events = bin_events(probes.kinds[i], literals[i], steps[i], last - first)
        for j, event in events.items():
            functions = [read_functions([event], n, "bin")]
            if probes.kinds[i] == THRESHOLD and j + 1 in events:
                functions.append(read_functions([events[j + 1]], n, "bin").agreeing(0))
            yield first + j, Functions.join(functions)


def _difference(whole: Count, part: Count) -> Count | None:
    """None if the part is surely the greater. Where the two are close, little of a rounded one is left."""
    if isinstance(whole, int) and isinstance(part, int):
        return whole - part if part <= whole else None
    whole, part = as_rounded(whole), as_rounded(part)
    rest = DECIMALS.subtract(whole.value, part.value)
    share = float(DECIMALS.divide(rest, whole.value))
    if share < -(whole.error + part.error + FLOAT_ERROR):
        return None
    # The last term stands for the rounding of `DECIMALS` itself.
    error = whole.error + part.error + 10.0 ** (10 - DECIMALS.prec)
    return Rounded(rest, error / share if share > 0 else np.inf)
