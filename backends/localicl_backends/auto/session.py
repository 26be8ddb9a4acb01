"""Answers for a whole formula, combined from those of its independent parts."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from localicl.arrays import Array
from localicl.compile.formula import Episodes, Formula
from localicl.compile.probes import convolved, odds_of, probes_of
from localicl.compile.simplify import Simplified
from localicl.engine.backend import Backend, Guarantee
from localicl.engine.portfolio import Route
from localicl.engine.session import Precision, Session
from localicl.engine.workload import Step, Workload
from localicl.model.functions import UNSET, Functions
from localicl.numbers import Factored, Rounded, product
from localicl_backends.auto.parts import Part
from localicl_backends.auto.presolve import Presolver


class AutoSession(Session):
    def __init__(
        self, backend: Backend, formula: Formula, seed: int, routes: Callable[[Formula], Iterable[Route]]
    ) -> None:
        super().__init__(backend, formula, seed)
        self._routes_of = routes
        self._presolved: Presolver | None = None

    def _part(self, formula: Formula, bits: Array) -> Part:
        return Part(formula, bits, self.formula.n, self._routes_of(formula))

    def _presolve(self, workload: Workload, may_solve: bool) -> Presolver:
        if self._presolved is None:
            self._presolved = Presolver(self.formula, workload, self._part, may_solve)
            self._presolved.run()
        return self._presolved

    def plan(self, workload: Workload) -> list[Step]:
        presolved = self._presolve(workload, may_solve=False)
        n, functions = self.formula.n, len(self.formula.functions)
        if presolved.simplified is None:
            return [Step("simplify", n, functions, 0, 0, "finds a contradiction")]
        steps = [part.plan(workload) for part in presolved.parts]
        rest = presolved.simplified.rest
        if rest.n < n:
            note = f"fixed by {' and '.join(presolved.stages)}"
            steps.insert(0, Step("simplify", n - rest.n, functions - len(rest.functions), 0, 0, note))
        return steps

    def expect(self, workload: Workload) -> None:
        """Small parts go first. They share the tolerance, as what they leave out adds up."""
        parts = self._presolve(workload, may_solve=True).parts
        noisy = sum(part.portfolio.is_noisy for part in parts)
        if noisy > 1:
            workload = replace(workload, tolerance=workload.tolerance / noisy)
        for part in sorted(parts, key=lambda part: len(part.bits)):
            part.choose(workload)

    def salvage(self, workload: Workload) -> bool:
        if self._presolved is None:
            return False
        for part in self._presolved.parts:
            part.session = part.best_so_far(workload)
        sessions = [part.session for part in self._presolved.parts]
        return all(sessions) and 0 < self.missing < 1

    @property
    def _parts(self) -> list[tuple[Part, Session]]:
        if self._presolved is None:
            self.expect(Workload(exact=True))
        assert self._presolved
        return [(part, part.session) for part in self._presolved.parts if part.session]

    @property
    def _sessions(self) -> list[Session]:
        return [session for _, session in self._parts]

    @property
    def _simplified(self) -> Simplified:
        assert self._presolved and self._presolved.simplified
        return self._presolved.simplified

    @property
    def _factor(self) -> Factored:
        """What presolving took out of the sum."""
        assert self._presolved
        simplified = self._presolved.simplified
        return simplified.factor if simplified else Factored(((0, 1),))

    @property
    def guarantee(self) -> Guarantee:
        return "exact" if all(session.guarantee == "exact" for session in self._sessions) else "bounds"

    @property
    def routes(self) -> list[str]:
        names = [name for session in self._sessions for name in session.routes]
        assert self._presolved
        return list(dict.fromkeys([*self._presolved.stages, *names]))

    @property
    def missing(self) -> float:
        return min(sum(session.missing for session in self._sessions), 1.0)

    @property
    def rounding(self) -> float:
        return sum(session.rounding for session in self._sessions)

    def is_zero(self) -> bool:
        return any(session.is_zero() for session in self._sessions) or self._factor.log2() == -math.inf

    def total(self) -> int:
        return product(session.total() for session in self._sessions) * int(self._factor.exact())

    def log_total(self) -> float:
        return sum(session.log_total() for session in self._sessions) + self._factor.log2()

    def rounded_total(self) -> Rounded:
        totals = [session.rounded_total() for session in self._sessions]
        return math.prod(totals, start=Rounded(self._factor.rounded()))

    def odds(self, queries: Functions, precision: Precision) -> Array:
        parts = self._parts
        if len(parts) == 1 and len(parts[0][0].bits) == self.formula.n:
            return parts[0][1].odds(queries, precision)
        queries = queries.given(self._simplified.assignment)
        is_open = queries.constants == UNSET
        odds = _certain(queries.constants, precision)
        queries = queries.take(is_open)
        probes = probes_of(queries)
        tallies = np.zeros(probes.offsets[-1], precision.dtype)
        tallies[probes.offsets[:-1]] = 1
        for part, session in parts:
            rows, own = probes.on(part.places)
            if len(rows):
                more = session.checked(session.tally(own, precision), own.offsets, precision)
                tallies = convolved(probes, tallies, rows, more)
        odds[is_open] = odds_of(queries, probes, tallies)
        return odds

    def marginals(self, precision: Precision) -> Array:
        parts = self._parts
        odds = _certain(self._simplified.assignment, precision)
        for part, session in parts:
            odds[part.bits] = session.marginals(precision)
        return odds

    def _completed(self, count: int) -> Array:
        """Room for so many descriptions, with the bits that presolving fixed."""
        return np.tile((self._simplified.assignment == 1).astype(np.uint8), (count, 1))

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        parts = self._parts
        draws = self._completed(count)
        for part, session in parts:
            draws[:, part.bits] = session.sample(count, rng)
        return draws

    def most_probable(self, count: int) -> Array:
        """The best of the whole pair the best of each part. The i-th goes only with the first count / i."""
        parts = self._parts
        best, logs = self._completed(1), np.zeros(1)
        for part, session in parts:
            own = session.most_probable(count)
            partners = np.minimum(count // np.arange(1, len(best) + 1), len(own))
            left = np.arange(len(best)).repeat(partners)
            right = np.concatenate([np.arange(size) for size in partners])
            sums = logs[left] + part.formula.log_weights(own)[right]
            order = (-sums).argsort(kind="stable")[:count]
            best, logs = best[left[order]], sums[order]
            best[:, part.bits] = own[right[order]]
        return best

    def curves(self, episodes: Episodes) -> Array | None:
        route, _ = self._part(self.formula, np.arange(self.formula.n)).portfolio.explore(
            workload := Workload(episodes=episodes)
        )
        return route.session(workload).curves(episodes) if route else None


def _certain(values: Array, precision: Precision) -> Array:
    """The odds of things whose value is known. Rows that are UNSET are left to be filled."""
    return np.stack([values == 0, values == 1], axis=1).astype(int).astype(precision.dtype)
