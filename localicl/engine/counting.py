"""Every question as model counts: p_S(x) = |VS(S+)| / |VS(S)|, and its noisy forms."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from localicl.arrays import Array
from localicl.caching import cached_property
from localicl.compile.cnf import Cnf
from localicl.compile.encode import Encoder, error_counter, to_cnf
from localicl.compile.formula import Formula
from localicl.engine.protocol import Counter
from localicl.engine.session import Precision, Session, at_precision
from localicl.engine.workload import Step, Workload
from localicl.errors import BackendFailed, brief
from localicl.model.functions import NO_FUNCTIONS, UNSET, Functions
from localicl.numbers import product
from localicl.runtime.threads import spread

#: A call's floor, in loop steps, which makes any two calls worth two threads.
CALL_WORK = 1e7


def checked_count(counter: Counter, cnf: Cnf, seed: int) -> int:
    """A count, with the degenerate cases that break solvers kept away from them."""
    if not all(cnf.clauses):
        return 0
    if not cnf.clauses:
        return product(sum(cnf.weights.get(variable, (1, 1))) for variable in cnf.counted)
    count = counter.run(cnf if counter.capabilities.weights else cnf.unweighted(), seed)
    if type(count) is not int or count < 0:
        raise BackendFailed(f"{counter.name} gave {brief(count)}, which is not a count")
    return count


def extended(cnf: Cnf, functions: Functions) -> Cnf:
    """The CNF with these functions required too."""
    encoder = Encoder(cnf.n)
    encoder.require_all(functions)
    return replace(cnf, n=encoder.n, clauses=cnf.clauses + encoder.clauses)


def with_errors(counter: tuple[Cnf, list[int]], errors: int) -> Cnf:
    """The `error_counter` CNF, held to exactly this many errors."""
    cnf, digits = counter
    units = [[digit if errors >> place & 1 else -digit] for place, digit in enumerate(digits)]
    return replace(cnf, clauses=cnf.clauses + units)


def weighed(formula: Formula, profile: list[int]) -> int:
    """The total, from the number of descriptions with each number of errors."""
    (bad, good), total, power = formula.penalty, 0, 1
    for count in reversed(profile):
        total, power = total * bad + count * power, power * good
    return total


class CountingSession(Session):
    backend: Counter

    @cached_property
    def cnf(self) -> Cnf:
        return to_cnf(self.formula)

    @property
    def _by_profiles(self) -> bool:
        return bool(len(self.formula.soft)) and not self.backend.capabilities.weights

    def plan(self, workload: Workload) -> list[Step]:
        calls = (1 + len(workload.queries or ())) * (len(self.formula.soft) + 2 if self._by_profiles else 1)
        return [self.step(note=f"up to {calls} counts of {len(self.cnf.clauses)} clauses")]

    def _count(self, cnf: Cnf) -> int:
        return checked_count(self.backend, cnf, self.seed)

    def _profile(self, formula: Formula) -> list[int]:
        counter = error_counter(formula)
        errors = range(len(formula.soft) + 1)
        return spread("error profile", lambda j: self._count(with_errors(counter, j)), errors, CALL_WORK)

    @cached_property
    def _own_profile(self) -> list[int]:
        return self._profile(self.formula)

    def profile(self) -> list[int]:
        return list(self._own_profile)

    @cached_property
    def _total(self) -> int:
        return weighed(self.formula, self._own_profile) if self._by_profiles else self._count(self.cnf)

    def total(self) -> int:
        return self._total

    def known_total(self, total: int) -> None:
        """Spares a count that the caller has made already."""
        self._total = total

    def _mass(self, query: Functions, given: Functions = NO_FUNCTIONS) -> int:
        """The total over the w on which the query, and all that is given, are 1."""
        if not self._by_profiles:
            return self._count(extended(self.cnf, Functions.join([query, given])))
        if len(given):
            return weighed(
                self.formula, self._profile(self.formula.requiring(Functions.join([query, given])))
            )
        # Entry j is a_j + b_j in the profile of S, and a_j + b_(j-1) in that of S with (x, 1).
        longer = self._profile(
            replace(self.formula, soft=Functions.join([self.formula.soft, query])).penalised((1, 1))
        )
        ones, zeros = [], 0
        for both, shifted in zip(self._own_profile, longer):
            ones.append(shifted - zeros)
            zeros = both - ones[-1]
        return weighed(self.formula, ones)

    def _split(self, whole: int, part: int) -> tuple[int, int]:
        if not 0 <= part <= whole:
            raise BackendFailed(f"{self.backend.name} counted more models after a constraint was added")
        return whole - part, part

    def odds(self, queries: Functions, precision: Precision) -> Array:
        total, constants = self.total(), queries.constants.tolist()

        def one(i: int) -> tuple[int, int]:
            mass = self._mass(queries.take([i])) if constants[i] == UNSET else total * constants[i]
            return self._split(total, mass)

        pairs = spread("queries", one, range(len(queries)), CALL_WORK)
        return at_precision(np.array(pairs, object).reshape(-1, 2), precision)

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Fixes one bit after another. Draws that agree so far share their counts."""
        draws = np.zeros((count, self.formula.n), np.uint8)
        shown = self.formula.shown
        groups: list[tuple[Array, list[int], int]] = [(np.arange(count), [], self.total())]
        for bit in range(self.formula.n) if shown is None else shown.nonzero()[0].tolist():
            unit = Functions.units(np.array([bit + 1]))
            tasks = [(unit, Functions.units(np.array(fixed, int))) for _, fixed, _ in groups]
            masses = spread("sampling", lambda task: self._mass(*task), tasks, CALL_WORK)
            groups, before = [], groups
            for (rows, fixed, total), mass in zip(before, masses):
                ones = rng.random(len(rows)) < mass / total
                draws[rows, bit] = ones
                for side, literal, part in zip((~ones, ones), (-bit - 1, bit + 1), self._split(total, mass)):
                    if side.any():
                        groups.append((rows[side], [*fixed, literal], part))
        return draws
