"""Counts and evidence: the questions whose answer is one sum."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from typing import TypeVar

import numpy as np

from localicl.arrays import Array, distinct
from localicl.compile.formula import (
    likelihood,
    posterior_formula,
    prior_formula,
    profile_formula,
    version_space_formula,
)
from localicl.engine.backend import CERTAIN
from localicl.engine.config import resolve
from localicl.engine.session import UNIT_ROUNDOFF, Precision, Session
from localicl.engine.workload import CONSISTENCY, Workload
from localicl.errors import BackendUnsuitable, InputError
from localicl.learners.asking import Asking
from localicl.learners.conflicts import empty_prior
from localicl.learners.solver import Solver
from localicl.learners.weighted import WeightedCount
from localicl.model.functions import THRESHOLD, Functions
from localicl.model.inputs import literals
from localicl.model.problem import Problem
from localicl.numbers import DECIMALS, Factored, Rounded, rounded

T = TypeVar("T")
#: The roundings that turning a total into bounds adds.
_BOUND_ROUNDINGS = 4


class Totals(Asking):
    """The part of `Posterior` that sums. Its `guarantee` says what the last total promises."""

    def _solver_of(self, problem: Problem) -> Solver:
        own = self._solver
        return own if problem is own.problem else Solver(problem, own.backend, own.seed, own.limits)

    def count(self, assumptions: Sequence[int] = ()) -> int:
        """The descriptions that meet the constraints, make no error, and make these literals true.

        Assumptions are put as a query, so they reuse whatever was compiled for earlier counts.
        """
        if not len(assumptions):
            return self._solver.total(version_space_formula)
        given = _assumed(assumptions, self.problem.n)
        shown = self.problem.shown
        reads_hidden = shown is not None and not shown[abs(given) - 1].all()
        is_torn = len(distinct(abs(given))) < len(given)
        if self._solver.backend.capabilities.guarantee != "exact" or reads_hidden or is_torn:
            constraints = Functions.join([self.problem.constraints, Functions.units(given)])
            solver = self._solver_of(replace(self.problem, constraints=constraints))
            total = solver.total(version_space_formula)
            self._solver.routes = solver.routes
            return total
        some_fails = Functions.build(THRESHOLD, np.array([0, len(given)]), -given)
        with self._solver.limits.applied():
            total = self._solver.total(version_space_formula)
            if not total:
                return 0
            holds, fails = self._solver.ask(
                version_space_formula,
                Workload(some_fails, exact=True),
                lambda session: session.odds(some_fails, Precision.EXACT)[0],
            )
        return int(total * holds // (holds + fails))

    def is_satisfiable(self) -> bool:
        """Whether some description meets the constraints and makes no error, whatever it weighs."""
        return not self._solver.ask(version_space_formula, CONSISTENCY, lambda session: session.is_zero())

    def weighted_count(self) -> Fraction:
        """What a DIMACS file asks for, exactly: the sum of its models' weights, or else their number."""
        return Fraction(self.count()) if self.problem.unit is None else self._weighted(WeightedCount.exact)

    def decimal_count(self) -> Rounded:
        """The same as a decimal `value` with a bound on its relative `error`, which can be far quicker."""
        if self.problem.unit is None:
            return Rounded(rounded(self.count()))
        return self._weighted(WeightedCount.rounded)

    def _weighted(self, method: Callable[[WeightedCount], T]) -> T:
        problem = self.problem
        clean = replace(problem, noise=Fraction(0), own_noise={}) if problem.is_noisy else problem
        solver = self._solver_of(clean)
        with solver.limits.applied():
            total = method(WeightedCount(solver))
        self._solver.routes = solver.routes
        return total

    def _prior_total(self) -> Factored:
        prior = prior_formula(self.problem)
        if not len(prior.functions) and prior.shown is None:
            return prior.weights.total
        solver = self._solver
        if solver.backend.capabilities.guarantee != "exact":
            # Dividing by a second approximation would compound its error.
            solver = Solver(self.problem, resolve("auto"), solver.seed, solver.limits)
        if not (total := solver.total(prior_formula)):
            raise empty_prior()
        return Factored(((total, 1),))

    def _evidence_unit(self) -> Factored:
        """What turns the posterior's sum into a probability."""
        self._refuse_negative_weights()
        return likelihood(self.problem)[1] * self._prior_total().inverse()

    def evidence(self) -> Fraction:
        """The probability of the labels, given the inputs. A bounding backend gives its lower bound."""
        with self._solver.limits.applied():
            if self._solver.backend.capabilities.guarantee == "bounds":
                return Fraction(self.evidence_bounds()[0])
            return (self._evidence_unit() * Factored(((self._solver.total(posterior_formula), 1),))).exact()

    def log_evidence(self) -> float:
        """Its logarithm in bits, in floats, which stay cheap when the fraction would be huge."""
        with self._solver.limits.applied():
            unit = self._evidence_unit().log2()
            workload = Workload(tolerance=self._leeway())
            return unit + self._solver.ask(posterior_formula, workload, lambda session: session.log_total())

    def evidence_bounds(self) -> tuple[Decimal, Decimal]:
        """Certain bounds on the evidence, which differ by at most `tolerance` of it, or by rounding."""
        if self._solver.backend.capabilities.guarantee not in CERTAIN:
            raise BackendUnsuitable(f"{self._solver.backend.name} gives no certain bounds")
        with self._solver.limits.applied():
            unit = Rounded(self._evidence_unit().rounded(), UNIT_ROUNDOFF)

            def bounds(session: Session) -> tuple[Decimal, Decimal]:
                kept = unit * session.rounded_total()
                error = kept.error + _BOUND_ROUNDINGS * UNIT_ROUNDOFF
                low = DECIMALS.multiply(kept.value, Decimal(1 - error))
                if session.missing >= 1:
                    return low, Decimal(1)
                high = DECIMALS.multiply(kept.value, Decimal((1 + error) / (1 - session.missing)))
                return low, min(high, Decimal(1))

            return self._solver.ask(
                posterior_formula, Workload(tolerance=self._leeway()), bounds, partly=True
            )

    def error_profile(self) -> list[int]:
        """Entry j is the number of descriptions that get exactly j examples wrong."""
        return self._solver.ask(profile_formula, Workload(exact=True), lambda session: session.profile())


def _assumed(assumptions: Sequence[int], n: int) -> Array:
    given = distinct(literals([assumptions], "list of assumptions").literals)
    for literal in given.tolist():
        if not 1 <= abs(literal) <= n:
            raise InputError(f"the assumption {literal} names no bit in 1..{n}")
    return given
